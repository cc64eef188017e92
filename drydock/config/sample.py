"""Lists every option for oslo-config-generator, which writes etc/drydock.conf.sample."""

from oslo_config import cfg

from drydock.config.options import OPTIONS
from drydock.config.plugins import Installed
from drydock.drivers.cluster import interface as cluster
from drydock.drivers.kubernetes import interface as kubernetes
from drydock.drivers.node import interface as node
from drydock.drivers.oob import interface as oob


def list_options() -> list[tuple[str, list[cfg.Opt]]]:
    installed = [Installed(kind.NAMESPACE).working for kind in (node, oob, kubernetes, cluster)]
    sections: dict[str, dict[str, cfg.Opt]] = {}
    for options in (OPTIONS, *(drivers[name].options for drivers in installed for name in sorted(drivers))):
        for section, members in options.items():
            sections.setdefault(section, {}).update({option.dest: option for option in members})
    return [(section, list(members.values())) for section, members in sections.items()]
