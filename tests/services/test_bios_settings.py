"""`configure_nodes` against sushy-tools and its libvirt backend: a BIOS, a registry, Secure Boot and updates."""

from pathlib import Path

import pytest
import requests

from tests.support.bios import design_hardware, failure_of
from tests.support.bmc_emulators import MAC, PASSWORD, UUID, sushy_tools
from tests.support.firmware import ALLOWED, firmware_shelf
from tests.support.plans import plan
from tests.support.site import messages_of, named

BINDINGS = list(Path("/usr/lib/python3/dist-packages").glob("libvirt*"))
# libvirt's own test driver keeps the domain in the emulator's memory, and runs no guest.
HOST = f"""\
<node><domain type='test'>
  <name>n1</name> <uuid>{UUID}</uuid> <memory unit='MiB'>32</memory>
  <os firmware='efi'>
    <type arch='i686'>hvm</type> <firmware><feature enabled='yes' name='secure-boot'/></firmware> <boot dev='hd'/>
  </os>
  <devices><interface type='user'><mac address='{MAC}'/></interface></devices>
</domain></node>
"""


@pytest.fixture
def emulator(tmp_path):
    if not BINDINGS:
        pytest.skip("python3-libvirt is not installed")
    # The rest of the system's Python packages must not hide those of the environment.
    (modules := tmp_path / "modules").mkdir()
    for path in BINDINGS:
        (modules / path.name).symlink_to(path)
    (tmp_path / "host.xml").write_text(HOST)
    uri = f"test://{tmp_path}/host.xml"
    # That memory lasts only while a connection is open, and sushy-tools opens one for each request.
    (modules / "sitecustomize.py").write_text(
        f"import libvirt\nhost = libvirt.open({uri!r})\nhost.close = lambda: 0\n"
        "libvirt.open = libvirt.openReadOnly = lambda uri: host\n"
    )
    with sushy_tools(tmp_path, {"PYTHONPATH": str(modules)}, FAKE_DRIVER=False, LIBVIRT_URI=uri) as started:
        yield started


def read(emulator, resource):
    settings = emulator.bmc.settings
    with requests.Session() as session:
        session.trust_env = False
        url = f"https://127.0.0.1:{settings['port']}/redfish/v1/Systems/{UUID}/{resource}".rstrip("/")
        return session.get(url, auth=("admin", PASSWORD), verify=settings["ca_file"], timeout=30).json()


def site_with(open_site, emulator, **options):
    site = open_site(1, **options)

    def point_at_the_emulator(documents):
        node = named(documents, "BaremetalNode", "n1")
        named(documents, "Network", node["oob"]["network"])["cidr"] = "127.0.0.0/8"
        node["oob"] |= {**emulator.bmc.settings, "use_ssl": "true"}
        next(one for one in node["addressing"] if one["network"] == node["oob"]["network"])["address"] = "127.0.0.1"

    site.edit_design(point_at_the_emulator)
    site.succeed("prepare_nodes", adopt=True)
    return site


def test_a_bios_update_is_pulled_and_believed_only_on_its_version(open_site, emulator):
    """Whatever the file, sushy-tools raises the BIOS's minor version, and reports a task that has completed."""
    site = site_with(open_site, emulator, config=f"{ALLOWED}firmware_settle_seconds = 0\n")
    with firmware_shelf() as shelf:
        design_hardware(site, model="Sushy Emulator", firmware={"bios": shelf.image("bios", "1.1.0")})
        site.succeed("configure_nodes")
        assert (read(emulator, "")["BiosVersion"], emulator.is_on(), plan(site)["changes"]) == ("1.1.0", True, [])

        design_hardware(site, firmware={"bios": shelf.image("bios", "2.0.0")})
        assert "reads 1.2.0, and not 2.0.0" in failure_of(site.run("configure_nodes"), "n1")


def test_settings_are_checked_written_and_read_back(open_site, emulator):
    site = site_with(open_site, emulator)
    design_hardware(site, bios={"ProcTurboMod": "off", "NumCores": 12, "EmbeddedSata": "achi"})
    failure = failure_of(site.run("configure_nodes"), "n1")
    assert all(words in failure for words in ("'ProcTurboMode'?", "NumCores is read-only", "'Ahci'?")), failure

    design_hardware(
        site, bios={"ProcTurboMode": False, "QuietBoot": "off", "EmbeddedSata": "AHCI Mode"}, secure_boot=False
    )
    assert plan(site)["counts"] == {"configure": 1}
    site.succeed("configure_nodes")

    values = read(emulator, "BIOS")["Attributes"]
    assert [values[name] for name in ("ProcTurboMode", "QuietBoot", "EmbeddedSata")] == ["Disabled", "False", "Ahci"]
    assert (read(emulator, "SecureBoot")["SecureBootEnable"], emulator.is_on()) == (False, True)
    assert plan(site)["changes"] == []
    again = site.subtasks(site.succeed("configure_nodes")["task_id"])["n1"]
    assert "Its hardware is as designed: left as it is." in messages_of(again)
