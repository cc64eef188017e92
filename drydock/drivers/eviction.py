"""One round of a drain, for the actions that take a node down and the engines that upgrade or remove it."""

from drydock.drivers.kubernetes.interface import ClusterNode, Drainer
from drydock.objects.wording import listed


def drain_once(cluster: Drainer, node: ClusterNode, *, for_good: bool = False) -> str | None:
    """Cordon the node and evict its pods. Return what the caller must still wait for, or None once it is drained.

    `for_good` says that it is leaving the cluster. No budget then holds a dead node, or it could never be replaced.
    """
    if node.cordoned_in_boot != node.boot_id:
        cluster.cordon(node)
    pods = cluster.evict_pods(node)
    if node.ready is None:
        # Only the kubelet can confirm that a pod has stopped. To wait for a silent one would bar rebooting a hung node.
        pods = [pod for pod in pods if pod.refusal and not for_good]
    blocked_first = sorted(pods, key=lambda pod: (pod.refusal is None, pod.name))
    named = [f"{pod.name} ({pod.refusal or 'shutting down'})" for pod in blocked_first]
    return f"pods to leave: {listed(named)}" if named else None
