"""What one call of a step can do: run scripts on its node, and talk to Kubernetes through a control plane."""

import json
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from drydock.drivers.cluster.interface import ClusterServices
from drydock.drivers.cluster.kubeadm.configs import CRI_SOCKET, is_control_plane, node_name_of
from drydock.drivers.cluster.kubeadm.pki import Secrets
from drydock.drivers.cluster.kubeadm.scripting import JOBS, STATE, script
from drydock.drivers.cluster.kubeadm.ssh import Host, Reply, SshPool, UnknownHostError, UnreachableError
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.cluster_documents import API_PORT, Endpoint
from drydock.objects.clusters import ClusterRecord, Member, MemberState
from drydock.objects.effects import SaveBuildData
from drydock.objects.errors import DrydockError, NotFoundError, TransientError
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Namespace

CHOSEN_NODE = Namespace("kubeadm").key("chosen_node", "")
"""In the progress of a job that was given no node, once it has found one."""
_JOB_WAIT_SECONDS = "2"
_QUOTED_CHARACTERS = 700
_TOKEN = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b")
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s@]+(?=@)")
_NO_API = re.compile(
    r"refused|Unable to connect|unable to handle|etcdserver:|i/o timeout|Client\.Timeout|EOF|connection reset|no route"
)
_REFUSED = re.compile(r"is invalid|error parsing|error validating|BadRequest|no objects passed|failed to create typed")


class Session:
    """One call of a step, with access to its node over SSH and to the cluster through kubectl."""

    def __init__(self, context: StepContext, services: ClusterServices, ssh: SshPool, node: str | None = None) -> None:
        self.context = context
        self.services = services
        self._ssh = ssh
        self._node = node or context.task.node_name or CHOSEN_NODE.of(context)

    def on(self, member: Member) -> "Session":
        """Return a session whose node is another member."""
        return Session(self.context, self.services, self._ssh, member.node)

    @cached_property
    def cluster(self) -> ClusterRecord:
        return self.services.registry.get(self.context.cluster.name)

    @cached_property
    def secrets(self) -> Secrets:
        return self.services.registry.secrets(self.cluster.name)

    @property
    def member(self) -> Member:
        return self.cluster.members[self._node]

    @property
    def control_planes(self) -> list[Member]:
        """The active control planes. Those that are to leave come last, since they may be dead."""
        active = filter(is_control_plane, self.cluster.members_in(MemberState.ACTIVE))
        return sorted(active, key=lambda member: member.node in self.cluster.departing)

    @property
    def pause(self) -> float:
        """Seconds until the next poll: longer than for other steps, since each poll takes CPU from a busy node."""
        return self.context.pause(shortest=3, longest=15)

    def run(self, name: str, **variables: str) -> str:
        """Run a short script on the task's node, and return its output."""
        reply = self._run(self.member, [name], variables)
        if reply.status:
            raise TransientError(_quoted(reply.errors or reply.output))
        return reply.output

    def run_job(self, names: Sequence[str], what: str, **variables: str) -> Outcome:
        """Run scripts detached on the task's node, once for this step however often that is called."""
        step = self.context.task.run.step
        job = {"JOB": f"{self.context.task.id}.{step}", "JOBS": JOBS, "WAIT": _JOB_WAIT_SECONDS}
        body = script(names, self._variables_for(self.member) | variables)
        state, _, log = self.run("detach", BODY=body, **job).partition("\n")
        if state == "running":
            return Wait(self.pause, f"{what} ({last})" if (last := _quoted(log.rstrip().rpartition("\n")[2])) else what)
        # Build data belongs to a task's node.
        kept = [SaveBuildData(f"kubeadm:{step}", "text/plain", _masked(log))] if self.context.task.node_name else []
        if state == "0":
            return Done(effects=kept)
        how = "the job was interrupted, perhaps by a reboot" if state == "interrupted" else f"exit status {state}"
        return Failed(f"{how}: {_quoted(log)}", effects=kept)

    def stop_jobs(self) -> None:
        self.run("stop", JOBS=JOBS, TASK=self.context.task.id)

    def ask(self, arguments: Callable[[Member], Sequence[str]], text: str = "", via: Sequence[Member] = ()) -> Reply:
        """Run kubectl on the first control plane whose API server answers."""
        faults = []
        for member in via or self.control_planes:
            try:
                reply = self._run(member, ["kubectl"], {"ARGUMENTS": shlex.join(arguments(member)), "INPUT": text})
            except (UnreachableError, UnknownHostError) as error:
                faults.append(f"{member.node}: {error}")
                continue
            # Any output proves that the API server answered, even if the errors name other servers that did not.
            if not reply.status or reply.output.strip() or not _NO_API.search(reply.errors):
                return reply
            faults.append(f"{member.node}: {_quoted(reply.errors)}")
        if not faults:
            raise DrydockError("the cluster has no active control plane")
        raise TransientError(f"no API server answers. {'; '.join(faults)}")

    def kubectl(self, *arguments: str, text: str = "") -> str:
        reply = self.ask(lambda member: arguments, text)
        if reply.status:
            raise fault_of(reply)
        return reply.output

    def _run(self, member: Member, names: Sequence[str], variables: dict[str, str]) -> Reply:
        try:
            record = self.services.record_of(member.node)
        except NotFoundError as error:
            raise UnknownHostError("Drydock has no record of the node") from error
        if record.state is not NodeState.DEPLOYED:
            raise UnknownHostError(f"the node is not deployed: its state is {record.state}")
        reply = self._ssh.run(
            Host(member.address, record.host_key), script(names, self._variables_for(member) | variables)
        )
        if (
            reply.status
            and not reply.output
            and re.search(r"^sudo: a|sudoers|sudo: (command )?not found", reply.errors, re.M)
        ):
            raise DrydockError(f"the account on {member.node} needs sudo with no password: {_quoted(reply.errors)}")
        return reply

    def _variables_for(self, member: Member) -> dict[str, str]:
        own = {"NODE": node_name_of(member), "SERVER": f"https://{Endpoint(member.address, API_PORT)}"}
        if address := self.cluster.spec.virtual_ip:
            own |= {"VIRTUAL_IP": address, "VIRTUAL_URL": f"https://{Endpoint(address, API_PORT)}"}
        return {"STATE": STATE, "CLUSTER": self.cluster.id, "CRI_SOCKET": CRI_SOCKET, **own}


class StepFactory:
    """Makes a step from a function that takes a Session."""

    def __init__(self, services: ClusterServices, ssh: SshPool) -> None:
        self._services = services
        self._ssh = ssh

    def __call__(
        self, name: str, run: Callable[[Session], Outcome], timeout: str | None = None, tries: int | None = None
    ) -> Step:
        """By default a step is retried until its deadline, since an API server may be down for a while."""
        return Step(
            name, lambda context: run(Session(context, self._services, self._ssh)), Pool.CLUSTER, timeout, tries
        )


def parsed(output: str) -> Any:
    try:
        return json.loads(output)
    except ValueError:
        raise TransientError(f"the reply is not JSON: {_quoted(output)}") from None


def fault_of(reply: Reply) -> DrydockError:
    return (DrydockError if _REFUSED.search(reply.errors) else TransientError)(_quoted(reply.errors or reply.output))


def _masked(text: str) -> str:
    return _URL_PASSWORD.sub("***", _TOKEN.sub("***", text))


def _quoted(text: str) -> str:
    """The end of a program's output, as one line."""
    line = " ".join("".join(c if c.isprintable() else " " for c in _masked(text)).split())
    return line if len(line) <= _QUOTED_CHARACTERS else "..." + line[-_QUOTED_CHARACTERS:]
