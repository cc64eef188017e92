"""`drydock probe`."""

import gc
import json
import logging
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import click
from rich.text import Text

from drydock.cli.design import load_design
from drydock.cli.options import config_option, json_option, names_option, site_option, time_limit_option
from drydock.cli.output import print_json, terminal
from drydock.cli.progress import printable
from drydock.cli.stopping import stop_requests
from drydock.config import load_config
from drydock.design.read.references import as_reference
from drydock.design.suggestions import did_you_mean
from drydock.drivers.oob.survey import Survey
from drydock.objects.errors import DrydockError
from drydock.objects.findings import errors_in
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed
from drydock.probe import fleet, pinning, recording, report
from drydock.probe.drivers import Drivers
from drydock.probe.surveying import Surveying

Entry = Mapping[str, Any]

# Errors come last, where they are still on the screen.
_LEVEL_COLOURS = {"info": "blue", "warning": "yellow", "error": "red"}


@click.command()
@click.argument("design")
@names_option("--nodes", "-n", "names", help="Probe these nodes only.")
@click.option(
    "--record",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Save the BMCs' answers in this new directory, with identifiers and secrets replaced.",
)
@time_limit_option("How long the whole probe may take.")
@click.option(
    "--summary", is_flag=True, help="Also show which versions and settings differ among machines of one model."
)
@click.option(
    "--write-fingerprints",
    "pins",
    is_flag=True,
    help="Add the fingerprint of each certificate that is not yet trusted to its node's document, for you to review.",
)
@config_option
@site_option
@json_option
def probe(
    design: str,
    names: list[str],
    directory: Path | None,
    seconds: int,
    summary: bool,
    pins: bool,
    config_files: tuple[str, ...],
    site: str | None,
    as_json: bool,
) -> None:
    """Ask the BMCs of DESIGN whether Drydock could install their machines.

    It needs no service and changes nothing: it logs in to each BMC, reads, and logs out.
    """
    if pins and not as_reference(design).startswith("file:"):
        raise click.UsageError("--write-fingerprints needs a design that is a file or a directory")
    loaded = load_design(design, site)
    if loaded.errors:
        raise loaded.invalid()
    reports = run_probe(loaded.site, names, config_files, seconds, directory)
    entries = {one.node.name: report.as_json(one, loaded.site) for one in reports}
    models = fleet.summary(_readings(reports, entries)) if summary else None
    if as_json:
        print_json({"nodes": entries} | ({} if models is None else {"models": models}))
    else:
        _print(entries)
        for model in models or ():
            _print_model(model)
    if pins:
        _tell_of(pinning.pin(design, site, loaded, reports))
    if directory:
        recording.record(directory, loaded.site, reports)
        click.echo(f"Recorded in {directory}, in the design's order. Read the files before you publish them.", err=True)
    raise SystemExit(0 if all(one.is_ready for one in reports) else 1)


def run_probe(
    site: Site, names: Sequence[str], config_files: Sequence[str], seconds: int, directory: Path | None = None
) -> list[report.Report]:
    """Survey the named nodes, or all, and show the progress on standard error. `directory` is for a recording."""
    nodes = _selected(site, names)
    with (
        stop_requests() as stop,
        _no_log(),
        _many_threads(),
        closing(Drivers(load_config(config_files), {node.bmc.type for node in nodes})) as drivers,
    ):
        if not drivers.shares_logins:
            click.echo("Warning: [DEFAULT] state_dir is closed to you, so failed logins are counted apart.", err=True)
        if directory:
            recording.make_room(directory)
        with _Progress(nodes, stop) as progress:
            surveys = Surveying(drivers, seconds, stop, bool(directory)).run(nodes, progress.finished)
    return report.judge(site, surveys, drivers.node_driver)


def _tell_of(pinned: pinning.Pinned) -> None:
    for name, reason in pinned.left.items():
        click.echo(f"The fingerprint of {name} was not written: {reason}.", err=True)
    for file, names in pinned.written.items():
        click.echo(f"Wrote {len(names)} fingerprint(s) to {printable(file)}. Review them, and probe again.", err=True)
    if not (pinned.written or pinned.left):
        click.echo("No BMC showed a certificate that is not yet trusted, so no fingerprint was written.", err=True)


def _selected(site: Site, names: Sequence[str]) -> list[Node]:
    if unknown := [name for name in names if name not in site.nodes]:
        raise DrydockError(f"the design has no node {', '.join(unknown)}{did_you_mean(unknown[0], site.nodes)}")
    if not site.nodes:
        raise DrydockError("the design has no BaremetalNode to probe")
    return [node for name, node in site.nodes.items() if not names or name in names]


def _readings(
    reports: Sequence[report.Report], entries: Mapping[str, Entry]
) -> dict[str, tuple[str | None, str | None, HardwareReading]]:
    readings = ((one.node.name, one.survey.hardware) for one in reports)
    return {name: (entries[name]["vendor"], entries[name]["model"], reading) for name, reading in readings if reading}


@contextmanager
def _many_threads() -> Iterator[None]:
    """Each thread that wants its turn wakes once in a switch interval, and a garbage collection stops them all.

    With hundreds of threads, Python's own settings cost a third of the time. These threads yield at each request.
    """
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(0.5)
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)


@contextmanager
def _no_log() -> Iterator[None]:
    """Libraries log a BMC's words as they came, control characters included. The findings say what matters."""
    logging.disable()
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


class _Progress:
    """Shows on standard error which nodes have answered: one live line on a terminal, and a line each elsewhere."""

    def __init__(self, nodes: Sequence[Node], stop: threading.Event) -> None:
        self._total = len(nodes)
        self._waiting = dict.fromkeys(node.name for node in nodes)
        self._stop = stop
        self._console = terminal(stderr=True)
        self._status = self._console.status(self)

    def __enter__(self) -> Self:
        click.echo(f"Probing {self._total} node(s). Nothing is changed.", err=True)
        self._status.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._status.stop()

    def __rich__(self) -> Text:
        waiting = list(self._waiting)  # A copy, since another thread draws the line.
        doing = "Stopping and logging out" if self._stop.is_set() else f"Waiting for {listed(waiting, limit=5)}"
        return Text(f"Probed {self._total - len(waiting)} of {self._total}. {doing}")

    def finished(self, node: Node, survey: Survey) -> None:
        del self._waiting[node.name]
        if not self._console.is_terminal:
            outcome = next((f"failed ({finding.code})" for finding in errors_in(survey.findings)), "answered")
            click.echo(f"[{self._total - len(self._waiting)}/{self._total}] {node.name} {outcome}", err=True)


def _print(entries: Mapping[str, Entry]) -> None:
    width = max(map(len, entries))
    for name, entry in entries.items():
        verdict = click.style("ready    ", fg="green") if entry["ready"] else click.style("NOT READY", fg="red")
        machine, details = _described(entry)
        click.echo(f"{name:<{width}}  {verdict}  {printable(machine)}".rstrip())
        if details:
            click.echo(f"{'':<{width + 13}}{printable(details)}")
    # A finding that a whole rack has in common is shown once.
    nodes_with = defaultdict(list)
    for name, entry in entries.items():
        for finding in entry["findings"]:
            nodes_with[finding["level"], finding["message"], finding["remedy"]].append(name)
    for shown, colour in _LEVEL_COLOURS.items():
        for (level, message, remedy), names in nodes_with.items():
            if level == shown:
                who = f"all {len(names)} nodes" if len(names) == len(entries) > 2 else ", ".join(names)
                click.echo(f"\n{click.style(level, fg=colour)} {who}: {printable(message)}")
                click.echo(f"  {printable(remedy)}\n" if remedy else "", nl=False)
    ready = sum(entry["ready"] for entry in entries.values())
    click.echo(f"\n{ready} of {len(entries)} node(s) are ready to install.")


def _print_model(model: Entry) -> None:
    """The most common value comes first."""
    name = " ".join(filter(None, (model["vendor"], model["model"]))) or "Unknown model"
    verdict = f"{len(model['differences'])} difference(s)" if model["differences"] else "no difference"
    click.echo(f"\n{printable(name)}: {len(model['nodes'])} node(s), {verdict}")
    for difference in model["differences"]:
        click.echo(printable(f"  {difference['kind']} {difference['name']}"))
        for one in difference["values"]:
            value, nodes = json.dumps(one["value"], ensure_ascii=False), one["nodes"]
            click.echo(printable(f"    {value} on {len(nodes)}: {listed(nodes, limit=8)}"))
    if model["unread"]:
        click.echo(f"  Not read in full: {listed(model['unread'], limit=8)}")


def _described(entry: Entry) -> tuple[str, str]:
    """Return what the machine is, and the state that it is in. What is not known is left out."""
    machine = [
        " ".join(filter(None, (entry["vendor"], entry["model"]))),
        entry["serial"] and f"serial {entry['serial']}",
    ]
    details = [
        entry["health"] and f"health {entry['health']}",
        entry["bios_version"] and f"BIOS {entry['bios_version']}",
        entry["bmc_version"] and f"BMC {entry['bmc_version']}",
        entry["power"] and f"power {entry['power']}",
        entry["boot_mode"] and f"{entry['boot_mode']} boot",
        {True: "Secure Boot on", False: "Secure Boot off"}.get(entry["secure_boot"]),
        entry["logged_in"] and {True: "virtual CD", False: "no virtual CD"}.get(entry["virtual_media"]),
    ]
    return ", ".join(filter(None, machine)), ", ".join(filter(None, details))
