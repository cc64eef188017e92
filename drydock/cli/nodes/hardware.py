"""`drydock node hardware`, and what `drydock node show` says of a hardware reading."""

import json
from collections.abc import Iterator

import click

from drydock.cli.connection import with_client
from drydock.cli.options import json_option
from drydock.cli.output import print_fields, print_json, to_the_second
from drydock.client import DrydockClient
from drydock.client.shapes import Json

Field = tuple[str, object]

_ALERTS_SHOWN = 3


@click.command()
@click.argument("name")
@json_option
@with_client
def hardware(client: DrydockClient, name: str, as_json: bool) -> None:
    """Show all that a node's BMC last reported. `drydock drift` reads it anew."""
    reading = client.get_node_hardware(name)
    if as_json:
        print_json(reading)
        return
    print_fields(
        [
            *_state(reading),
            *(("Firmware", f"{one['name']}: {one['version']}") for one in reading["firmware"]),
            *_storage(reading),
            *(("BIOS", f"{key} = {json.dumps(value)}") for key, value in reading["bios"].items()),
            *(("Log", _entry(entry)) for entry in reading["log"]),
        ]
    )


def reading_fields(reading: Json | None) -> list[Field]:
    """The short form, which only counts the versions and the settings."""
    if reading is None:
        return []
    alerts = [entry for entry in reading["log"] if entry["severity"] not in (None, "OK")]
    counts = f"{len(reading['firmware'])} firmware versions, {len(reading['bios'])} BIOS settings"
    return [
        *_state(reading),
        *_storage(reading),
        *(("Log", _entry(entry)) for entry in alerts[:_ALERTS_SHOWN]),
        ("More", f"{counts} and {len(reading['log'])} log entries: see `drydock node hardware`"),
    ]


def _state(reading: Json) -> Iterator[Field]:
    times = sorted({to_the_second(when) for when in reading["read_at"].values()})
    yield "BMC read", times and " to ".join(dict.fromkeys((times[0], times[-1]))) + " UTC"
    yield "Model", _joined(reading["vendor"], reading["model"], between=" ")
    yield "Health", reading["health"]
    yield from (("Problem", problem) for problem in reading["health_problems"])
    yield "Secure Boot", _joined({True: "on", False: "off"}.get(reading["secure_boot"]), reading["secure_boot_mode"])
    yield from (("Trusts", authority) for authority in reading["secure_boot_authorities"] or ())
    yield from (("Pending", f"{key} = {json.dumps(value)}") for key, value in reading["bios_pending"].items())
    yield from (("Not read", f"{part}: {why}") for part, why in reading["unread"].items())


def _storage(reading: Json) -> Iterator[Field]:
    for controller in reading["storage"]:
        for one in controller["drives"]:
            facts = (_size(one), one["media"], one["protocol"], one["model"], one["serial"], one["health"])
            yield "Drive", _joined(controller["id"], one["id"], *facts)
        for one in (volume for volume in controller["volumes"] if not volume["is_raw"]):
            members = f"of {', '.join(one['drives'])}"
            yield "Volume", _joined(controller["id"], one["name"], one["level"], _size(one), members, one["health"])


def _entry(entry: Json) -> str:
    return _joined(entry["created"], entry["severity"], entry["message"])


def _size(device: Json) -> str | None:
    return f"{device['size'] / 10**9:.0f} GB" if device["size"] else None


def _joined(*parts: str | None, between: str = "  ") -> str:
    return between.join(filter(None, parts))
