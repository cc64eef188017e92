"""Other projects' designs and recordings, which are read in place and never copied here."""

import os
from pathlib import Path

import pytest

VARIABLE = "DRYDOCK_TEST_DATA"
DATA = Path(os.environ.get(VARIABLE) or Path(__file__).resolve().parents[2].parent / "shared" / "data")
NO_DATA = f"these read other projects' designs and recordings, which are not in the repository; {VARIABLE} names them"

needs_data = pytest.mark.needs_data
