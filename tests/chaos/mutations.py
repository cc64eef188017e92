"""The fixes that `--teeth` takes out, one at a time, and the rule that must then be found broken."""

from tests.chaos.mutation import Edit, Mutation

_NETBOOT = "drydock.drivers.node.netboot"
_GUARDS = f"{_NETBOOT}.guards:Guards"
_ENGINE = "drydock.orchestrator"

MUTATIONS = {
    "stranger-guard": Mutation(
        "stranger-rebooted",
        Edit(f"{_GUARDS}._take_over", "record.inventory is None or not is_installed", "record.inventory is None"),
    ),
    "data-guard": Mutation(
        "foreign-data",
        Edit(f"{_NETBOOT}.ownership:refuse_foreign", "foreign_disks(disks, record)", "[]"),
    ),
    "look-before-destroy": Mutation(
        "false-success",
        Edit(
            f"{_GUARDS}.before_destroy",
            "return self._take_over(",
            "return Finished() if record.state is NodeState.ERASED else self._take_over(",
        ),
        symptom="the disks hold data",
    ),
    "warn-if-off": Mutation(
        "false-success",
        Edit("drydock.drivers.adoption:warn_if_down", "power not in (PowerState.OFF, PowerState.CHANGING)", "True"),
        symptom="no warning",
    ),
    "adopt-never-switches": Mutation(
        "beyond-its-action",
        Edit(
            f"{_GUARDS}.before_prepare", "adopt and state", "adopt and self._confirmed(context).power == 'on' and state"
        ),
        Edit(f"{_ENGINE}.guarded_oob:GuardedOob._for_a_change", "is_adoption(context)", "False"),
    ),
    "identity-at-every-step": Mutation(
        "wrong-machine",
        Edit("drydock.drivers.binding:confirm_expected", "bmc.expected and", "False and"),
    ),
    "requests-under-way": Mutation(
        "left-down",
        Edit("drydock.objects.power:PowerRequest.after_reading", "self if now < self.expires else None", "None"),
    ),
    "restore-after-power-off": Mutation(
        "left-down",
        Edit(
            "drydock.drivers.power:reach_power",
            "bmc = context.node.bmc",
            "if context.task.action == 'power_off_node' and wanted is PowerState.ON: return Done()\n"
            "    bmc = context.node.bmc",
        ),
        symptom="^power_off",
    ),
    "locks": Mutation(
        "locked",
        Edit(f"{_ENGINE}.gate:refusal_of", "lock_refusal(node.name, lock) or ", ""),
    ),
    "protected-since-the-plan": Mutation(
        "protected",
        Edit("drydock.actions.plans.apply:_refusal", "node.name in protected_now", "False"),
    ),
    "retry-leaves-out": Mutation(
        "wiped-again",
        Edit("drydock.actions.retries:_overtaken", "backend.store.reports.later_work(names, repeats.after)", "()"),
    ),
    "account-before-fan-out": Mutation(
        "unaccounted",
        Edit("drydock.actions.supervisor:Supervisor.procedure", "self._account,", "lambda context: Done(),"),
    ),
}
