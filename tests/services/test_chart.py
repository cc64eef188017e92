"""The Helm chart, before helm, a real kube-apiserver and the service's own reader of configuration."""

import base64
import subprocess
from pathlib import Path

import pytest
import yaml

from drydock.config import load_config
from drydock.config.files import unread_options
from drydock.config.listeners import Listeners
from drydock.config.loading import register
from drydock.drivers.node.netboot import options as netboot
from tests.support.kubernetes import real_kubernetes
from tests.support.programs import program

CHART = Path(__file__).parents[2] / "charts" / "drydock"
LEAST = {"secrets": {"existing": "keys"}}
MOST = {
    "secrets": {"databaseUrl": "postgresql://u:p$w@db/d", "encryptionKey": "a-key", "adminToken": 1234},
    "config": "[DEFAULT]\nmax_concurrent_installs = 200\n",
    "tlsSecret": "certificate",
    "netboot": {"url": "http://192.0.2.1:9001", "claim": "images"},
    "orchestrator": {"nodeSelector": {"role": "control"}, "tolerations": [{"operator": "Exists"}]},
    "envFrom": [{"secretRef": {"name": "bmcs"}}],
    "volumes": [{"name": "designs", "configMap": {"name": "designs"}}],
    "volumeMounts": [{"name": "designs", "mountPath": "/srv/designs"}],
}


def helm(values, *command):
    arguments = [program("helm"), *command, CHART, "--values=-"]
    return subprocess.run(arguments, input=yaml.safe_dump(values), capture_output=True, text=True)


def rendered(values):
    done = helm(values, "template", "site")
    assert done.returncode == 0, done.stderr
    return {one["metadata"]["name"]: one for one in yaml.safe_load_all(done.stdout) if one}


@pytest.mark.parametrize("values", [LEAST, MOST])
def test_helm_finds_no_fault(values):
    done = helm(values, "lint", "--strict")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("values", "advice"),
    [({}, "set secrets.existing"), (LEAST | {"netboot": {"url": "http://192.0.2.1:9001"}}, "needs netboot.claim")],
)
def test_a_value_that_is_missing_is_named(values, advice):
    assert advice in helm(values, "template", "site").stderr


def test_the_service_reads_every_option_that_the_chart_writes(tmp_path):
    (tmp_path / "conf").write_bytes(base64.b64decode(rendered(MOST)["site-drydock-config"]["data"]["drydock.conf"]))
    conf = load_config([tmp_path / "conf"], use_env=False)
    register(conf, {netboot.SECTION: netboot.OPTIONS})
    listeners = Listeners.of(conf)
    assert (listeners.api.port, listeners.machines.port, listeners.monitoring.port) == (9000, 9001, 9000)
    assert (listeners.uses_tls, conf.max_concurrent_installs, list(unread_options(conf))) == (True, 200, [])


def test_kubernetes_accepts_every_object_and_admits_the_pods_as_restricted(tmp_path):
    paths = {"Secret": "/api/v1/%s/secrets", "Service": "/api/v1/%s/services", "Pod": "/api/v1/%s/pods"}
    paths["Deployment"] = "/apis/apps/v1/%s/deployments"
    objects = [*rendered(LEAST).values(), *rendered(MOST).values()]
    pods = [
        {"kind": "Pod", "metadata": {"name": "pod"}, "spec": one["spec"]["template"]["spec"]}
        for one in objects
        if one["kind"] == "Deployment"
    ]
    with real_kubernetes(tmp_path) as kubernetes:
        namespace = {"name": "site", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        kubernetes.call("POST", "/api/v1/namespaces", {"metadata": namespace}).raise_for_status()

        def dry_run(one):
            path = paths[one["kind"]] % "namespaces/site"
            return kubernetes.call("POST", f"{path}?dryRun=All&fieldValidation=Strict", one)

        assert [reply.text for reply in map(dry_run, [*objects, *pods]) if reply.status_code != 201] == []
        assert len(pods) == 4
        pods[0]["spec"]["securityContext"]["runAsUser"] = 0
        assert dry_run(pods[0]).status_code == 403
