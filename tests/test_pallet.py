"""The whole way from a packing list to installed nodes, by the commands that the how-to gives."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.config import load_config
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.server import running
from drydock.sim.delivery import Delivery, Mistake
from tests.support.programs import free_port
from tests.support.site import design_of

HOW_TO = Path(__file__).parents[1] / "docs" / "how-to" / "pallet.md"
# The makers take turns: n1 is a Dell, n3 a Lenovo that forces a change, and n4 and n10 lock after three failures.
PLANTED = {
    "n1": (Mistake.SWAPPED_BMC, "serial", "answers at the BMC address of n4"),
    "n4": (Mistake.SWAPPED_BMC, "serial", "announces the serial of n1"),
    "n10": (Mistake.WRONG_PASSWORD, "login", "neither the credential nor the old one works"),
    "n3": (Mistake.WRONG_SERIAL, "serial", "metadata.serial is X"),
    "n7": (Mistake.MISCABLED, "cabling", "should lead to rack1-tor port Ethernet4, and has rack1-tor port Ethernet99"),
    "n8": (Mistake.DIMM_MISSING, "memory", "no DIMM in B4"),
}
OUT_OF_REACH = {"n1", "n3", "n4", "n10"}


def commands():
    """The how-to's steps for real machines, each with the configuration that its text has the reader give."""
    steps = HOW_TO.read_text().partition("## The steps")[2].partition("\n## ")[0]
    lines = "".join(re.findall(r"```sh\n(.*?)```", steps, re.S)).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("drydock ")]


@pytest.mark.parametrize(
    "count", [pytest.param(10, marks=pytest.mark.slow), pytest.param(200, marks=pytest.mark.exhaustive)]
)
def test_six_mistakes_are_on_one_list_and_the_rest_is_installed(count, tmp_path, monkeypatch):
    port, mine = free_port(), tmp_path / "mine.conf"
    mine.write_text(f"[api]\nbind = 127.0.0.1:{port}\n")
    design = compile_design([DesignFile("design.yaml", yaml.safe_dump_all(design_of(count)).encode())])
    rack = Delivery(design, tmp_path / "rack", f"http://127.0.0.1:{port}", vendor="mixed")
    rack.unpack({name: [mistake] for name, (mistake, *_) in PLANTED.items()})
    factory_passwords = {bmc.accounts.password for bmc in rack.bmcs.values()}
    config, said = [rack.config_path, mine], []

    def drydock(*words):
        flags = [] if words[0] == "import" else [word for file in config for word in ("--config-file", str(file))]
        patience = ["--timeout", "900"] if words[0] in ("probe", "punch-list") else []
        said.append(CliRunner().invoke(main, [*words, *flags, *patience], catch_exceptions=False))
        return said[-1]

    with rack, running(load_config(config, use_env=False)):
        monkeypatch.chdir(tmp_path / "rack")
        statuses = [(words[0], drydock(*words).exit_code) for words in commands()]
        assert statuses == [
            *[("import", 0), ("task", 0), ("probe", 1), ("probe", 1), ("node", 1), ("apply", 1), ("punch-list", 3)]
        ], "\n".join(result.output for result in said)
        assert "old password" not in said[2].stdout  # No password was sent before the certificates were pinned.
        printed = said[-1].stdout
        items = json.loads(drydock("punch-list", "site", "--json").stdout)["items"]

    assert [item["node"] for item in items] == ["n1", "n3", "n7", "n4", "n8", "n10"]
    for item in items:
        number, (_, kind, words) = int(item["node"][1:]), PLANTED[item["node"]]
        assert (item["rack"], item["position"], item["kind"]) == (f"rack{2 - number % 2}", (number + 1) // 2, kind)
        assert words in item["problem"]
        assert re.search(rf"\[ \] U{item['position']:g} +{item['node']},", printed)
    assert {name for name, machine in rack.machines.items() if machine.hostname != name} == OUT_OF_REACH
    assert not any(rack.machines[name].power_changes for name in OUT_OF_REACH)
    accounts = {name: bmc.accounts for name, bmc in rack.bmcs.items()}
    assert {name for name, one in accounts.items() if one.password != rack.bmc_password} == OUT_OF_REACH - {"n3"}
    assert not any(one.lockouts for one in accounts.values())
    everything = "".join(result.output for result in said) + Path("site/nodes.yaml").read_text()
    assert not any(password in everything for password in {rack.bmc_password, *factory_passwords})
