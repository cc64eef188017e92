"""Steps that keep the cluster's virtual IP on a control plane whose API server is well, with keepalived.

The control planes tell each other of their state by unicast. That passes a member's firewall, which trusts the
subnet, and cannot disturb routers that use VRRP there. In return, each must be told when another joins or leaves.
"""

from ipaddress import ip_address, ip_network

from drydock.drivers.cluster.kubeadm.configs import holds_virtual_ip, is_control_plane
from drydock.drivers.cluster.kubeadm.joining import FOUNDS
from drydock.drivers.cluster.kubeadm.leaving import WITH_THE_CLUSTER
from drydock.drivers.cluster.kubeadm.preflight import SYSTEM
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.drivers.cluster.kubeadm.ssh import UnknownHostError, UnreachableError
from drydock.objects.clusters import MemberState
from drydock.objects.effects import Effect, Say
from drydock.objects.outcomes import Done, Failed, Outcome


def join_holders(session: Session) -> Outcome:
    """The others hear of the newcomer first. If it heard nothing from them, it would take the address as well."""
    if not _competes(session):
        return Done()
    if FOUNDS.of(session.context) and (holder := session.run("find_holder").strip()):
        return Failed(f"the virtual_ip {session.cluster.spec.virtual_ip} is in use already, by {holder}")
    warnings = _tell_others(session)
    _configure(session)
    return Done(effects=warnings)


def refresh(session: Session) -> Outcome:
    if _competes(session):
        _configure(session)
    return Done()


def leave_holders(session: Session) -> Outcome:
    """This comes before the node leaves etcd, so that the address moves while its API server still answers."""
    if _competes(session) and SYSTEM.is_set(session.context):
        session.run("release_address")
    stays_up = _competes(session) and not WITH_THE_CLUSTER.of(session.context)
    return Done(effects=_tell_others(session) if stays_up else [])


def check(session: Session) -> Outcome:
    if _competes(session):
        session.run("address_status")
    return Done()


def _competes(session: Session) -> bool:
    return holds_virtual_ip(session.cluster, session.member)


def _tell_others(session: Session) -> list[Effect]:
    """A control plane that is to leave may be dead, and is not waited for. Nor is any, by a node that is leaving."""
    warnings: list[Effect] = []
    for other in session.control_planes:
        try:
            _configure(session.on(other))
        except (UnreachableError, UnknownHostError) as error:
            if other.node in session.cluster.departing:
                continue
            if session.member.state is not MemberState.LEAVING:
                raise
            warnings.append(Say(f"Warning: keepalived on {other.node} is told at the next deploy: {error}."))
    return warnings


def _configure(session: Session) -> None:
    cluster, own = session.cluster, session.member
    address = ip_address(cluster.spec.virtual_ip or "")
    peers = [
        one.address
        for one in cluster.members.values()
        if is_control_plane(one) and one.node != own.node and one.state is not MemberState.LEAVING
    ]
    session.run(
        "hold_address",
        ADDRESS=own.address,
        PEERS="\n".join(f"        {peer}" for peer in peers),
        # In these forms Linux does not choose it as a source. The node's own connections to it then survive a move.
        PREFIX=str(ip_network(cluster.subnet, strict=False).prefixlen if address.version == 4 else 128),
        ROUTER_ID=str(int(address) % 255 + 1),
    )
