"""Checks the part of POST /tasks that is about a cluster."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictBool, StrictInt

from drydock.bodies import checked
from drydock.objects.cluster_documents import Name
from drydock.objects.clusters import Certificates, ClusterOptions
from drydock.objects.errors import BadRequestError
from drydock.objects.tasks import Action

_ONLY_FOR = {
    "allow_shrink": Action.DEPLOY_CLUSTER,
    "nodes_to_remove": Action.DEPLOY_CLUSTER,
    "rollback": Action.DEPLOY_CLUSTER,
    "max_batch_size": Action.UPGRADE_CLUSTER,
    "certificates": Action.ROTATE_CLUSTER_CERTS,
}
_OF_NODE_ACTIONS = ("node_filter", "all_nodes", "adopt", "full_erase", "force")


class ClusterFields(BaseModel):
    cluster: Name
    dry_run: StrictBool = False
    allow_shrink: StrictBool = False
    nodes_to_remove: tuple[str, ...] = ()
    rollback: StrictBool = False
    max_batch_size: Annotated[StrictInt, Field(ge=1, le=10**9)] = 1
    certificates: Certificates = "leaf"


def cluster_options(action: Action, body: Mapping[str, Any]) -> ClusterOptions | None:
    """A key that the action would ignore is refused: its sender counts on something that will not happen."""
    if not action.acts_on_a_cluster:
        if body.get("dry_run"):
            raise BadRequestError(f"{action} has no dry_run")
        return None
    if body.get("cluster") in (None, ""):
        raise BadRequestError("Missing input required value: cluster")
    given = checked(ClusterFields, {key: value for key, value in body.items() if value is not None})
    unfit = [key for key in given.model_dump(exclude_defaults=True) if _ONLY_FOR.get(key, action) is not action]
    if unfit := unfit + [key for key in _OF_NODE_ACTIONS if body.get(key)]:
        raise BadRequestError(f"{action} takes no {unfit[0]}")
    return ClusterOptions(given.cluster, **given.model_dump(exclude={"cluster"}))
