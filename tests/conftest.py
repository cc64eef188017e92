"""Fixtures for every suite, and the switches that CI sets."""

import gc
from contextlib import ExitStack

import pytest

from tests.support import postgres as postgres_support
from tests.support.site import Site, design_of

pytest_plugins = ["tests.support.skips", "tests.support.statement_cache"]


def pytest_addoption(parser):
    parser.addoption(
        "--database", choices=["sqlite", "postgresql"], default="sqlite", help="what the service stores in"
    )


def pytest_collection_modifyitems(config, items):
    """A run on PostgreSQL leaves out what `make test` has already shown: the quick tests that use no database."""

    def is_wanted(item):
        return "new_database" in item.fixturenames or item.get_closest_marker("slow")

    if config.getoption("--database") == "postgresql":
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)


def pytest_collection_finish():
    """The modules and the tests live to the end, so the collector need not walk them again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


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
