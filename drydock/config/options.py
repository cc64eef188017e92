"""The service's own options. Drivers declare theirs beside their code."""

from collections.abc import Mapping, Sequence

from oslo_config import cfg

_TIMEOUT_MINUTES = {
    "drydock_timeout": (5, "any other step, such as a power change. A step's own name can be set here too"),
    "create_network_template": (2, "setting up the site's networks"),
    "configure_user_credentials": (2, "setting up the site's SSH keys"),
    "identify_node": (30, "a machine to pass its self-test, boot from the network and report; 0 stands for a day"),
    "configure_hardware": (30, "inspecting a machine"),
    "apply_node_networking": (5, "laying out a node's network"),
    "apply_node_storage": (5, "laying out a node's disks"),
    "apply_node_platform": (5, "gathering a node's image and boot actions"),
    "deploy_node": (45, "an install, and again for the first boot. With netboot, each report of progress renews it"),
    "bootaction_final_status": (15, "a node's boot actions to report"),
    "destroy_node": (30, "erasing a node's disks. With netboot, each report of progress renews it"),
    "configure_node": (30, "each part of configuring hardware, such as a self-test that applies BIOS settings"),
    "relabel_node": (5, "setting a node's labels"),
    "drain_node": (15, "a node's pods to leave it, with the direct Kubernetes driver"),
    "await_ready": (30, "a drained node to pass its self-test and be Ready again"),
}

OPTIONS: Mapping[str, Sequence[cfg.Opt]] = {
    "DEFAULT": (
        cfg.StrOpt(
            "state_dir",
            sample_default="~/.local/state/drydock",
            help="Holds the SQLite database, the encryption key, the admin token and the images. "
            "By default it is under $XDG_STATE_HOME.",
        ),
        cfg.FloatOpt(
            "poll_interval", default=10, min=0.05, help="Seconds between looks for work when no wake-up arrives."
        ),
        cfg.FloatOpt(
            "lease_seconds", default=15, min=1, help="How long a silent orchestrator keeps the steps that it took."
        ),
        cfg.IntOpt(
            "max_concurrent_installs",
            default=100,
            min=1,
            help="How many nodes of the site may be deployed or erased at once. Others wait, with no deadline running.",
        ),
        cfg.FloatOpt(
            "power_lag_seconds",
            default=60,
            min=0,
            help="The longest that a BMC takes to carry out a power request that it has accepted. "
            "Until a request has been read back or is this old, the power counts as changing.",
        ),
        cfg.FloatOpt(
            "bmc_lockout_seconds",
            default=65,
            min=0,
            help="How long a BMC remembers a failed login. After two failures in a row, the next login waits this "
            "long, and a password that was refused is held back five times as long.",
        ),
        cfg.IntOpt(
            "driver_threads",
            default=64,
            min=1,
            help="Calls at once for each OOB driver and the Kubernetes driver. A call to a BMC that has taken 3 "
            "seconds makes room for another, up to eight times as many in all.",
        ),
    ),
    "api": (
        cfg.StrOpt(
            "bind",
            sample_default="127.0.0.1:9000",
            help="HOST:PORT of the API. With Keystone the default is every interface. $PORT sets the default port.",
        ),
        cfg.StrOpt(
            "auth",
            choices=["token", "keystone", "none"],
            help="How callers prove who they are. The default is keystone if [keystone_authtoken] is filled in, "
            "and otherwise token. none is allowed on loopback only.",
        ),
        cfg.IntOpt(
            "threads",
            default=16,
            min=1,
            help="Requests that the API works on at once. A download or a slow caller is not one. "
            "$DRYDOCK_API_THREADS sets the default.",
        ),
        cfg.StrOpt(
            "tls_cert_file", help="A certificate chain in PEM form, to serve HTTPS. It is read again when it changes."
        ),
        cfg.StrOpt("tls_key_file", help="Its private key, if that is not in the same file."),
    ),
    "netboot": (
        cfg.StrOpt(
            "url",
            help="The service's root URL as booting machines reach it, such as http://192.0.2.1:9001. "
            "By default it is made from [netboot] bind, or else from [api] bind.",
        ),
        cfg.StrOpt("bind", help="HOST:PORT of a second listener, with only the routes that booting machines need."),
        cfg.IntOpt("threads", default=32, min=1, help="Requests that the second listener works on at once."),
    ),
    "orchestrator": (
        cfg.StrOpt("bind", help="HOST:PORT at which a process with --role orchestrator serves health and metrics."),
    ),
    "database": (
        cfg.StrOpt(
            "database_connect_string",
            secret=True,
            sample_default="sqlite:///<state_dir>/drydock.db",
            help="postgresql://USER:PASSWORD@HOST/NAME, or a SQLite file. $DRYDOCK_DB_URL sets the default.",
        ),
        cfg.StrOpt(
            "key_file",
            sample_default="<state_dir>/encryption.key",
            help="The key to the secrets in the database. The first start makes it.",
        ),
        cfg.IntOpt("pool_size", default=15, min=1, help="PostgreSQL connections to keep open."),
        cfg.IntOpt("pool_overflow", default=10, min=-1, help="Further connections to open under load."),
        cfg.FloatOpt("pool_timeout", default=30, min=0, help="Seconds to wait for a free connection."),
        cfg.BoolOpt("pool_pre_ping", default=True, help="Test each connection before use."),
        cfg.IntOpt(
            "connection_recycle", default=-1, help="Seconds after which a connection is replaced; -1 for never."
        ),
    ),
    "design": (
        cfg.ListOpt(
            "file_roots",
            help="Directories that file:// references may read. By default the working directory, unless that is /.",
        ),
        cfg.ListOpt(
            "trusted_hosts",
            default=[],
            help="Hosts beyond those in the Keystone catalog that may receive the service's token.",
        ),
        cfg.StrOpt("secrets_dir", help="The directory in which a design's oob.credential_file is looked up."),
    ),
    "network": (
        cfg.FloatOpt(
            "http_client_read_timeout",
            default=300,
            min=0.1,
            help="Seconds that fetching a design or an asset may take.",
        ),
        cfg.IntOpt(
            "http_client_retries", default=3, min=1, help="Tries at fetching a design. A 429 or 503 is not counted."
        ),
    ),
    "bootactions": (
        cfg.StrOpt(
            "report_url",
            help="Where nodes report on boot actions, ending in /api/v1.0/bootactions/. "
            "By default it is under [netboot] url.",
        ),
    ),
    "console": (
        cfg.BoolOpt("record_installs", default=True, help="Record a node's serial console while a task boots it."),
        cfg.IntOpt("max_recordings", default=100, min=1, help="How many consoles one orchestrator records at once."),
    ),
    "webhooks": (
        cfg.ListOpt("urls", default=[], secret=True, help="The http:// or https:// URLs that get every event."),
        cfg.StrOpt(
            "secret_file",
            help="Holds the secret that events are signed with. With one on each line, each event has several "
            "signatures. It is read again for every event.",
        ),
        cfg.StrOpt("ca_file", help="PEM certificates to trust for receivers, instead of the system's."),
        cfg.FloatOpt("timeout", default=10, min=0.1, help="Seconds that a receiver has to answer."),
    ),
    "hardware": (
        cfg.BoolOpt(
            "allow_raid",
            default=False,
            help="Let tasks make and delete hardware RAID volumes. These writes have never met a real BMC.",
        ),
        cfg.BoolOpt(
            "allow_firmware",
            default=False,
            help="Let tasks update firmware. These writes have never met a real BMC, and a bad flash can ruin a board.",
        ),
        cfg.IntOpt(
            "max_concurrent_flashes",
            default=8,
            min=1,
            help="How many nodes of the site may be flashed at once. Others wait, with no deadline running.",
        ),
        cfg.FloatOpt(
            "firmware_settle_seconds",
            default=60,
            min=0,
            help="How long a BMC must report the same of a firmware update before that is believed.",
        ),
        cfg.FloatOpt(
            "flash_hold_minutes",
            default=30,
            min=0,
            help="How long after the last sign of work a flash whose end was not seen keeps tasks from the power.",
        ),
    ),
    "plugins": (
        cfg.StrOpt("node_driver", help="By default maas if [maasdriver] maas_api_url is set, and otherwise netboot."),
        cfg.MultiStrOpt("oob_driver", help="The OOB drivers to load. By default, every one that is installed."),
        cfg.StrOpt(
            "kubernetes_driver",
            default="promenade",
            help="The driver that sets node labels: promenade, or direct, which also drains nodes.",
        ),
    ),
    "logging": (
        cfg.StrOpt(
            "log_level",
            default="INFO",
            choices=["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
            ignore_case=True,
            help="The least level that is logged.",
        ),
    ),
    "timeouts": tuple(
        cfg.FloatOpt(
            name, default=minutes, min=0 if name == "identify_node" else 0.001, help=f"Minutes allowed for {what}."
        )
        for name, (minutes, what) in _TIMEOUT_MINUTES.items()
    ),
}
