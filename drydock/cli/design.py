"""Commands that read a design and need no service."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import yaml

from drydock.cli.options import json_option, site_option
from drydock.design.compile.compiler import Design, compile_design
from drydock.design.read.provenance import Provenance
from drydock.design.read.references import ANY_FILE, Resolver, as_reference
from drydock.design.report.explanation import explain
from drydock.design.report.json_schema import json_schema
from drydock.design.report.masking import masked
from drydock.design.report.render import site_view, validation_view
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import KINDS
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Finding, Level, errors_in


def load_design(design: str, site: str | None = None) -> Design:
    return compile_design(Resolver(ANY_FILE).design_files(as_reference(design)), site)


@click.command()
@click.argument("design")
@site_option
@json_option
def validate(design: str, site: str | None, as_json: bool) -> None:
    """Check DESIGN, offline."""
    try:
        findings = load_design(design, site).findings
    except DrydockError as error:
        findings = [Finding("DD000", Level.ERROR, str(error))]
    errors = len(errors_in(findings))
    if as_json:
        click.echo(json.dumps(validation_view(findings), indent=2))
    else:
        _print_findings(findings)
    raise SystemExit(1 if errors else 0)


def _print_findings(findings: Sequence[Finding]) -> None:
    counts = Counter(finding.level for finding in findings)
    # Errors come last, where they are still on the screen.
    for level, colour in ((Level.WARNING, "yellow"), (Level.ERROR, "red")):
        for finding in (finding for finding in findings if finding.level is level):
            place = f"{_nearby(finding.source.file)}:{finding.source.line}: " if finding.source else ""
            click.echo(f"{place}{click.style(level.lower(), fg=colour)} {finding.code}: {finding.message}")
    errors, warnings = (_counted(counts[level], level.lower()) for level in (Level.ERROR, Level.WARNING))
    if counts[Level.ERROR]:
        click.echo(f"The design has {errors} and {warnings}.")
    else:
        click.echo(f"The design is valid, with {warnings}." if counts[Level.WARNING] else "The design is valid.")


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _nearby(file: str) -> str:
    return file.removeprefix(f"{Path.cwd()}/")


@click.command()
@click.argument("design")
@click.option("--node", "names", multiple=True, metavar="NAME", help="Show this node only. May be repeated.")
@click.option("--explain", "with_origins", is_flag=True, help="Show which document each value came from.")
@site_option
@json_option
def render(design: str, names: tuple[str, ...], with_origins: bool, site: str | None, as_json: bool) -> None:
    """Show each node of DESIGN after layering and inheritance, with secrets masked."""
    loaded = load_design(design, site)
    # A design that only breaks rules is worth explaining: that is how one finds where a wrong value came from.
    if loaded.errors and not (with_origins and loaded.is_whole):
        raise loaded.invalid()
    known = loaded.site.nodes
    if unknown := [name for name in names if name not in known]:
        raise DrydockError(f"the design has no node {', '.join(unknown)}{did_you_mean(unknown[0], known)}")
    nodes = [known[name] for name in names or known]
    view = {} if loaded.errors else site_view(loaded.site, nodes, as_reference(design))
    if with_origins:
        provenance = Provenance(loaded.documents)
        view["explain"] = {node.name: explain(provenance, node) for node in nodes}
    view = masked(json.loads(json.dumps(view)), loaded.secrets)
    if as_json:
        click.echo(json.dumps(view, indent=2))
    elif with_origins:
        _print_origins(view["explain"])
    else:
        click.echo(yaml.dump(view, Dumper=yaml.CSafeDumper, sort_keys=False), nl=False)
    if loaded.errors:
        raise loaded.invalid()


def _print_origins(explained: Mapping[str, list[dict[str, Any]]]) -> None:
    for name, entries in explained.items():
        click.echo(f"{name}:")
        for entry in entries:
            origin = f"{entry['document']}, {_nearby(entry['file'])}:{entry['line']}" if entry["file"] else "default"
            click.echo(f"  {entry['field']}: {json.dumps(entry['value'])}".ljust(60) + f"  # {origin}")


@click.command()
@click.argument("kind", required=False, type=click.Choice(list(KINDS)))
@click.option("--json", is_flag=True, expose_value=False, hidden=True)
def schema(kind: str | None) -> None:
    """Print the JSON Schema of KIND's documents, or one for all kinds, for an editor."""
    click.echo(json.dumps(json_schema(kind), indent=2))
