"""What the configuration files say, whether or not anything reads it."""

from oslo_config import cfg


def named_options(conf: cfg.ConfigOpts) -> list[tuple[str, str]]:
    """Return the section and name of each option that is given a value."""
    named: dict[tuple[str, str], None] = {}
    for file in conf.config_file:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(file, sections).parse()
        for section, options in sections.items():
            section = section if section == "DEFAULT" else section.lower()
            named |= dict.fromkeys((section, name) for name, values in options.items() if any(values))
    return list(named)


def unread_options(conf: cfg.ConfigOpts) -> list[str]:
    def is_read(section: str, name: str) -> bool:
        return name in conf if section == "DEFAULT" else section in conf and name in conf[section]

    return [f"[{section}] {name}" for section, name in named_options(conf) if not is_read(section, name)]
