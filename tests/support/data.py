"""Other projects' designs and recordings, which are read in place and never copied here."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("DRYDOCK_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs the Airship site designs: set DRYDOCK_TEST_DATA")
