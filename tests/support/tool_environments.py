"""Programs that need a Python environment of their own. `make test-services` makes those."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("DRYDOCK_TEST_ENVIRONMENTS", Path(__file__).parents[2] / ".venv"))


def programs_of(name):
    directory = ROOT / name / "bin"
    return directory if directory.is_dir() else pytest.skip(f"needs {name}: run make test-services")
