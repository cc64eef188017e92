"""The service, a simulated rack and a real kube-apiserver. The tests play the kubelets and the controllers."""

from contextlib import closing
from uuid import uuid4

import pytest

from drydock.drivers.kubernetes.direct import DirectDriver
from drydock.objects.machines import PowerState
from drydock.sim.faults import Fault
from tests.support.bios import applied, bios_of, design_hardware
from tests.support.kubeadm_stand_in import StandIn
from tests.support.kubernetes import DRAINING, Kubernetes, real_kubernetes
from tests.support.maas import maas_site
from tests.support.programs import free_port
from tests.support.repairs import KEY
from tests.support.site import errors_of, eventually, messages_of, named
from tests.support.workloads import PODS, Workloads

DISRUPTIVE = ("destroy_nodes", "redeploy_nodes", "reboot_nodes", "power_off_nodes")


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with real_kubernetes(tmp_path_factory.mktemp("kubernetes")) as started:
        started.grant(DRAINING)
        yield started


@pytest.fixture
def cluster(kubernetes):
    return Workloads(kubernetes)


@pytest.fixture
def live_site(open_site, cluster, tmp_path):
    """Call it for a site whose nodes are deployed and in the cluster."""

    def open_one(count=1, timeouts=""):
        site = open_site(count, config=f"{cluster.kubernetes.config(tmp_path)}[timeouts]\n{timeouts}")
        site.deploy()
        for name in site.machines:
            cluster.join(name)
        return site

    return open_one


def await_waiting(site, task_id, words, node="n1"):
    def is_waiting():
        steps = site.subtasks(task_id).get(node, {}).get("steps")
        assert not errors_of(site.task(task_id))
        return steps and words in (steps[-1]["waiting_for"] or "")

    eventually(is_waiting, words, 30)


def assert_succeeds(site, task_id):
    assert site.wait(task_id)["result"]["status"] == "success", errors_of(site.task(task_id))


@pytest.mark.parametrize("action", ["reboot_nodes", "redeploy_nodes"])
def test_pods_leave_first_and_the_cordon_lasts_until_a_new_boot_is_ready(live_site, cluster, action):
    site = live_site(2)
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": str(uuid4()), "controller": True}
    cluster.run_pod("daemon", ownerReferences=[owner])
    cluster.run_pod("mirror", annotations={"kubernetes.io/config.mirror": "1"})
    cluster.run_pod("finished", phase="Succeeded")
    cluster.run_pod("elsewhere", node="n2")
    cluster.run_pod("slow", grace=600)
    cluster.run_pod("quick")
    before = site.counters()

    task_id = site.post(action, "n1")
    await_waiting(site, task_id, "pods to leave: default/slow (shutting down)")
    assert (cluster.is_cordoned("n1"), site.counters()) == (True, before)

    cluster.call("DELETE", f"{PODS}/slow?gracePeriodSeconds=0")
    await_waiting(site, task_id, "to report from a new boot")
    cluster.report("n1", ready="False")
    await_waiting(site, task_id, "to be Ready")
    assert cluster.is_cordoned("n1")
    assert site.counters() != before

    cluster.report("n1", new_boot=False)
    assert_succeeds(site, task_id)
    assert cluster.pods() == ["daemon", "elsewhere", "finished", "mirror"]
    assert not cluster.is_cordoned("n1")
    assert "annotations" not in cluster.node("n1")["metadata"]


def test_configuring_drains_a_node_only_if_its_hardware_differs(live_site, cluster):
    site = live_site()
    design_hardware(site, bios={"smt": "off"})
    cluster.run_pod("slow", grace=600)

    task_id = site.post("configure_nodes")
    await_waiting(site, task_id, "pods to leave")
    assert bios_of(site, "n1").writes == 0
    cluster.call("DELETE", f"{PODS}/slow?gracePeriodSeconds=0")
    await_waiting(site, task_id, "to report from a new boot")
    assert cluster.is_cordoned("n1") and applied(site, "n1") == ["LogicalProc=Disabled"]
    cluster.report("n1")
    assert_succeeds(site, task_id)

    cluster.run_pod("stays")
    site.succeed("configure_nodes")
    assert (cluster.pods(), cluster.is_cordoned("n1")) == (["stays"], False)


@pytest.mark.parametrize("action", DISRUPTIVE)
def test_a_blocked_drain_names_the_pods_and_leaves_the_node_as_it_was(live_site, cluster, action):
    site = live_site(timeouts="drain_node = 0.02")
    cluster.run_pod("db")
    cluster.protect("db")
    before = site.counters(), site.service.store.nodes.get("n1")
    (error,) = errors_of(site.run(action, "n1"))
    assert "drain_node failed: timed out" in error
    assert "default/db (The disruption budget keep-db needs 1 healthy pods" in error
    assert (site.counters(), site.service.store.nodes.get("n1")) == before
    assert (cluster.pods(), cluster.is_cordoned("n1")) == (["db"], False)


def test_a_rescued_node_stays_cordoned_until_it_is_back_and_an_inspected_one_returns(live_site, cluster):
    site = live_site()
    site.edit_design(lambda documents: named(documents, "Region", "example").update(authorized_keys=[KEY]))
    cluster.run_pod("web")
    site.succeed("rescue_nodes", "n1")
    assert cluster.pods() == []
    for action in ("unrescue_nodes", "inspect_nodes"):
        task_id = site.post(action, "n1")
        await_waiting(site, task_id, "to report from a new boot")
        assert cluster.is_cordoned("n1")
        cluster.report("n1")
        assert_succeeds(site, task_id)
        assert not cluster.is_cordoned("n1")


def test_a_drain_outlives_a_restart_and_goes_on_once_the_budget_allows(live_site, cluster):
    site = live_site()
    cluster.run_pod("db")
    cluster.protect("db")
    task_id = site.post("destroy_nodes", "n1")
    await_waiting(site, task_id, "default/db")
    site.stop()
    site.start()
    cluster.allow_disruptions("db", 1)
    assert_succeeds(site, task_id)
    assert (cluster.pods(), cluster.is_cordoned("n1"), site.state_of("n1")) == ([], True, "Erased")


def test_a_cancelled_drain_lifts_the_cordon(live_site, cluster):
    site = live_site()
    cluster.run_pod("db")
    cluster.protect("db")
    before = site.counters()
    task_id = site.post("redeploy_nodes", "n1")
    await_waiting(site, task_id, "default/db")
    site.request("POST", f"/tasks/{task_id}/cancel").raise_for_status()
    assert site.wait(task_id)["status"] == "terminated"
    assert (cluster.is_cordoned("n1"), site.counters()) == (False, before)


def test_a_node_that_is_refused_is_not_even_cordoned(open_site, cluster, tmp_path):
    site = open_site(3, config=cluster.kubernetes.config(tmp_path))
    site.deploy("n1", "n2")
    site.machines["n3"].load_foreign_system()
    for name in site.machines:
        cluster.join(name)
        cluster.run_pod(f"on-{name}", name)
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1")["metadata"].update(protected=True))
    site.machines["n2"].hardware = site.machines["n2"].hardware.model_copy(update={"serial": "ANOTHER"})
    before = [cluster.node(name) for name in site.machines]
    for action in DISRUPTIVE:
        assert site.run(action, "n1", "n2")["result"]["failures"] == ["n1", "n2"]
    assert "approve_wipes" in errors_of(site.run("destroy_nodes", "n3"))[0]
    assert [cluster.node(name) for name in site.machines] == before
    assert cluster.pods() == ["on-n1", "on-n2", "on-n3"]


def test_a_machine_that_changes_during_the_drain_is_refused_and_uncordoned(live_site, cluster):
    site = live_site()
    machine, before = site.machines["n1"], site.counters()
    cluster.run_pod("db")
    cluster.protect("db")
    task_id = site.post("destroy_nodes", "n1")
    await_waiting(site, task_id, "default/db")
    machine.hardware = machine.hardware.model_copy(update={"serial": "ANOTHER"})
    cluster.allow_disruptions("db", 1)
    assert "is bound to" in errors_of(site.wait(task_id))[0]
    assert (cluster.is_cordoned("n1"), site.counters()) == (False, before)


def test_someone_elses_cordon_stays(live_site, cluster):
    site = live_site(timeouts="drain_node = 0.02")
    cluster.set_cordon("n1", True)
    task_id = site.post("reboot_nodes")
    await_waiting(site, task_id, "new boot")
    cluster.report("n1")
    assert_succeeds(site, task_id)
    assert "Left cordoned: someone else had cordoned it." in messages_of(site.subtasks(task_id)["n1"])
    cluster.run_pod("db")
    cluster.protect("db")
    assert site.run("reboot_nodes")["result"]["failures"] == ["n1"]
    assert cluster.is_cordoned("n1")


def test_power_on_lifts_the_cordon_of_power_off(live_site, cluster):
    site = live_site()
    site.succeed("power_off_nodes")
    site.succeed("relabel_nodes")
    assert (cluster.is_cordoned("n1"), site.machines["n1"].power) == (True, PowerState.OFF)
    task_id = site.post("power_on_nodes")
    await_waiting(site, task_id, "new boot")
    cluster.report("n1")
    assert_succeeds(site, task_id)
    assert not cluster.is_cordoned("n1")
    assert cluster.node("n1")["metadata"]["labels"]


def test_power_on_leaves_a_cordon_that_someone_has_since_made_their_own(live_site, cluster):
    site = live_site()
    site.succeed("power_off_nodes")
    cluster.set_cordon("n1", False)
    cluster.set_cordon("n1", True)
    site.succeed("power_on_nodes")
    assert cluster.is_cordoned("n1")


def test_a_blocked_drain_keeps_the_cordon_of_an_earlier_power_off(live_site, cluster):
    site = live_site(timeouts="drain_node = 0.02")
    site.succeed("power_off_nodes")
    cluster.run_pod("db")
    cluster.protect("db")
    assert site.run("reboot_nodes")["result"]["failures"] == ["n1"]
    assert cluster.is_cordoned("n1")


def test_a_node_that_does_not_come_back_fails_but_stays_deployed_on_and_cordoned(live_site, cluster):
    site = live_site(timeouts="await_ready = 0.02")
    assert "await_ready failed: timed out" in errors_of(site.run("redeploy_nodes", "n1"))[0]
    assert (site.state_of("n1"), site.machines["n1"].running, cluster.is_cordoned("n1")) == ("Deployed", "system", True)


def test_a_failed_install_is_cleaned_up_and_stays_cordoned(live_site, cluster):
    site = live_site()
    site.machines["n1"].faults.add(Fault.INSTALL_FAILS)
    site.run("redeploy_nodes", "n1")
    assert (site.state_of("n1"), site.machines["n1"].power) == ("Failed deployment", PowerState.OFF)
    assert cluster.is_cordoned("n1")


def test_a_reinstalled_node_may_join_as_a_new_object(live_site, cluster):
    site = live_site()
    task_id = site.post("redeploy_nodes", "n1")
    await_waiting(site, task_id, "new boot")
    cluster.call("DELETE", "/api/v1/nodes/n1")
    await_waiting(site, task_id, "to join the cluster again")
    cluster.join("n1")
    assert_succeeds(site, task_id)


def test_a_hung_node_is_not_asked_to_confirm_that_its_pods_have_stopped(live_site, cluster):
    site = live_site()
    cluster.run_pod("stuck", grace=600)
    cluster.report("n1", ready="Unknown", new_boot=False)
    site.succeed("power_off_nodes")
    assert cluster.call("GET", f"{PODS}/stuck")["metadata"]["deletionTimestamp"]


def test_a_node_outside_the_cluster_is_simply_not_drained(live_site, cluster):
    site = live_site()
    cluster.call("DELETE", "/api/v1/nodes/n1")
    for action in ("reboot_nodes", "power_off_nodes", "power_on_nodes", "redeploy_nodes", "destroy_nodes"):
        site.succeed(action, "n1")
    assert cluster.call("GET", "/api/v1/nodes")["items"] == []


@pytest.mark.parametrize("fault", ["wrong path", "wrong token", "no answer"])
def test_a_cluster_that_cannot_be_asked_stops_the_task_unless_it_skips_the_drain(
    open_site, kubernetes, tmp_path, fault
):
    urls = {"wrong path": f"{kubernetes.url}/apis/none", "no answer": f"https://127.0.0.1:{free_port()}"}
    server = Kubernetes(urls.get(fault, kubernetes.url), kubernetes.ca_file)
    site = open_site(1, config=server.config(tmp_path, "unknown" if fault == "wrong token" else "admin"))
    site.machines["n1"].load_foreign_system()
    assert "skip_drain" in errors_of(site.run("power_off_nodes"))[0]
    assert site.machines["n1"].power is PowerState.ON
    site.succeed("power_off_nodes", skip_drain=True)
    site.succeed("power_on_nodes", skip_drain=True)
    assert site.machines["n1"].power_changes == 2


def test_a_pod_that_has_been_replaced_on_another_node_is_not_evicted(live_site, cluster, monkeypatch):
    site, evict = live_site(), DirectDriver._evict
    cluster.run_pod("db-0")

    def replaced_meanwhile(driver, pod):
        cluster.call("DELETE", f"{PODS}/db-0")
        cluster.run_pod("db-0", node="n2")
        return evict(driver, pod)

    monkeypatch.setattr(DirectDriver, "_evict", replaced_meanwhile)
    site.succeed("power_off_nodes")
    assert cluster.pods() == ["db-0"]


def test_a_plan_drains_too_and_its_next_batch_waits_for_the_uncordon(live_site, cluster):
    site = live_site(2)
    cluster.run_pod("web", node="n2")

    def change_the_kernel(documents):
        for name in site.machines:
            named(documents, "BaremetalNode", name)["platform"] = {"kernel_params": {"quiet": "1"}}

    site.edit_design(change_the_kernel)
    plan_id = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()["plan_id"]
    task_id = site.post("apply_plan", plan_id=plan_id, approve_wipes=["n1", "n2"], rollout={"batch_size": 1})
    await_waiting(site, task_id, "new boot")
    assert (cluster.is_cordoned("n1"), cluster.is_cordoned("n2"), cluster.pods()) == (True, False, ["web"])
    cluster.report("n1")
    await_waiting(site, task_id, "new boot", node="n2")
    assert (cluster.is_cordoned("n1"), cluster.is_cordoned("n2"), cluster.pods()) == (False, True, [])
    cluster.report("n2")
    assert_succeeds(site, task_id)


def test_a_machine_of_maas_is_released_only_after_its_drain(open_site, cluster, tmp_path):
    config = f"{cluster.kubernetes.config(tmp_path)}[timeouts]\ndrain_node = 0.05"
    with maas_site(open_site, 1, config=config) as (site, _):
        site.succeed("prepare_site")
        site.deploy()
        cluster.join("n1")
        cluster.run_pod("db")
        cluster.protect("db")
        before = site.counters()
        assert "default/db" in errors_of(site.run("destroy_nodes", "n1"))[0]
        assert (site.state_of("n1"), site.counters(), cluster.is_cordoned("n1")) == ("Deployed", before, False)
        cluster.allow_disruptions("db", 1)
        site.succeed("destroy_nodes", "n1")
        assert (site.state_of("n1"), cluster.pods(), cluster.is_cordoned("n1")) == ("Erased", [], True)


def test_an_approved_install_over_a_running_cluster_node_drains_it_first(open_site, cluster, tmp_path):
    site = open_site(1, config=cluster.kubernetes.config(tmp_path))
    site.machines["n1"].load_foreign_system()
    cluster.join("n1")
    cluster.run_pod("web")
    plan_id = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()["plan_id"]
    task_id = site.post("apply_plan", plan_id=plan_id, approve_wipes=["n1"])
    await_waiting(site, task_id, "new boot")
    assert (cluster.is_cordoned("n1"), cluster.call("GET", PODS)["items"]) == (True, [])
    cluster.report("n1")
    assert_succeeds(site, task_id)
    assert not cluster.is_cordoned("n1")


def test_a_reinstalled_kubeadm_member_is_drained_and_not_awaited(open_site, cluster, tmp_path):
    groups = {"name": "control", "roles": ["control-plane"], "count": 1}, {"name": "workers", "roles": ["worker"]}
    with closing(StandIn(2)) as nodes:
        config = f"{cluster.kubernetes.config(tmp_path)}[timeouts]\nawait_ready = 0.1\n"
        built = nodes.open_cluster(open_site, *groups, config=config)
        built.succeed()
        cluster.join("n2")
        cluster.run_pod("web", node="n2")
        built.site.succeed("redeploy_nodes", "n2", force=True)
        assert (cluster.pods(), built.members()) == ([], {"n1": "active", "n2": "lost"})
        built.succeed()
        assert built.members()["n2"] == "active"
