"""The format of each kind of value that the database holds as JSON. That of a design is in `design/compile/snapshot`.

To rename or remove a stored field, or to change its meaning, append an upgrade function to its format. An upgrade
takes and returns plain JSON, and is never edited once it has been released.
"""

from typing import Any

from drydock.design.compile.restoring import Restorer
from drydock.objects.clusters import ClusterRecord, Member
from drydock.objects.codec import Format, Json
from drydock.objects.effects import QueueSubtasks, SaveBmc
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.hardware.updates import Flash
from drydock.objects.limits.scope import Placement, Scope
from drydock.objects.machines import ImageRef, NodeRecord
from drydock.objects.mail import BootedMachine
from drydock.objects.plans import Change, Note
from drydock.objects.power import PowerRequest
from drydock.objects.tasks import Caller, Run, TaskOptions


def _name_the_history_fields(run: Json) -> Json:
    """Format 1 kept each step of the history as a list."""
    names = ("name", "started", "finished", "status")
    return run | {"history": [dict(zip(names, step, strict=True)) for step in run["history"]]}


OPTIONS = Format("its options", TaskOptions)
RUN = Format("its progress", Run, _name_the_history_fields)
CALLER = Format("its caller", Caller)
NODE_FILTER = Format("its node filter", dict[str, Any])
PIECE = Format("a piece of its fan-out", QueueSubtasks)
IMAGE = Format("one of its images", ImageRef)

NODE = Format("the node's record", NodeRecord)
PLACEMENT = Format("the node's placement", Placement)
SCOPE = Format("the token's limits", Scope)
POWER_REQUEST = Format("the node's power request", PowerRequest)
FLASH = Format("the node's firmware update", Flash)
HARDWARE = Format("the node's hardware reading", HardwareReading)
BMC = Format("the node's BMC settings", SaveBmc)
INBOX = Format("the node's mailbox", dict[str, Any])
ORDER = Format("the node's order", dict[str, Any])
SIGHTING = Format("the sighting", dict[str, Any])
BOOTED_MACHINE = Format("the machine that was turned away", BootedMachine)

CHANGE = Format("one of the plan's changes", Change)
NOTE = Format("one of the plan's notes", Note)

# It holds two design documents, which must outlast a stricter model just as a design's snapshot does.
CLUSTER = Format("the cluster's record", ClusterRecord, build=Restorer({}).for_type(ClusterRecord))
MEMBER = Format("the record of one of the cluster's members", Member)
CLUSTER_SECRETS = Format("the cluster's keys", dict[str, str])
