"""What the docs show must work."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest

from drydock.objects.machines import PowerState
from drydock.objects.site import Bmc
from tests.compat.surface import python as first_release
from tests.support.loopback import reply_with, serving
from tests.support.plugins import build_driver
from tools import life_cycle

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))
TOP_PAGES = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "SECURITY.md")]
PUBLIC_ROWS = re.findall(r"^\| `(drydock.*?)` \|(.*?)\|", (DOCS / "public-interface.md").read_text(), re.M)
GROUPS = {group: re.findall(r"`(\w+)`", cell) for group, cell in PUBLIC_ROWS if re.fullmatch(r"drydock\.\w+s", group)}
MODULES = {module: re.findall(r"`(\w+)`", cell) for module, cell in PUBLIC_ROWS if module not in GROUPS}


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*TOP_PAGES, *PAGES], ids=lambda page: page.name)
def test_every_link_and_every_source_file_that_is_named_exists(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_in(target)
    for path in re.findall(r"`((?:drydock|tests|tools|etc)/[\w/]+\.(?:py|yaml|md))`", page.read_text()):
        assert (ROOT / path).exists()


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path in re.findall(r"\| \[.*?\]\((docs/.*?)\) \|", (ROOT / "README.md").read_text())}
    assert listed == set(PAGES) - {DOCS / "index.md"}


@pytest.mark.parametrize("module", MODULES)
def test_the_public_names_exist(module):
    assert MODULES[module]
    if module.startswith("drydock.airflow"):  # Airflow has an environment of its own, so this cannot be imported.
        defined = re.findall(r"^class (\w+)", (ROOT / f"{module.replace('.', '/')}.py").read_text(), re.M)
    else:
        defined = dir(importlib.import_module(module))
    assert set(MODULES[module]) <= set(defined)


def test_the_public_interface_keeps_every_name_of_the_first_release():
    promised = {(module, name) for module, names in first_release._LISTED.items() for name in names.split()}
    promised |= {(f"drydock.airflow.{module}", name) for module, name in first_release._AIRFLOW.items()}
    promised.add(("drydock.client", "__all__"))
    assert promised <= {(module, name) for module, names in MODULES.items() for name in names}


def test_the_public_entry_point_groups_are_those_that_the_built_in_plugins_use():
    used = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    assert set(GROUPS) == {group for group in used if group.startswith("drydock.")} - {"drydock.cluster_drivers"}


def test_the_life_cycle_page_is_current():
    assert life_cycle.PAGE.read_text() == life_cycle.page(), "run: python -m tools.life_cycle"


def test_the_example_driver_switches_an_outlet():
    example, outlet = {}, [b"off"]
    exec(re.search(r"```python\n(.*?)```", (DOCS / "how-to" / "write-a-driver.md").read_text(), re.S)[1], example)

    def strip(exchange):
        outlet[0] = exchange.body or outlet[0]
        reply_with(exchange, outlet[0])

    with serving(strip) as port:
        driver, bmc = build_driver(example["StripDriver"]), Bmc("strip", "127.0.0.1", {"port": str(port)})
        driver.set_power(bmc, PowerState.ON)
        assert driver.power_state(bmc) is PowerState.ON
