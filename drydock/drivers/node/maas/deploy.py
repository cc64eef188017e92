"""From a commissioned machine to a running system whose boot actions have reported."""

import hashlib
import hmac
import re
from collections.abc import Sequence
from dataclasses import replace

from drydock.design.templates.user_data import user_data_of
from drydock.drivers.node.maas.hardware import details_of, inventory_of, logs_of
from drydock.drivers.node.maas.images import Images
from drydock.drivers.node.maas.machine_steps import ATTEMPTS, INTACT_IN, SYSTEM_IS_UP, TAKEN_OVER, Maas, unexpected
from drydock.drivers.node.maas.models import Machine, Status
from drydock.drivers.node.maas.names import unsupported_names
from drydock.drivers.node.maas.node_network import NodeNetwork
from drydock.drivers.node.maas.node_storage import NodeStorage
from drydock.drivers.node.maas.power_settings import power_settings
from drydock.drivers.node.maas.prepare import naming_step
from drydock.drivers.node.maas.tags import apply_tags, set_key_tag
from drydock.drivers.node.maas.user_data import user_data, with_own_user_data
from drydock.drivers.node.records import before_order, update
from drydock.drivers.node.screen import and_last_screen, with_last_screen
from drydock.drivers.node.signals import AWAIT_SIGNALS, assets_for, new_signals, user_data_signal
from drydock.drivers.steps import Step, StepContext
from drydock.objects.boot_actions import USER_DATA_SIGNAL, Signal
from drydock.objects.effects import DropSignals, ExpectSignals, Say
from drydock.objects.machines import Inventory, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Namespace

# MAAS answers 500 to any other key, and would read `op` as the name of the operation.
_ANNOTATION_KEY = re.compile(r"(?!op$)[A-Za-z0-9_.-]+")
_KEYS = Namespace("maas")
_PHASE = _KEYS.key("deploy.phase", "")
_FAILURES = _KEYS.key("deploy.failures", 0)
_KEY_DIGEST = _KEYS.key("deploy.key_digest", "")
_SENT, _FAILED = "sent", "failed"
_FREE = (Status.READY, Status.ALLOCATED)


class MaasInstall:
    def __init__(self, maas: Maas) -> None:
        self._maas = maas
        self._client = maas.client

    def steps(self) -> tuple[Step, ...]:
        step, mailroom = self._maas.step, self._maas.services.mailroom
        deploy = step("deploy_node", self._deploy)
        return (
            step("check_design", self._check_design),
            # MAAS takes a disk layout only for a machine that is Ready.
            step("release_node", lambda context, machine: self._maas.release(context, machine, {}), "destroy_node"),
            naming_step(self._maas),
            step("apply_node_networking", self._apply_network),
            step("apply_node_storage", self._apply_storage),
            step("apply_node_platform", self._apply_platform),
            replace(deploy, run=lambda context: with_last_screen(deploy.run(context), context, mailroom)),
            AWAIT_SIGNALS,
        )

    def _check_design(self, context: StepContext, machine: Machine) -> Outcome:
        """A design that cannot be installed must not cost the node its running system."""
        node, inventory = context.node, self._inventory(machine)
        if context.task.options.install_blank:
            self._maas.refuse_foreign_data(context, machine, must_see=True)
        if faults := list(unsupported_names(node)):
            return Failed("; ".join(faults))
        if node.user_data_format != "cloud-init":
            return Failed(f"MAAS knows only cloud-init: {node.user_data_format} needs the netboot driver")
        user_data_of(context.site, node)
        power_settings(self._maas, node.bmc)
        Images(self._client).series_for(node)
        NodeNetwork(self._client, context.site, node, machine, inventory).check()
        NodeStorage(self._client, node, machine, inventory)
        if machine.holds_system:
            self._user_data(context, new_signals(context))
        if self._maas.settings.installer_hook and "." in node.name and context.site.boot_actions_of(node):
            return Failed("the installer hook cannot fetch the boot actions of a node whose name has a dot")
        deploying = update(context, state=NodeState.DEPLOYING, inventory=inventory)
        intact_in = [machine.status, Status.RELEASING, Status.FAILED_RELEASING, *_FREE]
        progress = TAKEN_OVER.to(True) | INTACT_IN.to(intact_in) | before_order(context)
        return Done(progress=progress, effects=[deploying, DropSignals()])

    def _apply_network(self, context: StepContext, machine: Machine) -> Outcome:
        if machine.status != Status.READY:
            return unexpected(machine, "Ready")
        NodeNetwork(self._client, context.site, context.node, machine, self._inventory(machine)).apply()
        return Done()

    def _apply_storage(self, context: StepContext, machine: Machine) -> Outcome:
        if machine.status != Status.READY:
            return unexpected(machine, "Ready")
        NodeStorage(self._client, context.node, machine, self._inventory(machine)).apply()
        return Done()

    def _apply_platform(self, context: StepContext, machine: Machine) -> Outcome:
        """The signals are stored here, a step before the install that will carry their key can start."""
        if machine.status != Status.READY:
            return unexpected(machine, "Ready")
        apply_tags(self._client, context.node, machine)
        key = self._key(context)
        still_intact = INTACT_IN.to(_FREE) if INTACT_IN.of(context) else {}
        return Done(
            progress=_KEY_DIGEST.to(_digest(key)) | still_intact,
            effects=[
                ExpectSignals(key, (*new_signals(context), *user_data_signal(context))),
                update(context, design_digest=context.task.design_digest),
            ],
        )

    def _deploy(self, context: StepContext, machine: Machine) -> Outcome:
        """The machine's status says what is next, so a request whose answer was lost is not sent again."""
        phase = _PHASE.of(context)
        if machine.status == Status.DEPLOYED:
            set_key_tag(self._client, machine, None)
            running = update(context, power=PowerState.ON)
            return Done(progress=SYSTEM_IS_UP.to(True), effects=[running, *logs_of(self._client, machine, "deploy")])
        if machine.status == Status.FAILED_DEPLOYMENT and phase == _FAILED:
            self._client.post(machine.path, "release")
            return self._maas.wait("MAAS to release the machine for another attempt")
        if machine.status == Status.FAILED_DEPLOYMENT:
            # Releasing discards the log, so that is stored first.
            failures, logs = _FAILURES.of(context) + 1, logs_of(self._client, machine, "deploy")
            if failures >= ATTEMPTS:
                cause = f"after {failures} attempts, the machine is {machine.state}"
                return Failed(and_last_screen(cause, context, self._maas.services.mailroom), effects=logs)
            said = Say(f"Warning: the machine is {machine.state}. Trying again.")
            progress = _PHASE.to(_FAILED) | _FAILURES.to(failures) | INTACT_IN.to([])
            return Wait(0, "another attempt", progress=progress, effects=[*logs, said])
        if phase == _SENT or machine.status not in _FREE:
            # Somebody aborted or released it in MAAS, and would not thank us for starting again.
            return unexpected(machine, "Deployed")
        return self._start(context, machine)

    def _start(self, context: StepContext, machine: Machine) -> Outcome:
        client, node, key = self._client, context.node, self._key(context)
        if _digest(key) != _KEY_DIGEST.of(context):
            return Failed("the MAAS API key changed during the task, or differs between orchestrators")
        series = Images(client).series_for(node)
        form = {
            "distro_series": series,
            "hwe_kernel": node.kernel,
            "user_data": self._user_data(context, context.signals),
        }
        if machine.status == Status.READY:
            client.post("machines/", "allocate", {"system_id": machine.system_id})
        annotations = {name: value for name, value in node.labels.items() if _ANNOTATION_KEY.fullmatch(name)}
        if annotations:
            # The older name of set_workload_annotations, which every version has.
            client.post(machine.path, "set_owner_data", annotations)
        has_actions = any(signal.name != USER_DATA_SIGNAL for signal in context.signals)
        set_key_tag(client, machine, key if self._maas.settings.installer_hook and has_actions else None)
        self._maas.start(context, machine, "deploy", form)
        said = [Say(f"MAAS is installing {series or 'its default image'}.")]
        if left_out := sorted(node.labels.keys() - annotations.keys()):
            said.append(Say(f"MAAS cannot hold the annotations {', '.join(left_out)}. They remain node labels."))
        return self._maas.wait("MAAS to install the machine", said, _PHASE.to(_SENT) | INTACT_IN.to([]))

    def _user_data(self, context: StepContext, signals: Sequence[Signal]) -> str | None:
        settings = self._maas.settings
        assets = assets_for(context, signals, self._key(context), settings.report_url, self._maas.services.fetch)
        if awaited := next((signal for signal in signals if signal.name == USER_DATA_SIGNAL), None):
            own, url = user_data_of(context.site, context.node), settings.report_url + awaited.action_id
            return with_own_user_data(assets, not settings.installer_hook, own, url, self._key(context))
        return user_data(assets, with_files=not settings.installer_hook)

    def _key(self, context: StepContext) -> str:
        """Derived and not drawn, since later steps need it again and only its hash is stored.

        Whoever has the MAAS API key could read it from the machine in any case.
        """
        return hmac.new(self._maas.settings.api_key.encode(), context.task.id.encode(), "sha256").hexdigest()

    def _inventory(self, machine: Machine) -> Inventory:
        return inventory_of(machine, details_of(self._client, machine))


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
