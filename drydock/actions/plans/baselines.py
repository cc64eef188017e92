"""The design by which a node is removed: the one it was deployed from, with the way to its BMC brought up to date."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from drydock.actions.declaration import Backend
from drydock.design.compile.snapshot import with_bmcs
from drydock.objects.effects import SaveBmc
from drydock.objects.plans import Change, ChangeKind


def designs_for_removals(backend: Backend, changes: Sequence[Change]) -> dict[str, str]:
    """Return a digest for each node that is to be removed. Its password may have changed since its deploy."""
    digests = {one.node: one.baseline_digest or "" for one in changes if one.kind is ChangeKind.REMOVE}
    by_baseline: dict[str, dict[str, SaveBmc]] = defaultdict(dict)
    for name, saved in backend.store.bmcs.saved(digests).items():
        if saved.baseline_digest == digests[name]:
            by_baseline[saved.baseline_digest][name] = saved
    for baseline, nodes in by_baseline.items():
        bmcs = {name: (saved.address, saved.settings) for name, saved in nodes.items()}
        snapshot = with_bmcs(backend.store.designs.content(baseline), backend.designs.site(baseline), bmcs)
        digest = hashlib.sha256(snapshot).hexdigest()
        backend.store.designs.upload(digest, snapshot)
        digests |= dict.fromkeys(nodes, digest)
    return digests
