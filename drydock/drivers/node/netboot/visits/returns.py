"""A rescued machine that restarts by itself gets the rescue ramdisk again, if it asks. No task is at work then."""

from drydock.agent.orders import RESCUE_VERSION, RescueOrder
from drydock.objects.machines import NodeRecord


def may_return(record: NodeRecord) -> bool:
    """A task drops the login before it starts the machine, so that `unrescue` gets it to its disks."""
    return record.rescue is not None and record.rescue.login is not None


def order_on_return(record: NodeRecord | None) -> RescueOrder | None:
    if record is None or record.rescue is None:
        return None
    keys = list(record.rescue.keys)
    return {"kind": "rescue", "version": RESCUE_VERSION, "asks_first": True, "rescue_keys": [], "ssh_keys": keys}
