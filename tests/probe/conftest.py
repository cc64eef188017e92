from contextlib import ExitStack

import pytest

from tests.support.probing import Probe


@pytest.fixture
def probe(tmp_path):
    with ExitStack() as stack:
        yield Probe(tmp_path, stack)
