"""Makes and applies the plans of a `Site`."""

from tests.support.site import named


def plan(site, **body):
    response = site.request("POST", "/plans", json={"design_ref": site.design_ref} | body)
    assert response.status_code == 201, response.text
    return response.json()


def kinds(made):
    return {change["node"]: change["change"] for change in made["changes"]}


def post_apply(site, made, approve=None, headers=None, **body):
    approve = [change["node"] for change in made["changes"] if change["wipes"]] if approve is None else approve
    body |= {"action": "apply_plan", "plan_id": made["plan_id"], "approve_wipes": approve}
    return site.request("POST", "/tasks", json=body, headers=headers)


def apply(site, made, **body):
    response = post_apply(site, made, **body)
    assert response.status_code == 201, response.text
    return site.wait(response.json()["task_id"])


def edit_node(site, name, change):
    site.edit_design(lambda documents: change(named(documents, "BaremetalNode", name)))


def protect(site, name):
    edit_node(site, name, lambda node: node["metadata"].update(protected=True))
