"""The service's configuration: its options, and how files are read."""

from drydock.config.loading import load_config

__all__ = ["load_config"]
