"""etcd's membership, and the arithmetic that keeps its quorum."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from drydock.drivers.cluster.kubeadm.configs import node_name_of
from drydock.drivers.cluster.kubeadm.session import Session, fault_of, parsed
from drydock.drivers.cluster.kubeadm.ssh import Reply
from drydock.objects.clusters import Member
from drydock.objects.errors import TransientError

_PKI = "/etc/kubernetes/pki/etcd"
_TIME_LIMIT = "--command-timeout=20s"
_LOGIN = (f"--cacert={_PKI}/ca.crt", f"--cert={_PKI}/healthcheck-client.crt", f"--key={_PKI}/healthcheck-client.key")


@dataclass(frozen=True, slots=True)
class Peer:
    """A member of etcd."""

    id: int
    name: str
    """Empty for one that was added and never started."""
    address: str
    votes: bool
    is_healthy: bool


class Etcd:
    """The cluster's etcd, reached through etcdctl on a control plane."""

    def __init__(self, etcdctl: Callable[[Sequence[str]], Reply]) -> None:
        self._etcdctl = etcdctl

    def peers(self) -> list[Peer]:
        listed = self._etcdctl(["member", "list", "--write-out=json"])
        if listed.status:
            raise fault_of(listed)
        # This command fails if any peer is unhealthy, but still reports on all of them.
        checked = self._etcdctl(["endpoint", "health", "--cluster", "--write-out=json"])
        if not checked.output.strip():
            raise fault_of(checked)
        healthy = {entry["endpoint"] for entry in parsed(checked.output) if entry["health"]}
        return [
            Peer(
                entry["ID"],
                entry.get("name", ""),
                urlsplit(entry["peerURLs"][0]).hostname or "",
                not entry.get("isLearner"),
                not healthy.isdisjoint(entry.get("clientURLs", ())),
            )
            for entry in parsed(listed.output)["members"]
        ]

    def removals(self, name: str, address: str, expendable: Collection[str]) -> list[Peer]:
        """Return one node's peer, after the dead ones at `expendable` addresses. Raise if that costs the quorum."""
        peers = self.peers()
        own = [peer for peer in peers if peer.address == address or peer.name == name]
        going = [peer for peer in peers if peer.address in expendable and not peer.is_healthy and peer not in own] + own
        voters = [peer for peer in peers if peer.votes and peer not in going]
        if sum(peer.is_healthy for peer in voters) <= len(voters) // 2:
            raise TransientError(f"etcd would be left without a quorum: {_unwell(voters)}")
        return going

    def remove(self, peers: Sequence[Peer]) -> None:
        for peer in peers:
            if (reply := self._etcdctl(["member", "remove", f"{peer.id:x}"])).status:
                raise fault_of(reply)

    def check_restart(self, address: str) -> None:
        """With fewer than three voters no restart can keep the quorum, so then all must be healthy first."""
        voters = [peer for peer in self.peers() if peer.votes]
        others = [peer for peer in voters if peer.address != address]
        needed = min(len(voters) // 2 + 1, len(others))
        if sum(peer.is_healthy for peer in others) < needed:
            raise TransientError(f"etcd would lose its quorum through a restart: {_unwell(others)}")

    def check_member(self, address: str) -> None:
        if not any(peer.address == address and peer.votes and peer.is_healthy for peer in self.peers()):
            raise TransientError("its etcd is not a healthy, voting member")


def etcdctl_on(member: Member) -> list[str]:
    """Return kubectl's arguments, up to etcdctl's command."""
    return ["exec", "--namespace=kube-system", f"etcd-{node_name_of(member)}", "--", "etcdctl", *_LOGIN]


def etcd_of(session: Session, via: Sequence[Member] = ()) -> Etcd:
    return Etcd(lambda command: session.ask(lambda member: [*etcdctl_on(member), _TIME_LIMIT, *command], via=via))


def _unwell(peers: Sequence[Peer]) -> str:
    addresses = [peer.address for peer in peers if not peer.is_healthy]
    return f"{', '.join(addresses)} is not healthy" if addresses else "no member would be left"
