"""Turns a node's boot actions into files, units and packages."""

import base64
import binascii
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from drydock.design.templates import ActionVariables, node_variables, render_template
from drydock.design.yaml_reader import read_documents
from drydock.objects.boot_actions import Asset, PipelineStep, RenderedAssets, RenderedFile
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.site import Node, Site


def render_assets(
    site: Site, node: Node, actions: Mapping[str, ActionVariables], fetch: Callable[[str], bytes]
) -> RenderedAssets:
    """Render the boot actions named in `actions`, reading each asset that has a `location` with `fetch`."""
    rendered: dict[str, list[RenderedFile]] = {"file": [], "unit": []}
    packages: dict[str, str | None] = {}
    for name, action in actions.items():
        variables = template_variables(site, node, action)
        for asset in site.boot_actions[name].assets:
            try:
                if asset.type == "pkg_list":
                    packages |= _packages(asset, variables, fetch)
                else:
                    rendered[asset.type].append(_file(asset, variables, fetch))
            except DrydockError as error:
                fault = TransientError if isinstance(error, TransientError) else DrydockError
                raise fault(f"boot action {name}, asset {asset.path or asset.type}: {error}") from error
    return RenderedAssets(tuple(rendered["file"]), tuple(rendered["unit"]), packages)


def template_variables(site: Site, node: Node, action: ActionVariables) -> dict[str, object]:
    return {"node": node_variables(site, node), "action": asdict(action)}


def location_of(asset: Asset, variables: Mapping[str, object]) -> str:
    return run_pipeline(asset.location or "", asset.location_pipeline, variables).decode().strip()


def run_pipeline(content: str | bytes, steps: Sequence[PipelineStep], variables: Mapping[str, object]) -> bytes:
    """Apply `steps` in order. Text and bytes convert as UTF-8 wherever a step needs the other."""
    data = content.encode() if isinstance(content, str) else content
    for step in steps:
        try:
            if step == "base64_decode":
                data = base64.b64decode(b"".join(data.split()), validate=True)
            elif step == "base64_encode":
                data = base64.b64encode(data)
            elif step == "template":
                data = render_template(data.decode(), variables).encode()
            else:
                data.decode()
        except binascii.Error as error:
            raise DrydockError(f"{step} was given content that is not base64") from error
        except UnicodeError as error:
            raise DrydockError(f"{step} was given content that is not UTF-8") from error
    return data


def _file(asset: Asset, variables: Mapping[str, object], fetch: Callable[[str], bytes]) -> RenderedFile:
    if not asset.path or not asset.path.startswith("/"):
        raise DrydockError("it needs an absolute path")
    if isinstance(asset.data, dict):
        raise DrydockError("its data must be text")
    content = fetch(location_of(asset, variables)) if asset.location else asset.data or ""
    return RenderedFile(asset.path, int(asset.permissions, 8), run_pipeline(content, asset.data_pipeline, variables))


def _packages(asset: Asset, variables: Mapping[str, object], fetch: Callable[[str], bytes]) -> dict[str, str | None]:
    listed: object = asset.data
    if asset.location:
        listed = next((document.value for document in read_documents(fetch(location_of(asset, variables)))), None)
    if not isinstance(listed, dict) or not all(isinstance(version, str | None) for version in listed.values()):
        raise DrydockError("a package list maps each package to a version or to null")
    return listed
