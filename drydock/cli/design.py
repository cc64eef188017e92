"""Commands that read a design and need no service."""

import json

import click
import yaml

from drydock.design.compiler import Design, compile_design
from drydock.design.references import ANY_FILE, Resolver, as_reference
from drydock.design.views import site_view, validation_view
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Finding, Level, errors_in

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
site_option = click.option("--site", metavar="NAME", help="The site to take from a layered repository.")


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
        for finding in findings:
            if finding.level is not Level.INFO:
                click.echo(f"{finding.level.lower()} {finding.code}: {finding}")
        click.echo(f"The design has {errors} error(s)." if errors else "The design is valid.")
    raise SystemExit(1 if errors else 0)


@click.command()
@click.argument("design")
@click.option("--node", "names", multiple=True, metavar="NAME", help="Show this node only. May be repeated.")
@site_option
@json_option
def render(design: str, names: tuple[str, ...], site: str | None, as_json: bool) -> None:
    """Show each node of DESIGN after inheritance, with secrets masked."""
    loaded = load_design(design, site)
    if loaded.errors:
        raise loaded.invalid()
    nodes = loaded.site.nodes
    if unknown := [name for name in names if name not in nodes]:
        raise DrydockError(f"the design has no node {', '.join(unknown)}")
    view = json.dumps(site_view(loaded.site, [nodes[name] for name in names or nodes], as_reference(design)), indent=2)
    click.echo(view if as_json else yaml.safe_dump(json.loads(view), sort_keys=False))
