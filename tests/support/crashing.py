"""`drydock`, killed once on each side of every step boundary and started again at once.

It forks for each life, so that the eighty or so restarts do not each pay for Python's imports.
"""

import os
import signal
from pathlib import Path

import drydock.cli.serve  # noqa: F401
from drydock.cli.main import main
from drydock.objects.work import End
from drydock.store.queue.settlements import Settlements

SEEN = Path(os.environ["CRASH_DIRECTORY"])
commit = Settlements.commit


def die_once(side, settlements):
    for settlement in settlements:
        run = settlement.transition.run
        if isinstance(settlement.transition, End) or run.history[-1].finished is not None:
            mark = SEEN / f"{settlement.claim.task.action}.{run.history[-1].name}.{side}"
            if not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)


def commit_and_die(self, settlements):
    die_once("before", settlements)
    lost = commit(self, settlements)
    die_once("after", settlements)
    return lost


Settlements.commit = commit_and_die
# SIGTERM is taken only here, so that it always goes to a child that exists.
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGCHLD})
while child := os.fork():
    if signal.sigwait({signal.SIGTERM, signal.SIGCHLD}) == signal.SIGTERM:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise SystemExit
    if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
        raise SystemExit("the service ended by itself")
signal.pthread_sigmask(signal.SIG_SETMASK, ())
main()
