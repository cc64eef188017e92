"""The events that happen in the rack and the design, behind the service's back. Each returns whether it did a thing."""

import threading
import time
from contextlib import contextmanager, nullcontext

from drydock.objects.machines import PowerState
from drydock.sim.components.bios import Bios
from drydock.sim.components.jobs import Jobs
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from drydock.sim.vendors.openbmc import OpenBmc
from tests.chaos.design import OLD_PASSWORD, has_boot_mac
from tests.chaos.evidence import Span

_MACHINE_FAULTS = {Fault.INSTALL_FAILS, Fault.BOOT_ACTION_FAILS, Fault.FEIGNS_ERASURE}


class People:
    def __init__(self, rack, design, service, evidence):
        self._rack, self._design, self._service, self._evidence = rack, design, service, evidence
        self._swaps = {}
        self._swapping = threading.Lock()
        self._repairs = []
        self._resets = {}

    def power_on_by_hand(self, event, node):
        if self._rack.machines[node].power is PowerState.ON:
            return False
        with self._meddling(node) as machine:
            machine.power_on()
        return True

    def power_off_by_hand(self, event, node):
        if self._rack.machines[node].power is PowerState.OFF:
            return False
        with self._meddling(node) as machine:
            machine.power_off()
        return True

    def install_by_hand(self, event, node, running=True):
        with self._meddling(node) as machine:
            machine.load_foreign_system(f"by-hand-{event.number}", running)
        return True

    def replace_disk(self, event, node, disk, blank):
        with self._meddling(node) as machine:
            machine.replace_disk(disk, blank)
        return True

    def stage_bios_change(self, event, node):
        self._rack.machines[node].faults.add(Fault.FOREIGN_BIOS_CHANGE)
        return True

    def withdraw_bios_change(self, event, node):
        with self._meddling(node) as machine:
            machine.faults.discard(Fault.FOREIGN_BIOS_CHANGE)
            machine.components[Jobs].jobs.clear()
            machine.components[Bios].drop_pending()
        return True

    def edit_design(self, event, node, edit):
        return self._design.edit(node, edit)

    def swap_bmcs(self, event, nodes):
        """Two nodes that nothing identifies yet are left as they are: nobody could tell that they were swapped."""
        is_blind = self._is_blind(nodes)
        with self._service.lock if is_blind else nullcontext(), self._swapping:
            if any(node in pair for pair in self._swaps for node in nodes):
                return False
            if is_blind and not any(self._service.get(f"/nodes/{node}") for node in nodes):
                return False
            span = self._swaps[frozenset(nodes)] = Span(time.time())
            for node in nodes:
                self._evidence.out_of_reach[node].append(span)
            self._rack.swap_bmcs(*nodes)
        return True

    def swap_bmcs_back(self, event, nodes):
        with self._swapping:
            if (span := self._swaps.pop(frozenset(nodes), None)) is None:
                return False
            self._rack.swap_bmcs(*nodes)
            span.end = time.time()
        return True

    def undo_blind_swaps(self):
        """A restore may take away the records that tell these nodes apart."""
        for pair in filter(self._is_blind, list(self._swaps)):
            self.swap_bmcs_back(None, pair)

    def lag_bmcs(self, event, nodes, seconds, reports_changing):
        for node in nodes:
            self._rack.bmcs[node].lag_seconds = seconds
            self._rack.bmcs[node].reports_changing = reports_changing
        return True

    def break_bmc(self, event, node, fault, seconds):
        bmc, faults, span = self._rack.bmcs[node], self._rack.machines[node].faults, Span(time.time())
        self._evidence.out_of_reach[node].append(span)
        if fault == "server-errors":
            bmc.server_errors = 3
        elif fault == "boot-refusals":
            bmc.boot_refusals = 3
        else:
            faults.add(Fault(fault))

        def repair():
            bmc.server_errors = bmc.boot_refusals = 0
            faults.discard(fault)
            span.end = time.time()

        timer = threading.Timer(seconds, repair)
        timer.start()
        self._repairs.append(timer)
        return True

    def reset_password(self, event, node):
        self._resets[node] = Span(time.time())
        self._evidence.out_of_reach[node].append(self._resets[node])
        self._rack.bmcs[node].accounts.password = OLD_PASSWORD
        self._rack.machines[node].note(Happening.PASSWORD_SET, "to the old one")
        return True

    def restore_password(self, event, node):
        """If no task has done it, the node stays out of reach: the service may go on holding the password back."""
        accounts, span = self._rack.bmcs[node].accounts, self._resets.pop(node, None)
        if accounts.password != OLD_PASSWORD:
            if span:
                span.end = time.time()
            return False
        accounts.password = self._rack.bmc_password
        self._rack.machines[node].note(Happening.PASSWORD_SET, "by hand")
        return True

    def break_machine(self, event, node, fault):
        self._rack.machines[node].faults.add(Fault(fault))
        return True

    def mend_machine(self, event, node):
        faults = self._rack.machines[node].faults
        was_broken = bool(faults & _MACHINE_FAULTS)
        faults.difference_update(_MACHINE_FAULTS)
        return was_broken

    def await_bmcs(self):
        """Return once every BMC is repaired and has carried out what it was asked."""
        for repair in list(self._repairs):
            repair.join()
        while any(bmc.is_switching for bmc in self._rack.bmcs.values()):
            time.sleep(0.05)

    @contextmanager
    def _meddling(self, node):
        span = Span(time.time())
        self._evidence.meddling[node].append(span)
        yield self._rack.machines[node]
        span.end = time.time()

    def _is_blind(self, nodes):
        """A `boot_mac` tells nothing where the BMC cannot list its machine's MACs."""
        hides_macs = any(isinstance(self._rack.machines[node].vendor, OpenBmc) for node in nodes)
        return hides_macs or not any(map(has_boot_mac, nodes))
