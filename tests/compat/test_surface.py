"""Today's public surface holds all of the release's."""

import json

from tests.compat.stage import RELEASE
from tests.compat.surface.comparison import SEPARATOR, breaks
from tests.compat.surface.snapshot import take

# A server's self-test can take as long as these limits were. A longer limit fails nothing that used to succeed.
LENGTHENED = [
    "options > [timeouts] await_ready: default was '15' and is '30'",
    "options > [timeouts] identify_node: default was '10' and is '30'",
]


def test_nothing_that_the_release_offered_is_gone_or_has_changed(tmp_path):
    released = json.loads((RELEASE / "surface.json").read_text())
    import_paths = {path.split(SEPARATOR)[1] for path in released if path.startswith("python")}
    assert sorted(breaks(released, take(tmp_path, sorted(import_paths)))) == LENGTHENED
