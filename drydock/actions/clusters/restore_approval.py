"""A restore loses all that is newer than its snapshot, so its request must name the snapshot and accept its age."""

from collections.abc import Sequence
from datetime import UTC, datetime

from drydock.objects.clusters import ClusterOptions, Snapshot
from drydock.objects.errors import DrydockError
from drydock.objects.wording import duration


def approved_snapshot(asked: ClusterOptions, stored: Sequence[Snapshot], now: float) -> Snapshot:
    """`stored` has the newest first. A dry run needs no approval of the age."""
    if not stored:
        raise DrydockError(f"cluster {asked.name} has no snapshot")
    chosen = next((one for one in stored if one.id == asked.snapshot), None)
    if chosen is None:
        fault = f"cluster {asked.name} has no snapshot {asked.snapshot!r}" if asked.snapshot else "name a snapshot"
        raise DrydockError(f"{fault}. The newest is {described(stored[0], now)}")
    age = chosen.age_minutes(now)
    if not asked.dry_run and age > (asked.approve_age_minutes or 0):
        raise DrydockError(
            f"refused: the snapshot is {described(chosen, now)}, and all that is newer would be lost. "
            f"To accept that, send an approve_age_minutes of more than {age}. Nothing was changed"
        )
    return chosen


def described(snapshot: Snapshot, now: float) -> str:
    taken = datetime.fromtimestamp(snapshot.taken, UTC)
    return f"{snapshot.id}, taken at {taken:%Y-%m-%d %H:%M} UTC, {duration(snapshot.age_minutes(now))} ago"
