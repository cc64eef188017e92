"""The example alert rules, under the real promtool."""

import re
import subprocess
from pathlib import Path

from prometheus_client import generate_latest

from drydock.metrics import Metrics
from tests.support.programs import program

CASES = Path(__file__).with_name("alert_cases.yaml")
RULES = Path(__file__).parents[2] / "etc" / "alerts.yaml"


def test_each_rule_fires_on_its_fault_and_names_only_real_metrics():
    ran = subprocess.run([program("promtool"), "test", "rules", CASES], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    served = set(re.findall(r"# TYPE (\w+)", generate_latest(Metrics().registry).decode()))
    assert {name.removesuffix("_count") for name in re.findall(r"drydock_\w+", RULES.read_text())} <= served
