"""Works the clusters of a `Site`."""

from tests.support.site import design_of, errors_of, named


def document(kind, name, spec):
    return {"apiVersion": "drydock/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def design_with_cluster(nodes, *groups, template=None, **fields):
    """The example site with the Cluster `c`, of the template `t`."""
    spec = {"template": "t", "network": "management", "node_groups": list(groups), **fields}
    added = [document("ClusterTemplate", "t", template or {"engine": "generic"}), document("Cluster", "c", spec)]
    return design_of(nodes) + added


class Cluster:
    def __init__(self, site, name="c"):
        self.site = site
        self.name = name

    def post(self, action, **options):
        return self.site.post(action, cluster=self.name, **options)

    def succeed(self, action="deploy_cluster", **options):
        return self.site.succeed(action, cluster=self.name, **options)

    def fail(self, action="deploy_cluster", **options):
        """Return the task's errors as one text."""
        self.failed = self.site.run(action, cluster=self.name, **options)
        assert self.failed["result"]["status"] != "success"
        return "\n".join(errors_of(self.failed))

    def get(self):
        return self.site.get(f"/clusters/{self.name}")

    @property
    def status(self):
        return self.get()["status"]

    def members(self, field="state"):
        return {member["node"]: member[field] for member in self.get()["members"]}

    def edit_group(self, position=0, **fields):
        self.edit("Cluster", self.name, lambda spec: spec["node_groups"][position].update(fields))

    def edit_template(self, **fields):
        self.edit("ClusterTemplate", "t", lambda spec: spec.update(fields))

    def edit(self, kind, name, change):
        self.site.edit_design(lambda documents: change(named(documents, kind, name)))


def active(*nodes):
    return dict.fromkeys(nodes, "active")
