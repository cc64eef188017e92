import pytest

from tests.support.keystone import Keystone


@pytest.fixture(scope="session")
def keystone(tmp_path_factory):
    with Keystone(tmp_path_factory.mktemp("keystone")) as server:
        yield server
