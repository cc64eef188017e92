"""Whole-disk images in the simulated rack: a stand-in for one, and what a machine's disks keep of it."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from typing import Any

from drydock.agent.installers import twins
from drydock.agent.installers.pieces import Pieces
from drydock.agent.link import Link
from drydock.agent.session import OrderError
from drydock.drivers.node.netboot.images.disk_facts import DiskFacts, Loader
from drydock.drivers.node.netboot.images.store import ImageStore
from drydock.objects.sizes import GIB

_CONTENT = b"The simulated rack's stand-in for the image of a whole disk.\n"


def supply_image(store: ImageStore, name: str) -> None:
    """Its record is that of a usual cloud image, which boots either way from 512-byte sectors."""
    digest = hashlib.sha256(_CONTENT).hexdigest()
    facts = DiskFacts(
        size=4 * GIB,
        sector_size=512,
        table="gpt",
        has_free_entry=True,
        loaders=(
            Loader(boot_mode="uefi", name="/EFI/BOOT/BOOTX64.EFI", partition=15),
            Loader(boot_mode="bios", name="GRUB"),
        ),
        sha256=digest,
        piece_size=len(_CONTENT),
        pieces=(digest,),
    )
    with store.scratch() as scratch:
        (scratch / "packed").write_bytes(_CONTENT)
        store.add_disk(name, digest, scratch / "packed", facts)


def check_image(order: Mapping[str, Any], link: Link) -> None:
    """Fetch and check the pieces with the real agent's code, and keep none."""
    plan = order["whole_disk"]
    try:
        Pieces(link, order["image"], plan["piece_size"], plan["pieces"], io.BytesIO()).check(0, lambda done: None)
    except OrderError as error:
        raise OrderError(f"{error}. No disk was written") from error


def twin_warnings(written: Mapping[str, Mapping[str, Any]], own: str) -> Iterator[str]:
    """`written` has the order that each bay last took an image from. An install leaves the other bays as they are."""

    def partitions(bay: str) -> list[dict[str, str | None]]:
        root, label = written[bay]["image"]["sha256"][:32], written[bay]["config_drive"]["label"]
        return [
            {"name": f"{bay}1", "uuid": root, "partuuid": None, "label": None},
            {"name": f"{bay}2", "uuid": None, "partuuid": None, "label": label},
        ]

    listed = [
        {"name": bay, "uuid": None, "partuuid": None, "label": None, "children": partitions(bay)} for bay in written
    ]
    return twins.warnings_about(listed, [own])
