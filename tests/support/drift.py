"""Runs a drift check on a site from the `open_site` fixture."""

import json


def check_drift(site):
    """Return the task, and each node's report."""
    task = site.run("check_drift")
    data = (site.get(f"/tasks/{subtask_id}/builddata")[0] for subtask_id in task["subtask_id_list"])
    return task, {one["node_name"]: json.loads(one["data_element"]) for one in data}


def departures(report):
    return [(one["kind"], one["subject"], one["expected"], one["observed"]) for one in report["findings"]]
