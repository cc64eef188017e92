"""The scripts that need nothing of Kubernetes, run by a real shell in a scratch directory."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from drydock.drivers.cluster.kubeadm import scripting
from drydock.drivers.cluster.kubeadm.families import install_variables
from drydock.drivers.cluster.kubeadm.scripting import file_list, script
from drydock.objects.cluster_documents import ClusterTemplate, Version
from tests.support.site import eventually

AWKWARD = 'it\'s $(touch x) `a` \\n "b"\n\n%s é'


def shell(text):
    return subprocess.run(["sh", "-s"], input=text, capture_output=True, text=True, timeout=60)


def run(*names, **variables):
    done = shell(script(names, variables))
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def job(tmp_path):
    return lambda body, wait="0", name="task.step": run("detach", JOBS=str(tmp_path), JOB=name, BODY=body, WAIT=wait)


@pytest.mark.parametrize(
    "path", sorted(Path(scripting.__file__).with_name("scripts").iterdir()), ids=lambda path: path.name
)
def test_each_script_parses(path):
    subprocess.run(["sh", "-n"], input=script([path.stem], {}), text=True, check=True)


def test_text_reaches_a_file_as_it_is_and_a_script_cut_short_does_nothing(tmp_path):
    text = script(["write"], {"FILES": file_list({f"{tmp_path}/a/b": AWKWARD}), "OTHER": AWKWARD})
    assert shell(text[:-3]).returncode and not (tmp_path / "a").exists()
    assert shell(text).returncode == 0
    assert ((tmp_path / "a/b").read_text(), (tmp_path / "a/b").stat().st_mode & 0o777) == (AWKWARD, 0o600)


def test_a_job_runs_once_and_outlives_its_caller(job, tmp_path):
    body = "echo once >>../count; echo hello; while [ ! -e ../go ]; do sleep 0.05; done; exit 7"
    eventually(lambda: job(body) == "running\nhello\n", "the job to speak")
    (tmp_path / "go").touch()
    assert job(body, wait="30") == job(body) == "7\nhello\n"
    assert ((tmp_path / "count").read_text(), (tmp_path / "task.step/script").exists()) == ("once\n", False)


def test_a_job_that_was_killed_or_stopped_is_not_taken_for_a_running_one(job, tmp_path):
    for name, end in [
        ("a.step", lambda: os.killpg(int((tmp_path / "a.step/pid").read_text()), signal.SIGKILL)),
        ("b.step", lambda: run("stop", JOBS=str(tmp_path), TASK="b")),
    ]:
        eventually(lambda name=name: job("echo up; sleep 60", name=name) == "running\nup\n", "the job to start")
        end()
        assert job("", wait="30", name=name).startswith("interrupted\n")


def test_a_template_overrides_the_packages_of_its_own_family_alone():
    overrides = {"ubuntu": {"repository": "http://mirror.test/{minor}", "runtime": "", "kubelet": "k8s={version}"}}
    template = ClusterTemplate.model_validate({"engine": "kubeadm", "packages": overrides})
    debian, ubuntu = (
        install_variables(name, template, Version(1, 33, 4), ["runtime", "kubelet"]) for name in ("debian", "ubuntu")
    )
    assert (debian["PACKAGES"], debian["HELD"]) == ("containerd kubelet=1.33.4-* conntrack iptables", "kubelet")
    assert (ubuntu["PACKAGES"], ubuntu["REPOSITORY"]) == ("k8s=1.33.4", "http://mirror.test/1.33")


@pytest.mark.parametrize(
    ("fault", "failures", "runs", "status"),
    [
        ("error execution phase preflight: code = DeadlineExceeded", 2, 3, 0),
        ("error execution phase preflight: code = DeadlineExceeded", 9, 5, 1),
        ("error execution phase preflight: [ERROR NumCPU]", 9, 1, 1),
        ("error execution phase control-plane: code = DeadlineExceeded", 9, 1, 1),
    ],
)
def test_kubeadm_is_run_again_only_if_its_preflight_timed_out(tmp_path, fault, failures, runs, status):
    stand_ins = f"""sleep() {{ :; }}
        kubeadm() {{ echo "$1" | tee -a runs; [ $(wc -l <runs) -gt {failures} ] || ! echo '{fault}' >&2; }}
    """
    given = {"STATE": str(tmp_path), "FILES": file_list({f"{tmp_path}/kubeadm.yaml": ""}), "ARGUMENTS": "init"}
    text = stand_ins + script(["kubeadm"], given)
    done = subprocess.run(["sh"], input=text, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("init"), fault in done.stdout) == (status, runs, True)


@pytest.mark.parametrize(("failures", "updates", "installs"), [(2, 3, 1), (99, 20, 0)])
def test_apt_installs_only_once_its_lists_are_fresh(tmp_path, failures, updates, installs):
    (apt := tmp_path / "apt-get").write_text(f'#!/bin/sh\necho "$*" | tee -a runs; [ $(wc -l <runs) -gt {failures} ]\n')
    apt.chmod(0o755)
    # No function can be named apt-get, and the script sets its own PATH.
    stand_ins = f"sleep() {{ :; }}; dpkg() {{ :; }}; alias apt-get={apt}\n"
    text = stand_ins + script(["apt"], {"REPOSITORY": "", "PACKAGES": "no-such-package", "HELD": ""})
    done = subprocess.run(["sh"], input=text, cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.count(" update"), done.stdout.count(" install ")) == (updates, installs)
    assert done.returncode == (0 if installs else 1)


@pytest.mark.parametrize(
    "text",
    [
        'PATH="/bin"\nhttp_proxy="old"\nhttp_proxy="{0}"\nhttps_proxy="{0}"\nno_proxy="localhost,.lan"\n',
        "# http_proxy=other\nexport HTTP_PROXY='{0}'\nHTTPS_PROXY={0}\nNO_PROXY=localhost,.lan",
    ],
)
def test_the_proxy_reaches_the_repositorys_key_and_containerd(tmp_path, text):
    proxy, drop_ins = "http://a:p%40$s@proxy.test:3128", tmp_path / "containerd.service.d"
    (environment := tmp_path / "environment").write_text(text.format(proxy))
    given = {"ENVIRONMENT": str(environment), "DROP_INS": str(drop_ins), "DIRECT": "10.96.0.0/12", "KEY_URL": ""}
    given |= {"REPOSITORY": "r", "REPOSITORY_KEY": "", "KEY_FILE": f"{tmp_path}/key"}
    scripts = "curl() { printenv https_proxy; }\n" + script(["proxy", "repository_key", "runtime_proxy"], given)
    assert shell(scripts).stdout == f"{proxy}\n"
    settings = drop_ins / "drydock-proxy.env"
    assert (
        settings.read_text() == f"HTTP_PROXY='{proxy}'\nHTTPS_PROXY='{proxy}'\nNO_PROXY='localhost,.lan,10.96.0.0/12'\n"
    )
    assert settings.stat().st_mode & 0o077 == 0
    assert (drop_ins / "10-drydock-proxy.conf").read_text() == f"[Service]\nEnvironmentFile={settings}\n"

    environment.unlink()
    run("proxy", "runtime_proxy", **given)
    assert list(drop_ins.iterdir()) == []


def test_the_rhel_family_gets_its_own_packages_and_keeps_all_of_kubernetes_held():
    template = ClusterTemplate.model_validate({"engine": "kubeadm", "packages": {"rhel": {"kubectl": ""}}})
    given = install_variables("rocky", template, Version(1, 33, 4), ["kubeadm"])
    assert (given["PACKAGES"], given["HELD"]) == ("kubeadm-1.33.4", "kubeadm kubelet")
    assert given["KEY_URL"] == "https://pkgs.k8s.io/core:/stable:/v1.33/rpm/repodata/repomd.xml.key"


def test_a_snapshot_travels_in_pieces_that_can_be_sent_twice(tmp_path):
    (source := tmp_path / "source").write_bytes(bytes(range(250)))
    (target := tmp_path / "target").write_bytes(b"what an earlier try left" * 99)
    pieces = [run("read_piece", PACKED=str(source), NUMBER=str(number), BYTES="100") for number in range(4)]
    for number in (0, 1, 1, 2):
        run("write_piece", PACKED=str(target), NUMBER=str(number), BYTES="100", CONTENT=pieces[number])
    assert (target.read_bytes(), pieces[3]) == (source.read_bytes(), "")


IN_TRANSIT = {"snapshot-in-transit.db", "snapshot-in-transit.gz"}
COPIES = {*IN_TRANSIT, "restore/data/member/db", "etcd-snapshots/1.32.3-a.db", "etcd-before-restore/a/member/db"}


def copies_after(root, name, **variables):
    """Run a script with `root` for the node's, on which is every kind of copy of etcd's data. Return those left."""
    state = root / "state"
    for path in (*(state / copy for copy in COPIES), root / "var/lib/etcd/drydock-snapshot.db"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("a Secret")
    (state / "cluster").write_text("ours\n")
    text = script([name], {"STATE": "./state", "CRI_SOCKET": "", "SERVER": "", **variables})
    stand_ins = "kubeadm() { :; }; systemctl() { :; }; alias exec=:\n"
    text = stand_ins + re.sub(r"(?=/(etc|var/lib|usr/libexec)/)", ".", text)
    subprocess.run(["sh"], input=text, cwd=root, text=True, check=True)
    return {copy for copy in COPIES if (state / copy).exists()}


@pytest.mark.parametrize(
    ("given", "left"),
    [
        pytest.param({"CLUSTER": "ours"}, set(), id="leaving"),
        pytest.param({"CLUSTER": "ours", "KEEP_DATA_IN": "kept"}, COPIES - IN_TRANSIT, id="restoring"),
        pytest.param({"CLUSTER": "another"}, COPIES, id="foreign"),
    ],
)
def test_a_reset_removes_the_copies_of_etcds_data_that_nothing_needs(tmp_path, given, left):
    assert copies_after(tmp_path, "reset", **given) == left


def test_a_snapshot_removes_the_copies_that_failed_tasks_left(tmp_path):
    left = copies_after(tmp_path, "snapshot", ETCDCTL="", TARGET="./state/etcd-snapshots/new.db")
    assert left == {"etcd-snapshots/1.32.3-a.db", "etcd-before-restore/a/member/db"}
    assert (tmp_path / "state/etcd-snapshots/new.db").exists()
