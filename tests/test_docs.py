"""What the docs show must work."""

import importlib
import re
from pathlib import Path

import pytest

from drydock.objects.machines import PowerState
from drydock.objects.site import Bmc
from tests.support.loopback import reply_with, serving
from tests.support.plugins import build_driver
from tools import life_cycle

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in (ROOT / "README.md", *PAGES):
        targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]*)?\)", page.read_text())
        assert [target for target in targets if not (page.parent / target).exists()] == [], page.name
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in (ROOT / "README.md").read_text()] == []


@pytest.mark.parametrize(
    ("module", "names"),
    re.findall(r"^\| `(drydock[\w.]*)` \| (`.*`) \|$", (ROOT / "docs" / "public-interface.md").read_text(), re.M),
)
def test_the_public_names_exist(module, names):
    imported = importlib.import_module(module)
    assert [name for name in re.findall(r"`(\w+)`", names) if not hasattr(imported, name)] == []


def test_the_life_cycle_page_is_current():
    assert life_cycle.PAGE.read_text() == life_cycle.page(), "run: python -m tools.life_cycle"


def test_the_example_driver_switches_an_outlet():
    example, outlet = {}, [b"off"]
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "drivers.md").read_text(), re.S)[1], example)

    def strip(exchange):
        outlet[0] = exchange.body or outlet[0]
        reply_with(exchange, outlet[0])

    with serving(strip) as port:
        driver, bmc = build_driver(example["StripDriver"]), Bmc("strip", "127.0.0.1", {"port": str(port)})
        driver.set_power(bmc, PowerState.ON)
        assert driver.power_state(bmc) is PowerState.ON
