"""The `[kubeadm_driver]` section, and the driver's time limits."""

from collections.abc import Mapping, Sequence

from oslo_config import cfg

SECTION = "kubeadm_driver"
JOB_TIMEOUT = "kubeadm_job"

OPTIONS: Mapping[str, Sequence[cfg.Opt]] = {
    SECTION: (
        cfg.StrOpt("ssh_user", default="drydock", help="The account on each node. It needs sudo with no password."),
        cfg.PortOpt("ssh_port", default=22, help="Where nodes serve SSH."),
        cfg.StrOpt(
            "ssh_key_file",
            help="A private key with no passphrase, for nodes that lack the service's own. Only those that a cluster "
            "installs with netboot are given that.",
        ),
        cfg.StrOpt(
            "known_hosts_file",
            help="Host keys by address, for nodes whose install recorded none: adopted ones, and those from MAAS.",
        ),
        cfg.FloatOpt("timeout", default=120, min=0.1, help="Seconds that one short command on a node may take in all."),
        cfg.IntOpt("snapshots_kept", default=10, min=1, help="How many snapshots the database keeps of each cluster."),
    ),
    "timeouts": (
        cfg.FloatOpt(
            JOB_TIMEOUT, default=30, min=0.001, help="Minutes allowed for installing packages, or a run of kubeadm."
        ),
    ),
}
