"""A pytest plugin: skips the tests whose data is absent, and with --no-skips fails a run that skipped any other."""

import os

import pytest

from tests.support.data import DATA, NO_DATA, VARIABLE


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skip as a failure, unless for lack of test data")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_data: reads the designs and recordings that are not in the repository")
    if os.environ.get(VARIABLE) and not DATA.is_dir():
        raise pytest.UsageError(f"{VARIABLE} is {DATA}, which is not a directory")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # pytest reports skips that come from one place on one line.
    if item.get_closest_marker("needs_data") and not DATA.is_dir():
        pytest.skip(NO_DATA)


def pytest_sessionfinish(session):
    if _forbidden_skips(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if skips := _forbidden_skips(config):
        terminalreporter.write_line(f"--no-skips: {len(skips)} skipped test(s) count as failures", red=True)


def _forbidden_skips(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skips = reporter.stats.get("skipped", []) if reporter and config.getoption("--no-skips") else []
    return [skip for skip in skips if DATA.is_dir() or NO_DATA not in str(skip.longrepr)]
