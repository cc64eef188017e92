"""`drydock import`."""

import codecs
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from drydock.cli.options import site_option, time_limit_option
from drydock.cli.progress import printable
from drydock.design.compile.compiler import without_garbage_collection
from drydock.intake.importer import Choices, Import, Outcome
from drydock.intake.naming import NamePattern
from drydock.intake.netbox.selection import Selection
from drydock.intake.passwords import PasswordFiles
from drydock.intake.rows import Remarks
from drydock.intake.sheets.columns import field_named
from drydock.intake.sheets.reader import read_sheet
from drydock.intake.target import Target
from drydock.objects.errors import DrydockError
from drydock.objects.wording import listed

_Value = TypeVar("_Value")
_DIFFERENT = 3
_ONLY_FOR_SHEETS = ("columns", "worksheet", "encoding", "keep_passwords")
_ONLY_FOR_NETBOX = ("roles", "token_file")
_FILE = click.Path(dir_okay=False, path_type=Path)


def _read_by(parse: Callable[[Any], _Value]) -> Callable[[click.Context, click.Parameter, Any], _Value | None]:
    def callback(_context: click.Context, _option: click.Parameter, given: Any) -> _Value | None:
        try:
            return None if given is None else parse(given)
        except (DrydockError, LookupError) as error:
            raise click.BadParameter(str(error)) from None

    return callback


def _pairs(given: Sequence[str], key_of: Callable[[str], str] = str.strip) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for key, equals, value in (text.partition("=") for text in given):
        if not equals:
            raise DrydockError(f"{key!r} has no '='")
        if pairs.setdefault(key_of(key), value.strip()) != value.strip():
            raise DrydockError(f"{key!r} is given twice")
    return pairs


def _text_encoding(name: str) -> str:
    b"  ".decode(name, errors="replace")  # Unlike a look-up, this refuses codecs such as base64.
    return codecs.lookup(name).name


@click.command("import")
@click.argument("source", callback=_read_by(lambda given: Selection.of(given) if "://" in given else Path(given)))
@click.option("--design", "-d", required=True, metavar="DESIGN", help="The design with the profiles and networks.")
@click.option("--profile", metavar="NAME", help="The HostProfile of each machine for which SOURCE names none.")
@click.option("--output", "-o", type=_FILE, help="Add the documents to this file. [default: standard output]")
@click.option(
    "--secrets-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Put the sheet's passwords here, a file each. The service reads them from its [design] secrets_dir.",
)
@click.option("--keep-passwords", is_flag=True, help="The sheet's passwords stay in use, and are not the old ones.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADER",
    callback=_read_by(lambda given: _pairs(given, field_named)),
    help="Read a field from this column, or with no HEADER from none. May be repeated.",
)
@click.option(
    "--name-pattern",
    "pattern",
    metavar="PATTERN",
    callback=_read_by(NamePattern),
    help="Name the machines that have no name, as in '{rack}-u{position:02}'.",
)
@click.option("--worksheet", metavar="NAME", help="The worksheet to read, if several list machines.")
@click.option("--encoding", metavar="NAME", callback=_read_by(_text_encoding), help="That of a CSV file, if not UTF.")
@click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="ROLE=PROFILE",
    callback=_read_by(_pairs),
    help="Give this profile to NetBox's devices of this role. May be repeated.",
)
@click.option("--token-file", type=_FILE, help="A file with NetBox's token. [default: the variable NETBOX_TOKEN]")
@time_limit_option("How long reading NetBox may take.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 3 if the design and SOURCE differ.")
@site_option
@without_garbage_collection()
def import_(source: Path | Selection, output: Path | None, secrets_dir: Path | None, check: bool, **given: Any) -> None:
    """Write BaremetalNode documents for the machines of SOURCE, to review and commit. It needs no service.

    SOURCE is a CSV file, an xlsx workbook, or NetBox as in 'netbox+https://HOST/?site=dc1&role=server'. Importing again
    adds the new machines, reports the changed and the vanished ones, and leaves all that is in the design as it is.
    """
    _refuse_misplaced_options(source, given)
    remarks = Remarks()
    choices = Choices(given["profile"], given["pattern"], given["keep_passwords"])
    secrets = PasswordFiles(secrets_dir) if secrets_dir else None
    job = Import(Target(given["design"], given["site"], output), choices, secrets, remarks)
    if isinstance(source, Path):
        rows = read_sheet(source, given["columns"], remarks, encoding=given["encoding"], worksheet=given["worksheet"])
        outcome = job.plan(rows)
        vanished = job.unlisted(outcome, everywhere=check)
        if not check and any(draft.row.password for draft in outcome.new):
            _check_secrets_dir(secrets_dir, given["design"], remarks)
    else:
        outcome, vanished = _from_netbox(source, job, remarks, given, check=check)
    _tell("note", "yellow", remarks.notes)
    if faults := remarks.faults:
        _tell("error", "red", faults)
        raise DrydockError(f"{len(faults)} fault(s) stop the import. Nothing was written.")
    _report(outcome, vanished, "the sheet" if isinstance(source, Path) else "NetBox", check=check)
    if check:
        raise SystemExit(_DIFFERENT if outcome.new or outcome.changed or vanished else 0)
    job.write(outcome)
    if output is None:
        click.echo(outcome.text.encode(), nl=False)
    _conclude(outcome, output, secrets, given["design"])


def _refuse_misplaced_options(source: Path | Selection, given: Mapping[str, Any]) -> None:
    misplaced, other = (_ONLY_FOR_NETBOX, "NetBox") if isinstance(source, Path) else (_ONLY_FOR_SHEETS, "a sheet")
    for option in click.get_current_context().command.params:
        if option.name in misplaced and given[option.name]:
            raise click.UsageError(f"{option.opts[0]} is only for {other}")


def _check_secrets_dir(directory: Path | None, design: str, remarks: Remarks) -> None:
    if directory is None:
        remarks.fault(
            None, "the sheet has passwords: give --secrets-dir DIR, or leave them out with --column password="
        )
    elif directory.resolve().is_relative_to(Path(design).resolve()):
        remarks.note(None, f"{directory} is inside the design: keep it out of version control")


def _from_netbox(
    source: Selection, job: Import, remarks: Remarks, given: Mapping[str, Any], *, check: bool
) -> tuple[Outcome, list[str]]:
    # pynetbox is slow to import, and a sheet does not need it.
    from drydock.intake.netbox.client import connected
    from drydock.intake.netbox.reader import Reader, Roles, known_nodes

    token, roles = _token(given["token_file"]), Roles(given["roles"], given["profile"])
    began = time.monotonic()
    with connected(source.url, token, given["seconds"]) as netbox:
        reader = Reader(netbox, job.catalogue, roles, remarks, can_name=given["pattern"] is not None)
        rows = reader.rows(source.filters)
        reader.reserve_addresses()
    spent = time.monotonic() - began
    outcome = job.plan(rows)
    vanished = job.unlisted(outcome, everywhere=check)
    if vanished and source.filters and not job.has_output:
        # The design may well hold more than the filters select.
        nodes = job.catalogue.site.nodes
        with connected(source.url, token, given["seconds"] - spent) as netbox:
            elsewhere = known_nodes(netbox, (nodes[name] for name in vanished if name in nodes))
        vanished = [name for name in vanished if name not in elsewhere]
    if not rows and not vanished:
        remarks.fault(None, "NetBox has no server that fits the filters, or shows none to this token")
    return outcome, vanished


def _token(file: Path | None) -> str | None:
    try:
        return (file.read_text("utf-8-sig", "replace") if file else os.environ.get("NETBOX_TOKEN", "")).strip() or None
    except OSError as error:
        raise DrydockError(f"cannot read --token-file {file}: {error.strerror}") from error


def _tell(label: str, colour: str, lines: Sequence[str]) -> None:
    for line in lines:
        click.echo(f"{click.style(label, fg=colour)}: {printable(line)}", err=True)


def _report(outcome: Outcome, vanished: Sequence[str], source: str, *, check: bool) -> None:
    if check:
        _tell("new", "green", [f"{draft.name}: {draft.row.place} is not in the design" for draft in outcome.new])
    _tell("changed", "yellow", [f"{name}: {line}" for name, lines in outcome.changed.items() for line in lines])
    _tell("vanished", "yellow", [f"{name}: it is in the design, and not in {source}" for name in vanished])
    unchanged = len(outcome.matched) - len(outcome.changed)
    counts = f"{len(outcome.new)} new, {len(outcome.changed)} changed, {len(vanished)} vanished, {unchanged} unchanged."
    advice = " Changed and vanished nodes are left as they are, for you to edit." if outcome.changed or vanished else ""
    click.echo(counts + advice, err=True)


def _conclude(outcome: Outcome, output: Path | None, secrets: PasswordFiles | None, design: str) -> None:
    if secrets and secrets.missing:
        click.echo(f"Wrote {len(secrets.missing)} password file(s) to {secrets.directory}.", err=True)
    if output and outcome.new:
        racks = f" and the rack(s) {listed(outcome.racks, 5)}" if outcome.racks else ""
        click.echo(f"Added {len(outcome.new)} node(s){racks} to {output}. Review it, and commit it.", err=True)
        if not output.resolve().is_relative_to(Path(design).resolve()) or output.suffix.lower() not in (
            ".yaml",
            ".yml",
        ):
            click.echo(f"It is not yet a part of {design}: a design is one file, or a folder of .yaml files.", err=True)
