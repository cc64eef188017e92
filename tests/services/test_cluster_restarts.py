from tests.support.clusters import Cluster, design_with_cluster
from tests.support.site import eventually


def test_every_operation_outlives_a_killed_service(open_site):
    design = design_with_cluster(3, {"name": "osd", "count": 2, "data_disks": {"count": 1}, "open_ports": []})
    cluster = Cluster(open_site(design, start=False, install_seconds=0.5, config="[DEFAULT]\nlease_seconds = 2\n"))
    site = cluster.site

    def installs():
        return {name: machine.installs for name, machine in site.machines.items() if machine.installs}

    process = site.spawn()
    for count, action, options, has_begun in [
        (2, "deploy_cluster", {}, installs),
        (3, "deploy_cluster", {}, lambda: "n3" in installs()),
        (1, "deploy_cluster", {"allow_shrink": True}, lambda: True),
        (0, "destroy_cluster", {}, lambda: True),
    ]:
        cluster.edit_group(count=count)
        task = cluster.post(action, **options)
        eventually(has_begun, "the task to be under way")
        process.kill()
        process.wait()
        process = site.spawn()
        assert site.wait(task)["result"]["status"] == "success"
        assert list(cluster.members().values()) == ["active"] * count
    assert installs() == {"n1": 1, "n2": 1, "n3": 1}
