"""The ways in which Airship Drydock's configuration means more than it says."""

from oslo_config import cfg

from drydock.config.files import environment_of, named_options

_VARIABLES = {("database", "database_connect_string"): "DRYDOCK_DB_URL", ("api", "threads"): "DRYDOCK_API_THREADS"}
_KEYSTONE = "keystone_authtoken"
_MINUTES_IN_A_DAY = 24 * 60


def apply_variable(conf: cfg.ConfigOpts, section: str, name: str) -> None:
    """Give a newly registered option the value of its variable, unless a file sets it."""
    variable = _VARIABLES.get((section, name))
    if variable and (value := environment_of(conf).get(variable)) and (section, name) not in named_options(conf):
        conf.set_override(name, value.replace("$", "$$"), section)


def apply_implied_values(conf: cfg.ConfigOpts, section: str, name: str) -> None:
    if (section, name) == (_KEYSTONE, "auth_type") and (_KEYSTONE, "password") in named_options(conf):
        # It logs in with the section's password, whatever else the section says.
        conf.set_default(name, "password", section)
    if (section, name) == ("timeouts", "identify_node") and conf.timeouts.identify_node == 0:
        # To it, 0 means for ever. Here every step has a deadline.
        conf.set_override(name, _MINUTES_IN_A_DAY, section)
