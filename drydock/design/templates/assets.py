"""Turns a node's boot actions into files, units and packages."""

import base64
import binascii
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict

from drydock.design.limits import MAX_ASSET_BYTES
from drydock.design.paths import quoted
from drydock.design.read.yaml_reader import read_documents
from drydock.design.templates.rendering import ActionVariables, node_variables, render_template
from drydock.objects.boot_actions import USER_DATA_SIGNAL, Asset, PipelineStep, RenderedAssets, RenderedFile
from drydock.objects.errors import DrydockError, reworded
from drydock.objects.site import Node, Site

_PACKAGE_NAME = re.compile(r"[A-Za-z0-9][\w.+:=/~-]*", re.ASCII)
_PACKAGE_VERSION = re.compile(r"([0-9]+:)?[A-Za-z0-9][\w.+~*-]*(?<!-)", re.ASCII)

_log = logging.getLogger(__name__)


def render_assets(
    site: Site, node: Node, actions: Mapping[str, ActionVariables], fetch: Callable[[str], bytes]
) -> RenderedAssets:
    """Render the boot actions named in `actions`, reading each asset that has a `location` with `fetch`."""
    rendered: dict[str, list[RenderedFile]] = {"file": [], "unit": []}
    packages: dict[str, str | None] = {}
    for name, action in actions.items():
        if name == USER_DATA_SIGNAL:
            continue
        variables = template_variables(site, node, action)
        for asset in site.boot_actions[name].assets:
            try:
                if asset.type == "pkg_list":
                    packages |= _packages(asset, variables, fetch)
                else:
                    rendered[asset.type].append(_file(asset, variables, fetch))
            except DrydockError as error:
                raise reworded(error, f"boot action {name}, asset {asset.path or asset.type}: {error}") from error
    return RenderedAssets(tuple(rendered["file"]), tuple(rendered["unit"]), packages)


def template_variables(site: Site, node: Node, action: ActionVariables) -> dict[str, object]:
    membership = {"cluster": node.cluster} if node.cluster else {}
    return {"node": node_variables(site, node), "action": asdict(action), **membership}


def location_of(asset: Asset, variables: Mapping[str, object]) -> str:
    return run_pipeline(asset.location or "", asset.location_pipeline, variables).decode().strip()


def _log_undefined(name: str) -> None:
    _log.warning("a template uses %r, which is undefined and renders as nothing", name)


def run_pipeline(
    content: str | bytes,
    steps: Sequence[PipelineStep],
    variables: Mapping[str, object],
    on_undefined: Callable[[str], object] = _log_undefined,
) -> bytes:
    """Apply `steps` in order. Text and bytes convert as UTF-8 wherever a step needs the other."""
    data = _within_limit(content.encode() if isinstance(content, str) else content)
    for step in steps:
        try:
            if step == "base64_decode":
                data = base64.b64decode(b"".join(data.split()), validate=True)
            elif step == "base64_encode":
                data = base64.b64encode(data)
            elif step == "template":
                output, undefined = render_template(data.decode(), variables)
                data = output.encode()
                for name in undefined:
                    on_undefined(name)
            else:
                data.decode()
        except binascii.Error as error:
            raise DrydockError(f"{step} was given content that is not base64") from error
        except UnicodeError as error:
            raise DrydockError(f"{step} was given content that is not UTF-8") from error
        _within_limit(data)
    return data


def _within_limit(content: bytes) -> bytes:
    if len(content) > MAX_ASSET_BYTES:
        raise DrydockError(f"it is larger than the limit of {MAX_ASSET_BYTES // 2**20} MiB for an asset")
    return content


def _file(asset: Asset, variables: Mapping[str, object], fetch: Callable[[str], bytes]) -> RenderedFile:
    if not asset.path or not asset.path.startswith("/"):
        raise DrydockError("it needs an absolute path")
    if isinstance(asset.data, dict):
        raise DrydockError("its data must be text")
    content = fetch(location_of(asset, variables)) if asset.location else asset.data or ""
    return RenderedFile(asset.path, int(asset.permissions, 8), run_pipeline(content, asset.data_pipeline, variables))


def package_fault(name: str, version: str | None) -> str | None:
    """Say why a package manager could not take this entry of a package list, if it could not."""
    if not _PACKAGE_NAME.fullmatch(name):
        return f"{quoted(name)} is not a package name"
    if version and not _PACKAGE_VERSION.fullmatch(version):
        return f"{quoted(version)} is not a version of the form [epoch:]upstream[-revision]"
    return None


def _packages(asset: Asset, variables: Mapping[str, object], fetch: Callable[[str], bytes]) -> dict[str, str | None]:
    listed: object = asset.data
    if asset.location:
        listed = next((document.value for document in read_documents(fetch(location_of(asset, variables)))), None)
    if not isinstance(listed, dict) or not all(isinstance(version, str | None) for version in listed.values()):
        raise DrydockError("a package list maps each package to a version or to null")
    for name, version in listed.items():
        if fault := package_fault(name, version):
            raise DrydockError(fault)
    return listed
