"""Reads configuration files. Every option is read at once, so that a wrong value stops the start."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from oslo_config import cfg

from drydock.config.airship import apply_implied_values, apply_variable
from drydock.config.files import ConfigWithEnvironment, named_options
from drydock.config.options import OPTIONS
from drydock.objects.errors import ConfigurationError

DEFAULT_FILE = Path("/etc/drydock/drydock.conf")


def load_config(files: Sequence[str | Path] = (), *, use_env: bool = True) -> cfg.ConfigOpts:
    """A later file overrides an earlier one. With none, the default file is read if it exists."""
    paths = [str(Path(file).absolute()) for file in files or [DEFAULT_FILE] * DEFAULT_FILE.is_file()]
    conf = ConfigWithEnvironment() if use_env else cfg.ConfigOpts()
    try:
        conf([], project="drydock", default_config_files=paths, default_config_dirs=[], use_env=use_env)
    except (cfg.ConfigFilesNotFoundError, cfg.ConfigFilesPermissionDeniedError) as error:
        raise ConfigurationError(str(error)) from error
    except cfg.ConfigFileParseError as error:
        # The original quotes the line, which may hold a password.
        line = getattr(error.__context__, "lineno", "?")
        raise ConfigurationError(f"{error.config_file}:{line} is not a [section] or a `name = value` line") from None
    except (OSError, UnicodeError) as error:
        raise ConfigurationError(f"cannot read {', '.join(paths)} as UTF-8 text: {type(error).__name__}") from None
    register(conf, OPTIONS)
    return conf


def reread(conf: cfg.ConfigOpts, options: Mapping[str, Sequence[cfg.Opt]]) -> cfg.ConfigOpts:
    """Return a second reading of the same files, for `options` that clash with those of the first."""
    second = load_config(conf.config_file, use_env=isinstance(conf, ConfigWithEnvironment))
    register(second, options)
    return second


def register(conf: cfg.ConfigOpts, options: Mapping[str, Sequence[cfg.Opt]]) -> None:
    for section, members in options.items():
        conf.register_opts(members, group=None if section == "DEFAULT" else section)
    for section, members in options.items():
        for option in members:
            _check(conf, section, option)


def step_timeouts(conf: cfg.ConfigOpts, steps: Collection[str]) -> dict[str, float]:
    """Return, in seconds, the limits that `[timeouts]` gives to steps which have no option declared for them."""
    named = [name for section, name in named_options(conf) if section == "timeouts" and name in steps]
    register(conf, {"timeouts": [cfg.FloatOpt(name, min=0.001) for name in named]})
    return {name: conf.timeouts[name] * 60 for name in named}


def state_dir_of(conf: cfg.ConfigOpts) -> Path:
    if conf.state_dir:
        return Path(conf.state_dir).expanduser().absolute()
    return default_state_dir()


def default_state_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state").absolute() / "drydock"


def admin_token_file(conf: cfg.ConfigOpts) -> Path:
    return state_dir_of(conf) / "admin.token"


def _check(conf: cfg.ConfigOpts, section: str, option: cfg.Opt) -> None:
    name = f"[{section}] {option.dest}"
    try:
        apply_variable(conf, section, option.dest)
        apply_implied_values(conf, section, option.dest)
        (conf if section == "DEFAULT" else conf[section])[option.dest]
    except (cfg.NoSuchOptError, cfg.NoSuchGroupError, cfg.TemplateSubstitutionError, RecursionError):
        # The original names what follows the `$`, which may be part of a password.
        raise ConfigurationError(f"{name} has a $ that names no other option. Write a literal $ as $$") from None
    except (cfg.Error, ValueError) as error:
        raise ConfigurationError(f"{name} has a wrong value" + ("" if option.secret else f": {error}")) from None
