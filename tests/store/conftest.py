from contextlib import closing

import pytest

from drydock.store.database import DatabaseSettings
from drydock.store.store import Store


@pytest.fixture
def store(new_database, tmp_path):
    with closing(Store(DatabaseSettings(new_database()), tmp_path / "key", cap=1)) as opened:
        yield opened
