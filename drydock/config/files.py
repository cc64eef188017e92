"""What the configuration files and the environment say, whether or not anything reads it."""

import os
import re
from collections.abc import Mapping

from oslo_config import cfg

# Older names that the Keystone libraries still read.
_ALIASES = {"auth_plugin", "user_name", "tenant_name", "tenant_id"}
_ALIASES |= {"memcache_servers", "memcache_security_strategy", "memcache_secret_key"}


class ConfigWithEnvironment(cfg.ConfigOpts):
    """A configuration that environment variables count for. A rehearsal's is not one."""


def environment_of(conf: cfg.ConfigOpts) -> Mapping[str, str]:
    return os.environ if isinstance(conf, ConfigWithEnvironment) else {}


def named_options(conf: cfg.ConfigOpts) -> list[tuple[str, str]]:
    """Return the section and name of each option that is given a value, and not blanked later."""
    has_value: dict[tuple[str, str], bool] = {}
    for file in conf.config_file:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(file, sections).parse()
        for section, options in sections.items():
            has_value |= {(_normal(section), name): bool(values[-1]) for name, values in options.items()}
    for variable, value in environment_of(conf).items():
        if match := re.fullmatch(r"OS_(\w+?)__(\w+)", variable):
            has_value[_normal(match[1]), match[2].lower()] = bool(value)
    return [option for option, is_set in has_value.items() if is_set]


def unread_options(*confs: cfg.ConfigOpts) -> list[str]:
    """Return the options that none of `confs`, which share their files, has registered."""

    def is_read(conf: cfg.ConfigOpts, section: str, name: str) -> bool:
        if section == "DEFAULT":
            return name in conf
        return section in conf and (name in conf[section] or name in _ALIASES)

    return [
        f"[{section}] {name}"
        for section, name in named_options(confs[0])
        if not any(is_read(conf, section, name) for conf in confs)
    ]


def _normal(section: str) -> str:
    return section if section == "DEFAULT" else section.lower()
