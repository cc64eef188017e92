"""A real kube-apiserver on etcd, with no kubelet."""

import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import requests
import yaml

from tests.support.plugins import eventually
from tests.support.programs import accepts, free_port, program, running

RBAC = "/apis/rbac.authorization.k8s.io/v1"
# The rights that docs/how-to/kubernetes.md asks for.
LABELLING = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "patch"]}]
DRAINING = [
    *LABELLING,
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]},
    {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
]


def write_kubeconfig(directory, cluster, user):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    }
    (directory / "kubeconfig").write_text(yaml.safe_dump(config))
    return directory / "kubeconfig"


@dataclass
class Kubernetes:
    """It knows the tokens `admin` and `drydock`. The second has no rights until a test gives it some."""

    url: str
    ca_file: Path

    def call(self, method, path, body=None):
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": "Bearer admin", "Content-Type": content_type}
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                method, self.url + path, json=body, headers=headers, verify=str(self.ca_file), timeout=30
            )

    def grant(self, rules):
        """Give the token `drydock` its rights."""
        named = {"metadata": {"name": "drydock"}}
        self.call("POST", f"{RBAC}/clusterroles", named | {"rules": rules}).raise_for_status()
        binding = {
            "roleRef": {"kind": "ClusterRole", "name": "drydock"},
            "subjects": [{"kind": "User", "name": "drydock"}],
        }
        self.call("POST", f"{RBAC}/clusterrolebindings", named | binding).raise_for_status()
        review = {"spec": {"user": "drydock", "resourceAttributes": {"verb": "patch", "resource": "nodes"}}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.call("POST", path, review).json()["status"]["allowed"])

    def config(self, directory, token="drydock"):
        """The service's configuration for reaching it."""
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        path = write_kubeconfig(directory, cluster, {"token": token})
        return f"[plugins]\nkubernetes_driver = direct\n[kubernetes_driver]\nkubeconfig = {path}\n"

    def is_ready(self):
        with suppress(OSError):
            return self.call("GET", "/readyz").ok
        return False


@contextmanager
def real_kubernetes(directory):
    client_port, port = free_port(), free_port()
    clients, peers = f"http://127.0.0.1:{client_port}", f"http://127.0.0.1:{free_port()}"
    subprocess.run(
        [program("openssl"), "genrsa", "-out", directory / "sa.key", "2048"], check=True, capture_output=True
    )
    (directory / "tokens.csv").write_text("admin,admin,1,system:masters\ndrydock,drydock,2\n")
    etcd = f"""--data-dir=etcd --listen-client-urls={clients} --advertise-client-urls={clients}
        --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
    server = f"""--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-issuer=https://127.0.0.1:{port} --service-account-key-file=sa.key
        --service-account-signing-key-file=sa.key --service-cluster-ip-range=10.96.0.0/24
        --disable-admission-plugins=ServiceAccount"""
    kubernetes = Kubernetes(f"https://127.0.0.1:{port}", directory / "certs" / "apiserver.crt")
    with (
        running([program("etcd"), *etcd.split()], directory, lambda: accepts(client_port)),
        running(
            [program("kube-apiserver"), *server.split()], directory, lambda: accepts(port) and kubernetes.is_ready()
        ),
    ):
        yield kubernetes
