import pytest

from drydock.drivers.node.netboot import loaders
from drydock.drivers.node.netboot.loaders import BIOS_LOADER, UEFI_LOADER, place_loaders
from drydock.objects.errors import DrydockError


@pytest.fixture
def package(tmp_path, monkeypatch):
    (package := tmp_path / "package").mkdir()
    for name in (BIOS_LOADER, UEFI_LOADER):
        (package / name).write_text("packaged")
    monkeypatch.setattr(loaders, "_OF_PACKAGE", (package,))
    return package


def served(boot_dir):
    return [(boot_dir / "tftp" / name).read_text() for name in (BIOS_LOADER, UEFI_LOADER)]


def test_our_copy_follows_the_package_and_the_operators_own_stays(package, tmp_path):
    assert place_loaders(tmp_path, None) == []
    (tmp_path / "tftp" / UEFI_LOADER).write_text("own")
    for name in (BIOS_LOADER, UEFI_LOADER):
        (package / name).write_text("upgraded")
    (note,) = place_loaders(tmp_path, None)
    assert f"{UEFI_LOADER} is not Drydock's copy" in note
    assert served(tmp_path) == ["upgraded", "own"]


def test_the_loaders_directory_goes_before_the_package(package, tmp_path):
    # The first release left its copies without a stamp.
    (tmp_path / "tftp").mkdir()
    (tmp_path / "tftp" / UEFI_LOADER).write_text("packaged")
    (own := tmp_path / "own").mkdir()
    (own / UEFI_LOADER).write_text("newer")
    (note,) = place_loaders(tmp_path, own)
    assert f"has no {BIOS_LOADER}" in note
    assert served(tmp_path) == ["packaged", "newer"]


def test_a_loaders_directory_that_is_not_there_is_an_error(package, tmp_path):
    with pytest.raises(DrydockError, match="loader_dir"):
        place_loaders(tmp_path, tmp_path / "misspelt")
