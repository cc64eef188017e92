"""Commands for the host that machines boot from: its images and its dnsmasq."""

import json
from contextlib import ExitStack
from pathlib import Path

import click

from drydock.cli.options import config_option, json_option
from drydock.cli.output import terminal
from drydock.cli.progress import showing_bytes
from drydock.cli.stopping import stop_requests
from drydock.config.loading import load_config, register, state_dir_of
from drydock.drivers.node.netboot import dnsmasq as supervisor
from drydock.drivers.node.netboot.images.build import BuildSpec, build_ramdisk, build_root
from drydock.drivers.node.netboot.images.contents import check_holds_system, holds_kernel
from drydock.drivers.node.netboot.images.disk_facts import DISK, DiskFacts
from drydock.drivers.node.netboot.images.programs import CannotLookError
from drydock.drivers.node.netboot.images.sources import download, format_of
from drydock.drivers.node.netboot.images.store import Image, ImageStore, check_name
from drydock.drivers.node.netboot.images.whole_disk import add_whole_disk
from drydock.drivers.node.netboot.options import OPTIONS, SECTION, directories_of
from drydock.objects.errors import DrydockError

_KEPT = "The service deletes the old file once no unfinished task and no node's record names it."
_NO_KERNEL = (
    "Note: the image has no kernel, so each install fetches one. The ramdisk must reach a package mirror from the "
    "network that it boots on, by a route and a name server or through [netboot] http_proxy."
)
_NO_LOADER = (
    "Warning: the image has no boot loader that Drydock knows. Its boot mode cannot be checked before a disk is "
    "written, and it gets no UEFI boot entry."
)


def directories(config_files: tuple[str, ...]) -> tuple[Path, Path]:
    """Return the service's image and boot directories."""
    conf = load_config(config_files)
    register(conf, {SECTION: OPTIONS})
    return directories_of(conf, state_dir_of(conf))


def store_of(config_files: tuple[str, ...]) -> ImageStore:
    return ImageStore(directories(config_files)[0])


@click.group()
def image() -> None:
    """Build and manage the images that nodes are installed from."""


@image.command()
@config_option
@click.option("--name", default="debian", show_default=True, help="What designs give as platform.image.")
@click.option("--only", type=click.Choice(["ramdisk", "root"]), help="Build just this one.")
@click.option("--suite", default="bookworm", show_default=True, help="The Debian release.")
@click.option("--mirror", "mirrors", multiple=True, help="A URL, a sources line or a sources file. May be repeated.")
@click.option(
    "--firmware/--no-firmware", default=True, show_default=True, help="Include non-free NIC firmware and CPU microcode."
)
@click.option("--package", "packages", multiple=True, help="Add this package to the root image. May be repeated.")
def build(
    config_files: tuple[str, ...],
    name: str,
    only: str | None,
    suite: str,
    mirrors: tuple[str, ...],
    firmware: bool,
    packages: tuple[str, ...],
) -> None:
    """Build the installer ramdisk and a Debian root image."""
    check_name(name)
    store, spec = store_of(config_files), BuildSpec(suite, mirrors, firmware, packages)
    if only != "root":
        build_ramdisk(store, spec)
        click.echo(f"Built the ramdisk in {store.directory}.")
    if only != "ramdisk":
        before = _present(store, name)
        built = build_root(store, name, spec)
        click.echo(f"Built {name}, SHA-256 {built.sha256}.")
        _say_if_replaced(before, built)


@image.command()
@config_option
@click.argument("name")
@click.argument("source")
@click.option("--sha256", metavar="HEX", help="The checksum that SOURCE must have. Required for a URL.")
def add(config_files: tuple[str, ...], name: str, source: str, sha256: str | None) -> None:
    """Add SOURCE, a file or URL, as NAME.

    It is a whole disk, as qcow2 or raw, or a root filesystem, as a tarball, a squashfs or an ext4 image.
    Either may be compressed.
    """
    check_name(name)
    store = store_of(config_files)
    before = _present(store, name)
    with ExitStack() as stack:
        progress, path = stack.enter_context(showing_bytes(terminal(stderr=True))), Path(source)
        if source.startswith(("http://", "https://")):
            if sha256 is None:
                raise click.UsageError("a URL needs --sha256: take it from the publisher's SHA256SUMS")
            path = stack.enter_context(store.scratch()) / "the download"
            download(source, path, progress)
        if (image_format := format_of(path)) == DISK:
            added = add_whole_disk(store, name, path, sha256, progress)
        else:
            added = store.add(name, path, image_format, sha256, _has_kernel(path, image_format))
    click.echo(f"Added {name} ({added.format}), SHA-256 {added.sha256}.")
    if added.has_kernel is False:
        click.echo(_NO_KERNEL)
    if added.disk:
        click.echo(f"It is {_described(added.disk)}.")
        if added.disk.obstacle:
            click.echo(f"Warning: no node can be installed from {name}: {added.disk.obstacle}.", err=True)
        if not added.disk.loaders:
            click.echo(_NO_LOADER, err=True)
    _say_if_replaced(before, added)


def _has_kernel(path: Path, image_format: str) -> bool | None:
    """Raise if the root filesystem holds no operating system."""
    try:
        check_holds_system(path, image_format)
        return holds_kernel(path, image_format)
    except CannotLookError as error:
        click.echo(f"Warning: {path.name} was not checked for an operating system: {error}", err=True)
        return None


def _described(disk: DiskFacts) -> str:
    loaders = ", ".join(f"{one.name} ({one.boot_mode})" for one in disk.loaders) or "no known loader"
    return f"a whole disk of {disk.size / 2**20:.0f} MiB, with {disk.sector_size}-byte sectors and {loaders}"


def _row(entry: Image) -> dict[str, object]:
    row: dict[str, object] = {"name": entry.name, "format": entry.format, "size": entry.size, "sha256": entry.sha256}
    if disk := entry.disk:
        loaders = [loader.model_dump() for loader in disk.loaders]
        row |= {
            "disk_size": disk.size,
            "sector_size": disk.sector_size,
            "boot_modes": disk.boot_modes,
            "loaders": loaders,
        }
    return row


def _present(store: ImageStore, name: str) -> Image | None:
    try:
        return store.find(name)
    except DrydockError:
        return None  # Adding the image again is how a damaged record is repaired.


def _say_if_replaced(before: Image | None, now: Image) -> None:
    if before and before.sha256 != now.sha256:
        click.echo(f"This replaces {now.name}: it was SHA-256 {before.sha256}, and is now {now.sha256}.")
        click.echo(f"Tasks that have started keep the old image. {_KEPT}")


@image.command("list")
@config_option
@json_option
def list_images(config_files: tuple[str, ...], as_json: bool) -> None:
    """Show the images, and whether there is a ramdisk."""
    store = store_of(config_files)
    images = store.all()
    if as_json:
        click.echo(json.dumps({"ramdisk": store.has_ramdisk(), "images": [*map(_row, images)]}, indent=2))
        return
    for entry in images:
        click.echo(f"{entry.name:20} {entry.format:8} {entry.size / 2**20:7.0f} MiB  {entry.sha256}")
        if entry.disk:
            click.echo(f"{'':20} {_described(entry.disk)}")
    if not images:
        click.echo(f"{store.directory} has no images.")
    if not store.has_ramdisk():
        click.echo("There is no ramdisk, so no machine can be inspected or installed. Run `drydock image build`.")


@image.command()
@config_option
@click.argument("name")
def remove(config_files: tuple[str, ...], name: str) -> None:
    """Remove the image NAME. Installed nodes do not need it."""
    store_of(config_files).remove(name)
    click.echo(f"Removed the name {name}. {_KEPT}")


@click.command()
@config_option
@click.argument("options", nargs=-1)
def dnsmasq(config_files: tuple[str, ...], options: tuple[str, ...]) -> None:
    """Run dnsmasq on what prepare_site wrote, and restart it when that changes. OPTIONS after -- go to dnsmasq."""
    _, boot_dir = directories(config_files)
    click.echo(f"Watching {boot_dir}. dnsmasq starts once prepare_site has written to it.", err=True)
    with stop_requests() as stop:
        supervisor.supervise(boot_dir, stop, options)
