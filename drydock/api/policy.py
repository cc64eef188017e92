"""Who may do what, by oslo.policy."""

import logging
import threading

from oslo_config import cfg
from oslo_policy import policy

from drydock.actions.catalog import installed_actions
from drydock.api.authentication import Principal
from drydock.objects.errors import ConfigurationError

LOG = logging.getLogger(__name__)
_UNREADABLE = (ValueError, TypeError, AttributeError, cfg.Error)
_PREFIX = "physical_provisioner:"
_DESCRIPTIONS = {
    "read_task": "Read tasks and the event feed.",
    "create_task": "Post or retry a task. The rule named like its action must pass too.",
    "cancel_task": "Cancel a task.",
    "delete_tasks": "Purge old tasks.",
    "read_build_data": "Read inventories and install logs.",
    "read_console": "Watch a node's serial console, and read its recording.",
    "write_console": "Type on a node's serial console, as somebody at its keyboard could.",
    "read_data": "List nodes, and apply a node filter to a design.",
    "read_design": "Read a node's effective design.",
    "read_certificate": "Read certificates of erasure, and the key that checks them.",
    "ingest_data": "Upload a design.",
    "validate_site_design": "Validate a design.",
    "create_plan": "Make a plan. Reading one needs read_data.",
    "forget_node": "Unbind a node's name from its machine.",
    "lock_node": "Lock a node against every disruptive action.",
    "unlock_node": "Lift a node's lock.",
    "manage_tokens": "Create, list and revoke local tokens, with any role.",
    "read_cluster": "Read clusters, with their members and specifications.",
    "issue_kubeconfig": "Get a short-lived kubeconfig with full rights in a cluster.",
    "health_data": "Read detailed health and metrics.",
}


def list_rules() -> list[policy.RuleDefault]:
    """One for each kind of call, and one for each installed action. oslopolicy-sample-generator calls this too."""
    actions = {name: f"Run {name}. {action.summary}" for name, action in installed_actions().items()}
    return [
        policy.RuleDefault("admin_required", "role:admin or is_admin:1", "For other rules to refer to."),
        *(policy.RuleDefault(_PREFIX + name, "role:admin", text) for name, text in (_DESCRIPTIONS | actions).items()),
    ]


def rule_name(rule: str) -> str:
    return _PREFIX + rule


class Policy:
    """The oslo.policy rules that say who may do what."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._enforcer = policy.Enforcer(conf)
        self._reloading = threading.Lock()
        self._enforcer.register_defaults(list_rules())
        # oslo.policy would fall back on the built-in rules without a word.
        named = conf.oslo_policy.policy_file
        source = conf.get_location("policy_file", "oslo_policy")
        if source and source.location.is_user_controlled and not conf.find_file(named):
            raise ConfigurationError(f"[oslo_policy] policy_file: {named} does not exist")
        try:
            self._enforcer.load_rules()
        except _UNREADABLE as error:
            raise ConfigurationError(f"{conf.find_file(named)} is not a map of policy rules: {error}") from error

    def allows(self, principal: Principal, rule: str) -> bool:
        credentials = {**principal.attributes, "roles": list(principal.roles), "user_name": principal.name}
        # oslo.policy reads its file again whenever that changes, and has no rules while it does.
        with self._reloading:
            try:
                self._enforcer.load_rules()
            except _UNREADABLE as error:
                LOG.error("The policy file is no longer a map of rules, so the earlier ones hold: %s", error)
            return bool(self._enforcer.authorize(rule_name(rule), dict(principal.attributes), credentials))
