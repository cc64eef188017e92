"""`drydock`, killed once on each side of every step boundary and started again at once."""

import os
import signal
from pathlib import Path

from drydock.objects.work import End
from drydock.store.queue.settlements import Settlements
from tests.support.lives import serve_again_and_again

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
serve_again_and_again()
