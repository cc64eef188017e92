"""Builds a driver as the service does, and waits for what it brings about."""

import tempfile
import time
from pathlib import Path

from oslo_config import cfg

from drydock.drivers.plugin import Environment


def configured(options, text=""):
    conf = cfg.ConfigOpts()
    for section, opts in options.items():
        conf.register_opts(opts, section)
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as file:
        file.write(text)
        file.flush()
        conf(args=[], default_config_files=[file.name], default_config_dirs=[], use_env=False)
    return conf


def build_driver(driver_class, text="", state_dir=Path("/nonexistent")):
    return driver_class(Environment(configured(driver_class.options, text), state_dir, threads=64))


def eventually(condition, seconds=20.0):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result
