import pytest

from drydock.actions.clusters.restore_approval import approved_snapshot
from drydock.objects.clusters import ClusterOptions, Snapshot
from drydock.objects.errors import DrydockError

NOW = 26 * 3600
STORED = [Snapshot("c", name, taken, "n1", "1.33.4", 1, "", 1) for name, taken in (("new", NOW - 61), ("old", 0))]


def test_an_approval_holds_for_one_snapshot_and_up_to_its_age():
    assert approved_snapshot(ClusterOptions("c", snapshot="new", approve_age_minutes=2), STORED, NOW).id == "new"
    assert approved_snapshot(ClusterOptions("c", snapshot="old", dry_run=True), STORED, NOW).id == "old"


@pytest.mark.parametrize(
    ("snapshot", "minutes", "said"),
    [
        ("new", 1, "2 minutes ago"),
        ("old", 60, "old, taken at 1970-01-01 00:00 UTC, 1 day 2 hours ago.* more than 1560"),
        ("old", None, "would be lost"),
        (None, 10**6, "name a snapshot. The newest is new"),
        ("nwe", 10**6, "has no snapshot 'nwe'"),
    ],
)
def test_any_other_is_refused(snapshot, minutes, said):
    with pytest.raises(DrydockError, match=said):
        approved_snapshot(ClusterOptions("c", snapshot=snapshot, approve_age_minutes=minutes), STORED, NOW)
