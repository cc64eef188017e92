"""`relabel_nodes`: gives each node the Kubernetes labels that the design has for it."""

from drydock.actions.node_action import NodeAction
from drydock.drivers.kubernetes.interface import KubernetesDriver
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import SaveNode, Say
from drydock.objects.labels import label_faults
from drydock.objects.machines import Labelling
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.progress import Namespace

MAY_STRIP_LABELS = Namespace("labels").key("may_strip_labels", False, lasting=True)

RELABEL_NODES = NodeAction(
    name="relabel_nodes",
    summary="Set nodes' labels in Kubernetes.",
    subtask="relabel_node",
    recipe=lambda services: Recipe(
        (Step("relabel_node", lambda context: _relabel(context, services.kubernetes), Pool.KUBERNETES, tries=4),)
    ),
)


def _relabel(context: StepContext, kubernetes: KubernetesDriver) -> Outcome:
    node = context.node
    if not node.labels and not context.task.options.force and not MAY_STRIP_LABELS.of(context):
        said = Say('Left as it is: the design gives it no labels. To strip the ones it has, send "force": true.')
        # A plan knows that the node had none before either, so only its rack has changed.
        return Finished(effects=[said, *(_remember_labels(context) if MAY_STRIP_LABELS.is_set(context) else ())])
    if faults := list(label_faults(node.labels)):
        return Failed("; ".join(faults))
    kubernetes.set_labels(node.name, node.labels)
    return Done(effects=_remember_labels(context))


def _remember_labels(context: StepContext) -> list[SaveNode]:
    """So that the next plan does not ask for this relabel again."""
    node, record = context.node, context.record
    if record is None or record.design_digest is None:
        return []
    applied = Labelling(over=record.design_digest, labels=dict(node.labels), rack=node.rack)
    return [] if applied == record.relabelled else [SaveNode(record.model_copy(update={"relabelled": applied}))]
