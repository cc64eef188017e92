"""A boot action's assets have a path and content, and its templates render for its nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from drydock.design.clusters.variables import as_trial_member
from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, node_id
from drydock.design.limits import MAX_EXTRA_TRIALS
from drydock.design.paths import quoted
from drydock.design.read.references import SCHEMES
from drydock.design.suggestions import did_you_mean
from drydock.design.templates import sandbox
from drydock.design.templates.assets import run_pipeline, template_variables
from drydock.design.templates.rendering import ActionVariables
from drydock.objects.boot_actions import Asset, PipelineStep
from drydock.objects.documents import DocumentId
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.findings import Level
from drydock.objects.site import Node

_TRIAL = ActionVariables("0" * 26, "0" * 64, "http://drydock.invalid/api/v1.0/bootactions/", "file:///design.yaml")


def check(scope: Scope) -> Iterator[Fault]:
    kinds, trials_left = kinds_of(scope.site.nodes.values()), MAX_EXTRA_TRIALS
    for name, action in scope.site.boot_actions.items():
        identity, nodes = DocumentId("BootAction", name), scope.targets[name]
        alike = grouped(nodes, kinds)
        if action.node_filter and action.node_filter.may_select_more_than_meant:
            detail = "node_labels selects a node that has any one of its pairs, also in an intersection"
            yield Fault(identity, ("node_filter",), detail, Level.WARNING)
        for position, asset in enumerate(action.assets):
            for key, detail in _shape_faults(asset):
                yield Fault(identity, ("assets", position, key), detail, error_if(nodes))
            for key, content, steps in _pipelines(asset):
                at = Fault(identity, ("assets", position, key), "", error_if(nodes))
                groups = alike[: 1 + trials_left] if "template" in steps else []
                trials_left -= len(groups[1:])
                if groups and len(groups) < len(alike):
                    detail = (
                        f"the template was tried for only some of its nodes: the limit is {MAX_EXTRA_TRIALS:,} trials"
                    )
                    yield replace(at, detail=detail, level=Level.WARNING)
                try:
                    yield from _trial(scope, at, content, steps, groups)
                except sandbox.LimitError as error:
                    # Stop here, since each further template could run into the limit too.
                    yield Fault(identity, ("assets", position, key), f"{error}; later assets were not checked")
                    return


def _shape_faults(asset: Asset) -> Iterator[tuple[str, str]]:
    if asset.type != "pkg_list":
        if not (asset.path or "").startswith("/") or (asset.path or "").endswith("/"):
            yield "path", f"a {asset.type} asset needs the absolute path of a file"
        if isinstance(asset.data, dict):
            yield "data", f"the data of a {asset.type} asset must be text"
    scheme = (asset.location or "").strip().partition(":")[0].lower()
    if asset.location and scheme not in SCHEMES and not (asset.location_pipeline and "{" in scheme):
        yield "location", f"a location starts with one of {', '.join(f'{known}://' for known in SCHEMES)}"


def _pipelines(asset: Asset) -> Iterator[tuple[str, str, Sequence[PipelineStep]]]:
    if asset.location:
        yield "location", asset.location, asset.location_pipeline
    elif isinstance(asset.data, str) and asset.type != "pkg_list":
        yield "data", asset.data, asset.data_pipeline


def _trial(
    scope: Scope, at: Fault, content: str, steps: Sequence[PipelineStep], groups: list[list[Node]]
) -> Iterator[Fault]:
    """Run the pipeline as a deployment would, once for each group of nodes that define the same names."""
    for group in groups or [[]]:
        undefined: list[str] = []
        try:
            if group:
                run_pipeline(content, steps, _variables(scope, group[0]), undefined.append)
            else:
                _without_a_node(content, steps)
        except (sandbox.LimitError, TransientError):
            raise
        except DrydockError as error:
            yield replace(at, detail=str(error), others=_heirs(group))
        for name in undefined:
            detail = f"the template uses {quoted(name)}, which is undefined and renders as nothing"
            yield Fault(at.document, at.field, detail + _hint(scope, group[0], name), Level.WARNING, _heirs(group))


def _heirs(group: list[Node]) -> tuple[DocumentId, ...]:
    return tuple(node_id(node.name) for node in group)


def _variables(scope: Scope, node: Node) -> dict[str, object]:
    return template_variables(scope.site, as_trial_member(scope.site, node), _TRIAL)


def _without_a_node(content: str, steps: Sequence[PipelineStep]) -> None:
    if "template" not in steps:
        run_pipeline(content, steps, {})
    else:
        text = run_pipeline(content, steps[: steps.index("template")], {})
        sandbox.run("check_syntax", text=text.decode(errors="replace"))


def kinds_of(nodes: Iterable[Node]) -> dict[str, int]:
    """Give the nodes that define the same names the same number."""
    numbers: dict[object, int] = {}
    kinds = {}
    for node in nodes:
        static = tuple(entry.network for entry in node.addressing if entry.is_static)
        interfaces = tuple((name, interface.sriov is None) for name, interface in node.interfaces.items())
        key = static, node.primary_network, interfaces, tuple(node.labels), node.tags
        kinds[node.name] = numbers.setdefault(key, len(numbers))
    return kinds


def grouped(nodes: list[Node], kinds: Mapping[str, int]) -> list[list[Node]]:
    groups = defaultdict(list)
    for node in nodes:
        groups[kinds[node.name]].append(node)
    return list(groups.values())


def _hint(scope: Scope, node: Node, name: str) -> str:
    return did_you_mean(name, (key for key in keys_in(_variables(scope, node)) if key != name))


def keys_in(variables: Mapping[str, object]) -> Iterator[str]:
    for key, value in variables.items():
        yield key
        if isinstance(value, dict):
            yield from keys_in(value)


RULE = Rule("DD5006", "Boot Action Assets", "Give each asset an absolute path and content that renders.", check)
