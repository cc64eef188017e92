"""CI counts a skipped test as a failure, unless it lacks only the data that a clone does not have."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

READS_DATA = """
import pytest
from tests.support.data import needs_data

@needs_data
def test_one(): {body}

@needs_data
def test_two(): pass
"""


@pytest.fixture
def run_suite(tmp_path):
    """Runs a suite in a copy of the test support, beside which there is no data unless the variable names some."""
    (support := tmp_path / "clone" / "tests" / "support").mkdir(parents=True)
    for name in ("data.py", "skips.py"):
        (support / name).write_text((Path(__file__).with_name("support") / name).read_text())

    def run(source, data=""):
        (support.parent / "test_it.py").write_text(source)
        command = [sys.executable, "-m", "pytest", "-p", "tests.support.skips", "-rs", "--no-skips"]
        variables = os.environ | {"DRYDOCK_TEST_DATA": str(data), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        variables.pop("PYTHONPATH", None)
        return subprocess.run(command, cwd=tmp_path / "clone", env=variables, capture_output=True, text=True)

    return run


def test_without_the_data_its_tests_are_skipped_with_one_line(run_suite):
    ran = run_suite(READS_DATA.format(body="assert False"))
    assert ran.returncode == 0, ran.stdout
    (line,) = [line for line in ran.stdout.splitlines() if "DRYDOCK_TEST_DATA" in line]
    assert line.startswith("SKIPPED [2]")


def test_any_other_skip_is_a_failure(run_suite):
    ran = run_suite(READS_DATA.format(body="pass") + "def test_three(): pytest.skip('needs sfdisk')")
    assert ran.returncode == 1
    assert "1 skipped test(s) count as failures" in ran.stdout


def test_with_the_data_its_tests_run_and_may_not_skip(run_suite, tmp_path):
    ran = run_suite(READS_DATA.format(body="pytest.skip('needs sfdisk')"), data=tmp_path)
    assert ran.returncode == 1
    assert "1 passed, 1 skipped" in ran.stdout


def test_a_variable_that_names_no_directory_is_an_error(run_suite, tmp_path):
    ran = run_suite(READS_DATA.format(body="pass"), data=tmp_path / "misspelt")
    assert ran.returncode == pytest.ExitCode.USAGE_ERROR
    assert "misspelt, which is not a directory" in ran.stderr
