import subprocess
import sys
from pathlib import Path

import drydock


def test_the_agent_imports_without_site_packages():
    code = "import drydock.agent.__main__, drydock.agent.first_boot, drydock.agent.reporter"
    assert subprocess.run([sys.executable, "-S", "-c", code], cwd=Path(drydock.__file__).parents[1]).returncode == 0
