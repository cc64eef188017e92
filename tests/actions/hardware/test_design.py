"""What a HardwareProfile's `bios` may say."""

import pytest
import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.compile.snapshot import freeze, thaw
from drydock.design.read.references import DesignFile
from drydock.objects.hosts import HardwareProfile
from tests.support.site import design_of, named


def compiled(bios):
    documents = design_of(1)
    named(documents, "HardwareProfile", "1u-server")["bios"] = "PLACE"
    return compile_design([DesignFile("design.yaml", yaml.dump_all(documents).replace("PLACE", bios).encode())])


def test_values_keep_their_spelling_until_a_registry_gives_them_a_type():
    design = compiled("{smt: off, NumLock: On, AssetTag: 007, Ratio: 1.10, PasswordStatus: Locked}")
    written = {"smt": "off", "NumLock": "On", "AssetTag": "007", "Ratio": "1.10", "PasswordStatus": "Locked"}
    assert thaw(freeze(design.documents)).nodes["n1"].hardware.bios == written
    assert HardwareProfile().secure_boot is None, "a design without the key must not turn it off"


@pytest.mark.parametrize(
    ("bios", "words"),
    [("{smt: maybe}", "smt must be on or off"), ("{SetupPassword: hunter2}", "may be a password"), ("{Tag: }", "Tag")],
)
def test_what_no_machine_could_take_is_refused(bios, words):
    (error,) = compiled(bios).errors
    assert words in error.message and "hunter2" not in error.message
