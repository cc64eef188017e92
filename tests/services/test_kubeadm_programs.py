"""What the kubeadm engine writes and reads, against the real kubeadm and etcd."""

import base64
import subprocess
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509

from drydock.drivers.cluster.kubeadm import configs, pki
from drydock.drivers.cluster.kubeadm.checks import first_expiry
from drydock.drivers.cluster.kubeadm.etcd import Etcd
from drydock.drivers.cluster.kubeadm.ssh import Reply
from drydock.objects.clusters import ClusterRecord, Member
from drydock.objects.errors import TransientError
from tests.support.programs import free_port, program, running
from tests.support.site import eventually

SECRETS = pki.new_secrets()
WORKER = Member(node="n2", group="g", rack=None, address="192.0.2.12", roles=("worker",), taints=("a=b:NoExecute",))
CONTROL_PLANE = Member(node="n1", group="g", rack=None, address="192.0.2.11", roles=("control-plane",))


def kubeadm(*arguments):
    """It runs with no network, since it likes to look things up."""
    command = [program("unshare"), "--map-root-user", "--net", program("kubeadm"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def cluster():
    flags = {name: {"v": "2"} for name in ("api_server", "controller_manager", "scheduler", "kubelet")}
    template = {"engine": "kubeadm", "version": kubeadm("version", "--output=short").strip(), "extra_args": flags}
    template["ignore_preflight_errors"] = ["NumCPU", "CreateJob"]
    spec = {"template": "t", "network": "n", "node_groups": [{"name": "g"}], "virtual_ip": "192.0.2.100"}
    fixed = {"name": "c", "id": "1", "subnet": "192.0.2.0/24", "task_id": "1", "updated": 0}
    return ClusterRecord(spec=spec, template=template, endpoint="api.example.test:6443", **fixed)


def test_kubeadm_accepts_each_configuration(cluster, tmp_path):
    login = pki.join_token(SECRETS, "task"), pki.authority_hash(SECRETS)
    for text in (
        configs.init_config(cluster, CONTROL_PLANE),
        configs.join_config(cluster, CONTROL_PLANE, *login),
        configs.join_config(cluster, WORKER, *login),
        configs.upgrade_config(cluster.template),
    ):
        (tmp_path / "config").write_text(text)
        assert kubeadm("config", "validate", "--config", tmp_path / "config").strip() == "ok"


def test_kubeadm_issues_certificates_from_our_authorities(cluster, tmp_path):
    for path, text in pki.control_plane_files(SECRETS).items():
        (target := tmp_path / Path(path).relative_to("/etc/kubernetes")).parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)
    (config := tmp_path / "config").write_text(
        configs.init_config(cluster, CONTROL_PLANE) + f"certificatesDir: {tmp_path}/pki\n"
    )
    assert kubeadm("init", "phase", "certs", "all", "--config", config).count("Using existing") == 3
    served = x509.load_pem_x509_certificate((tmp_path / "pki/apiserver.crt").read_bytes())
    names = served.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {"api.example.test", "192.0.2.100"} <= {str(name.value) for name in names}
    report = kubeadm(
        "certs", "check-expiration", "--output=json", "--config", config, "--kubeconfig", tmp_path / "none"
    )
    _, expires = first_expiry(SimpleNamespace(run=lambda name: report))
    assert (expires - datetime.now(UTC)).days in (364, 365)

    ends = int(time.time()) + 60
    issued = yaml.safe_load(pki.kubeconfig(SECRETS, "c", cluster.endpoint, "é" * 99, ends))["users"][0]["user"]
    certificate = x509.load_pem_x509_certificate(base64.b64decode(issued["client-certificate-data"]))
    certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(SECRETS["ca.crt"].encode()))
    assert certificate.not_valid_after_utc.timestamp() == ends


def test_a_dead_member_of_a_real_etcd_goes_first_and_a_live_one_is_not_given_up(tmp_path):
    addresses, clients, peers = {f"n{n}": f"127.78.2.{n}" for n in (1, 2, 3)}, free_port(), free_port()
    everyone = ",".join(f"{name}=http://{address}:{peers}" for name, address in addresses.items())

    def etcdctl(arguments):
        command = [program("etcdctl"), f"--endpoints=http://{addresses['n1']}:{clients}", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        return Reply(done.returncode, done.stdout, done.stderr)

    def passes(check):
        with suppress(TransientError):
            return check() is None

    etcd = Etcd(etcdctl)
    with ExitStack() as first_two, ExitStack() as third:
        for stack, (name, address) in zip((first_two, first_two, third), addresses.items(), strict=True):
            urls = f"""--name={name} --listen-client-urls=http://{address}:{clients} --initial-cluster={everyone}
                --advertise-client-urls=http://{address}:{clients} --listen-peer-urls=http://{address}:{peers}
                --initial-advertise-peer-urls=http://{address}:{peers}"""
            (tmp_path / name).mkdir()
            stack.enter_context(running([program("etcd"), *urls.split()], tmp_path / name, lambda: True))
        eventually(lambda: passes(lambda: etcd.check_restart(addresses["n1"])), "etcd to be well")
        third.close()
        eventually(lambda: passes(lambda: etcd.check_member(addresses["n2"])), "a leader")
        with pytest.raises(TransientError, match=r"127\.78\.2\.3 is not healthy"):
            etcd.check_restart(addresses["n2"])
        with pytest.raises(TransientError, match="without a quorum"):
            etcd.removals("n2", addresses["n2"], expendable=[])
        dead, live = etcd.removals("n2", addresses["n2"], expendable=[addresses["n3"]])
        assert (dead.name, live.name) == ("n3", "n2")
        for peer in (dead, live):
            eventually(lambda peer=peer: passes(lambda: etcd.remove([peer])), "the removal")
        assert [peer.name for peer in etcd.peers()] == ["n1"]
