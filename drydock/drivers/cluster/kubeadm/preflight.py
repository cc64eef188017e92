"""Steps that decide whether a node is fit to be worked on, and change nothing on it."""

import re
from ipaddress import ip_address

from drydock.drivers.cluster.kubeadm.families import family_of, packages_of
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.objects.cluster_documents import Version
from drydock.objects.clusters import MemberState, SaveMembers
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Namespace
from drydock.objects.wording import listed

_KEYS = Namespace("kubeadm")
SYSTEM = _KEYS.key("family", "")
"""The ID in /etc/os-release. In a task's progress once its node is reached, so that a job may be running there."""
UPGRADES_TO = _KEYS.key("upgrades_to", "")
"""In the progress of the check that comes before an upgrade."""
# The oldest containerd for each release of Kubernetes, the newest release first. From 1.38 the kubelet asks the runtime
# for its cgroup driver, which containerd 1 cannot say. Before that it needs version 1 of the CRI.
_OLDEST_RUNTIMES = ((Version(1, 38, 0), (2, 0)), (Version(1, 26, 0), (1, 6)))


def probe(session: Session) -> dict[str, str]:
    facts = dict(line.partition("=")[::2] for line in session.run("probe").splitlines())
    return {key: facts.get(key, "") for key in ("os", "addresses", "kubernetes", "runtime", "etcd")}


def preflight(session: Session) -> Outcome:
    facts, member = probe(session), session.member
    family_of(facts["os"])
    if str(ip_address(member.address)) not in facts["addresses"].split():
        return Failed(f"no interface that is up has its address on {session.cluster.spec.network}, {member.address}")
    if facts["kubernetes"] == "foreign":
        return Failed("it runs a Kubernetes that is not this cluster's: run `kubeadm reset` there, or install it anew")
    if facts["kubernetes"] != "ours" and member.state is MemberState.ACTIVE:
        return Failed("the cluster's Kubernetes is no longer on it: replace it through nodes_to_remove")
    if target := UPGRADES_TO.of(session.context):
        refuse_old_runtime(facts["runtime"], Version.parse(target), "Upgrade containerd on it first")
    seen = SaveMembers(session.cluster.name, (member.model_copy(update={"os": facts["os"]}),))
    return Done(progress=SYSTEM.to(facts["os"]), effects=[seen] if member.os != facts["os"] else [])


def check_runtime_to_come(session: Session) -> Outcome:
    """Judge the containerd that a newcomer would get. If that is not known yet, `check_runtime` does it later."""
    system, release = SYSTEM.of(session.context), _release(session)
    package, _, version = packages_of(system, session.cluster.template, release)["runtime"].partition("=")
    if package and not version:
        version = session.run(f"{family_of(system).installer}_offer", PACKAGE=package)
    found = version if _numbers_in(version) else probe(session)["runtime"]
    if not package and not found:
        return Failed("it has no containerd, and the template's packages say that the image brings it")
    refuse_old_runtime(found, release, "Name a newer one in the template's packages, or use a newer image")
    return Done()


def check_runtime(session: Session) -> Outcome:
    refuse_old_runtime(probe(session)["runtime"], _release(session), "Name a newer one in the template's packages")
    return Done()


def refuse_old_runtime(version: str, release: Version, remedy: str) -> None:
    oldest = next(runtime for since, runtime in _OLDEST_RUNTIMES if release >= since)
    if (numbers := _numbers_in(version)) and numbers < oldest:
        needed = ".".join(map(str, oldest))
        raise DrydockError(f"Kubernetes {release} needs containerd {needed} or later, not {version.strip()}. {remedy}")


def check_families(session: Session) -> Outcome:
    """Every member has had its preflight by now. One template's flags and addons cannot be right for two families."""
    cluster = session.cluster
    nodes_of: dict[str, list[str]] = {}
    for member in cluster.members.values():
        if member.os and member.node not in cluster.departing:
            nodes_of.setdefault(family_of(member.os).name, []).append(member.node)
    if len(nodes_of) > 1:
        mixture = "; ".join(f"{family} on {listed(nodes, 5)}" for family, nodes in nodes_of.items())
        return Failed(f"the members must be of one family of operating systems, and there is {mixture}")
    return Done()


def _release(session: Session) -> Version:
    return Version.parse(session.cluster.template.version or "")


def _numbers_in(version: str) -> tuple[int, ...]:
    """Return the major and minor number of a version such as v2.0.4 or 1:1.6.20~ds1-1, or nothing."""
    found = re.match(r"v?(?:[0-9]+:)?([0-9]{1,4})\.([0-9]{1,4})", version.strip())
    return tuple(map(int, found.groups())) if found else ()
