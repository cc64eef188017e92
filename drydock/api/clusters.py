"""/clusters."""

import logging
import time
from collections.abc import Mapping
from typing import Any

import falcon

from drydock.actions.clusters.installs import driver_for
from drydock.api import params
from drydock.api.access import caller_of, needs
from drydock.api.limits import Limited
from drydock.api.views import timestamp
from drydock.drivers.cluster.interface import ClusterDriver
from drydock.objects.cluster_documents import ClusterTemplate
from drydock.objects.clusters import ClusterRecord, ClusterReport, Member, MemberState, Snapshot
from drydock.objects.errors import BadRequestError, ConflictError, NotFoundError
from drydock.store.records.clusters import Clusters
from drydock.store.records.snapshots import Snapshots

LOG = logging.getLogger(__name__)
_USUAL_MINUTES, _MOST_MINUTES = 60, 24 * 60


class _Resource:
    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters


class AllClusters(_Resource):
    @needs("read_cluster", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.media = [_view(report) for report in self._clusters.reports()]


class OneCluster(_Resource):
    @needs("read_cluster", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        if not (found := self._clusters.reports(name)):
            raise NotFoundError(f"Cluster {name} does not exist")
        response.media = _view(found[0])


class ClusterSnapshots(_Resource):
    def __init__(self, clusters: Clusters, snapshots: Snapshots) -> None:
        super().__init__(clusters)
        self._snapshots = snapshots

    @needs("read_cluster", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        now = time.time()
        response.media = [_snapshot_view(one, now) for one in self._snapshots.of(self._clusters.get(name).name)]


class Kubeconfig(_Resource):
    def __init__(self, clusters: Clusters, drivers: Mapping[str, ClusterDriver]) -> None:
        super().__init__(clusters)
        self._drivers = drivers

    @needs("issue_kubeconfig", Limited.NOTHING)
    def on_post(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        minutes = params.number(request, "minutes", least=1) or _USUAL_MINUTES
        if minutes > _MOST_MINUTES:
            raise BadRequestError(
                f"The option minutes must be at most {_MOST_MINUTES}: no single kubeconfig can be revoked"
            )
        cluster, user = self._clusters.get(name), caller_of(request).user or "anonymous"
        if not cluster.members_in(MemberState.ACTIVE):
            raise ConflictError(f"Cluster {name} has no active member")
        expires = int(time.time()) + 60 * minutes
        text = driver_for(self._drivers, cluster).kubeconfig(cluster, user, expires)
        LOG.info("A kubeconfig for cluster %s was issued to %s, for %d minutes", name, user, minutes)
        response.cache_control = ["no-store"]
        response.status, response.media = 201, {"kubeconfig": text, "expires": timestamp(expires)}


def _view(report: ClusterReport) -> dict[str, Any]:
    record = report.record
    return {
        "name": report.name,
        "status": report.status,
        "status_reason": report.reason,
        "health": record.health if record else "UNKNOWN",
        "verification": record and _verification_view(record),
        "task_id": report.task_id,
        "updated": record and timestamp(record.updated),
        "engine": record and record.template.engine,
        "endpoint": record and record.endpoint,
        "members": [_member_view(member) for member in record.members.values()] if record else [],
        "spec": record and record.spec.model_dump(mode="json", exclude_none=True),
        "template": record and _template_view(record.template),
    }


def _snapshot_view(snapshot: Snapshot, now: float) -> dict[str, Any]:
    times = {"taken": timestamp(snapshot.taken), "age_minutes": snapshot.age_minutes(now)}
    return {"id": snapshot.id, **times, "node": snapshot.node, "version": snapshot.version, "size": snapshot.size}


def _verification_view(record: ClusterRecord) -> dict[str, Any] | None:
    found = record.verification if record.health != "UNKNOWN" else None
    return {"task_id": found.task_id, "at": timestamp(found.at), "faults": found.faults} if found else None


def _member_view(member: Member) -> dict[str, Any]:
    return member.model_dump(mode="json") | {"certificates_expire": timestamp(member.certificates_expire)}


def _template_view(template: ClusterTemplate) -> dict[str, Any]:
    """Manifests, flags and the URLs of repositories may hold secrets, so they are left out."""
    if template.engine == "generic":
        return {"engine": template.engine}
    shown = template.model_dump(include={"engine", "pod_cidr", "service_cidr", "image_repository"})
    return shown | {"version": str(template.release), "addons": [addon.name for addon in template.addons]}
