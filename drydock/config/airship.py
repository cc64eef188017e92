"""The ways in which Airship Drydock's configuration means more than it says."""

from oslo_config import cfg

from drydock.config.files import environment_of, named_options

# Each variable's option, and whether it wins over the files.
VARIABLES = {
    "MAAS_API_KEY": ("maasdriver", "maas_api_key", True),
    "DRYDOCK_DB_URL": ("database", "database_connect_string", False),
    "DRYDOCK_API_THREADS": ("api", "threads", False),
}
_KEYSTONE = "keystone_authtoken"
_MINUTES_IN_A_DAY = 24 * 60


def apply_variable(conf: cfg.ConfigOpts, section: str, name: str) -> None:
    """Give a newly registered option the value of its variable, if it has one."""
    for variable, (its_section, its_name, wins) in VARIABLES.items():
        value = environment_of(conf).get(variable)
        is_its_option = (section, name) == (its_section, its_name)
        if value and is_its_option and (wins or (section, name) not in named_options(conf)):
            conf.set_override(name, value.replace("$", "$$"), section)


def apply_implied_values(conf: cfg.ConfigOpts, section: str, name: str) -> None:
    if (section, name) == (_KEYSTONE, "auth_type") and (_KEYSTONE, "password") in named_options(conf):
        # It logs in with the section's password, whatever else the section says.
        conf.set_default(name, "password", section)
    if (section, name) == ("timeouts", "identify_node") and conf.timeouts.identify_node == 0:
        # To it, 0 means for ever. Here every step has a deadline.
        conf.set_override(name, _MINUTES_IN_A_DAY, section)
