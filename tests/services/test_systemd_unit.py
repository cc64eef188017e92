import subprocess
from pathlib import Path

from tests.support.programs import program


def test_systemd_accepts_the_unit():
    unit = Path(__file__).parents[2] / "etc" / "drydock.service"
    verdict = subprocess.run([program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    # It exits with 0 even for a key that it does not know.
    assert (verdict.returncode, [line for line in verdict.stderr.splitlines() if "drydock" in line]) == (0, [])
