import pytest

from tests.support.site import Site, design_of


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_database):
    """One service for a whole file of tests."""
    with Site(tmp_path_factory.mktemp("site"), design_of(2), new_database()) as shared:
        shared.start()
        yield shared
