"""Fixtures for every suite, and the switches that CI sets."""

from contextlib import ExitStack

import pytest

from tests.support import postgres as postgres_support
from tests.support.site import Site, design_of

pytest_plugins = ["tests.support.skips"]


def pytest_addoption(parser):
    parser.addoption(
        "--database", choices=["sqlite", "postgresql"], default="sqlite", help="what the service stores in"
    )


def pytest_collection_modifyitems(config, items):
    """A run on PostgreSQL repeats only the tests that use a database."""
    if config.getoption("--database") == "postgresql":
        config.hook.pytest_deselected(items=[item for item in items if "new_database" not in item.fixturenames])
        items[:] = [item for item in items if "new_database" in item.fixturenames]


@pytest.fixture(scope="session")
def postgres():
    if postgres_support.programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with postgres_support.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def new_database(request, tmp_path_factory):
    """Call it for the URL of an empty database, of the kind that --database names."""
    if request.config.getoption("--database") == "postgresql":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('database')}/drydock.db"


@pytest.fixture
def open_site(tmp_path, new_database):
    """Call it with a number of nodes, or with documents, for a running service and its simulated rack."""
    with ExitStack() as stack:
        opened = []

        def open_one(design=2, *, start=True, database_url=None, **options):
            documents = design_of(design) if isinstance(design, int) else design
            directory = tmp_path / f"site{len(opened)}"
            site = stack.enter_context(Site(directory, documents, database_url or new_database(), **options))
            opened.append(site)
            if start:
                site.start()
            return site

        yield open_one
