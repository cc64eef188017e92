"""/bootactions: a deploying node fetches its files and reports, with a key of its own."""

import io
import tarfile
from collections.abc import Callable, Sequence
from typing import Literal

import falcon
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from drydock.actions.clusters.installs import MemberInstalls
from drydock.api.access import OPEN, needs
from drydock.bodies import read_model
from drydock.design.cache import DesignCache
from drydock.design.templates.assets import render_assets
from drydock.design.templates.rendering import ActionVariables
from drydock.objects.boot_actions import RenderedFile, SignalStatus
from drydock.objects.errors import BadRequestError, ConflictError, TransientError
from drydock.store.records.signals import ExpectedSignals, Signals

_MAX_REPORT_BYTES = 2**20


class _Detail(BaseModel):
    message: str
    error: StrictBool = False


class _Report(BaseModel):
    model_config = ConfigDict(extra="forbid")

    status: Literal["Success", "Failure", "success", "failure"] | None = None
    details: tuple[_Detail, ...] = Field(default=(), max_length=100)


class Archive:
    def __init__(
        self,
        kind: Literal["file", "unit"],
        signals: Signals,
        designs: DesignCache,
        installs: MemberInstalls,
        fetch: Callable[[str], bytes],
        report_url: str,
    ) -> None:
        self._kind = kind
        self._signals = signals
        self._designs = designs
        self._installs = installs
        self._fetch = fetch
        self._report_url = report_url

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        expected = self._signals.of_node(name)
        if expected is None:
            raise falcon.HTTPNotFound(description=f"Error locating boot action for {name}")
        key, task = _checked_key(request, expected), expected.task
        # The files may hold secrets that are made on request, such as a token to join a cluster.
        if task.status.is_final or task.run.failure:
            raise falcon.HTTPForbidden(title="Unauthorized", description="The key's deployment has ended")
        site = self._installs.site_for(task, self._designs.site(task.design_digest or ""))
        variables = {
            signal.name: ActionVariables(signal.action_id, key, self._report_url, task.design_ref)
            for signal in expected.signals
        }
        try:
            assets = render_assets(site, site.nodes[name], variables, self._fetch)
        except TransientError as error:
            raise falcon.HTTPServiceUnavailable(description=str(error)) from error
        response.content_type = "application/gzip"
        response.downloadable_as = f"{name}-{self._kind}.tar.gz"
        response.data = _tarball(assets.files if self._kind == "file" else assets.units)


class Report:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals

    @needs(OPEN)
    def on_post(self, request: falcon.Request, response: falcon.Response, action_id: str) -> None:
        expected = self._signals.of_action(action_id)
        if expected is None:
            raise falcon.HTTPNotFound()
        _checked_key(request, expected)
        try:
            report = read_model(request, _Report, _MAX_REPORT_BYTES)
        except BadRequestError as error:
            raise falcon.HTTPBadRequest(description="Error processing body.") from error
        status = SignalStatus((report.status or "incomplete").lower())
        try:
            self._signals.report(action_id, status, [(detail.message, detail.error) for detail in report.details])
        except ConflictError as error:
            raise falcon.HTTPConflict(description=str(error)) from error
        response.media = {
            "node_name": expected.task.node_name,
            "action_id": action_id,
            "action_name": expected.signals[0].name,
            "task_id": expected.task.id,
            "action_status": status,
        }


def _checked_key(request: falcon.Request, expected: ExpectedSignals) -> str:
    key = (request.get_header("X-Bootaction-Key") or "").lower()
    if not key:
        raise falcon.HTTPUnauthorized(title="Unauthorized", description="No X-Bootaction-Key")
    if not expected.is_opened_by(key):
        raise falcon.HTTPForbidden(title="Unauthorized", description="Invalid X-Bootaction-Key")
    return key


def _tarball(files: Sequence[RenderedFile]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", format=tarfile.GNU_FORMAT) as archive:
        for file in files:
            member = tarfile.TarInfo(file.path)
            member.size, member.mode = len(file.content), file.mode
            archive.addfile(member, io.BytesIO(file.content))
    return buffer.getvalue()
