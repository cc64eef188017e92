"""The keys of a task's request: those that every action takes, and the checks on them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, WithJsonSchema

from drydock.bodies import checked
from drydock.drivers.steps import StepContext
from drydock.objects.errors import BadRequestError
from drydock.objects.filters import NodeFilter, excess_in
from drydock.objects.tasks import Rollout, TaskOptions

_MAX_REFERENCE = 4096
_MAX_NAME = 253

# The upper bound only keeps a number within a database column, so the API's description leaves it out.
Count = Annotated[StrictInt, Field(ge=1, le=10**9), WithJsonSchema({"type": "integer", "minimum": 1})]
_CountOrZero = Annotated[StrictInt, Field(ge=0, le=10**9), WithJsonSchema({"type": "integer", "minimum": 0})]


class RolloutOptions(BaseModel):
    """How to take the nodes in stages. A misspelt limit is refused, since it must not mean no limit."""

    model_config = ConfigDict(extra="forbid")

    strategy: str | None = None
    canary: _CountOrZero | None = None
    batch_size: Count | None = None
    max_per_rack: Count | None = None
    max_failures: _CountOrZero | None = None


class Options(BaseModel):
    """The options that every action takes. An action with options of its own declares a subclass."""

    rollout: RolloutOptions | None = None
    all_nodes: StrictBool = Field(False, description="Lets an action that wipes running nodes go without a filter.")
    approve_wipes: tuple[str, ...] = Field((), description="Nodes whose unknown system or data may be overwritten.")
    force: StrictBool = Field(False, description="Relabel a node that has no labels; wipe a cluster member.")
    adopt: StrictBool = Field(False, description="With prepare_nodes: record running machines as deployed.")
    full_erase: StrictBool = Field(False, description="Overwrite whole disks: the same as erase: clear.")
    skip_drain: StrictBool = Field(False, description="Do not drain, await or uncordon nodes in Kubernetes.")

    @classmethod
    def of(cls, context: StepContext) -> Self:
        """Return the action's own options, as the task was posted with them."""
        return cls.model_validate(context.task.options.extra)

    def stored(self) -> TaskOptions:
        return TaskOptions(
            **self.model_dump(include={"approve_wipes", "force", "adopt", "full_erase", "skip_drain"}),
            rollout=Rollout(**self.rollout.model_dump()) if self.rollout else None,
            extra=self.model_dump(mode="json", exclude=set(Options.model_fields)),
        )


def reference_in(body: Mapping[str, Any], key: str) -> str:
    reference = body.get(key)
    if reference is None or reference == "":
        raise BadRequestError(f"Missing input required value: {key}")
    if not isinstance(reference, str) or len(reference) > _MAX_REFERENCE or not reference.isprintable():
        raise BadRequestError(f"{key} must be a URL of at most {_MAX_REFERENCE} characters")
    return reference


def filter_in(body: Mapping[str, Any]) -> NodeFilter | None:
    given = body.get("node_filter")
    node_filter = None if given is None else checked(NodeFilter, given, "node_filter")
    if node_filter and (excess := excess_in(node_filter.filter_set)):
        raise BadRequestError(f"Invalid request: node_filter: {excess}")
    if node_filter and any(not 0 < len(name) <= _MAX_NAME for name in node_filter.named_nodes):
        raise BadRequestError(f"Invalid request: node_filter: a node's name has 1 to {_MAX_NAME} characters")
    return node_filter
