"""How quick the web page is at 1,000 nodes.

A few nodes are deployed on the simulated rack, one of them with a fault. Their subtasks and records are then copied to
the others. A view's time runs from the change of address to the frame that shows it, its calls to the API included.
Each figure is the median of several runs.
"""

import argparse
import logging
import os
import platform
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from drydock.store.tables import nodes, tasks
from tests.support.browser import chromium, go, visit
from tests.support.site import Site, design_of

NODES_PER_RACK = 40
RUNS = 7
DEPLOYED, FAILED = ["n1", "n2", "n3"], "n4"
FAILS_ONE_IN = 171
OPEN_VIEW = """async ([view, selector]) => {
  const began = performance.now();
  performance.clearResourceTimings();
  location.hash = `#/${view}`;
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  await new Promise((resolve) => setTimeout(resolve));
  const calls = performance.getEntriesByType("resource").filter((call) => call.name.includes("/overview/"));
  return [performance.now() - began, calls[0].encodedBodySize / 1000];
}"""


def copy_to_the_rest(store, task_id, total):
    with store.database.write() as transaction:
        found = transaction.execute(tasks.select().where(tasks.c.parent_id == task_id)).mappings()
        subtasks = {row["node_name"]: {key: row[key] for key in row if key != "seq"} for row in found}
        records = {name: store.nodes.get(name) for name in subtasks}
        for number in range(len(subtasks) + 1, total + 1):
            name, model = f"n{number}", DEPLOYED[number % len(DEPLOYED)] if number % FAILS_ONE_IN else FAILED
            record = records[model].model_copy(update={"name": name})
            transaction.execute(tasks.insert(), subtasks[model] | {"id": str(uuid4()), "node_name": name})
            transaction.execute(nodes.insert(), {"name": name, "record": record.model_dump_json()})


def measure(page, view, selector):
    runs = []
    for _ in range(RUNS):
        go(page, "plans")
        page.get_by_label("Design reference").wait_for()
        browser = page.context.new_cdp_session(page)
        browser.send("Performance.enable", {"timeDomain": "threadTicks"})
        began = time.process_time()
        shown, size = page.evaluate(OPEN_VIEW, [view, selector])
        serving = time.process_time() - began
        metrics = {one["name"]: one["value"] for one in browser.send("Performance.getMetrics")["metrics"]}
        browser.detach()
        runs.append((shown, metrics["TaskDuration"] * 1000, serving * 1000, size))
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--screenshots", type=Path, help="a directory to save each view in")
    arguments = parser.parse_args()
    logging.disable()
    design = design_of(arguments.nodes, racks=max(1, arguments.nodes // NODES_PER_RACK))
    faults = {FAILED: "install-fails"}
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), design, faults=faults) as site:
        site.start()
        site.succeed("prepare_nodes", *DEPLOYED, FAILED)
        task_id = site.run("deploy_nodes", *DEPLOYED, FAILED)["task_id"]
        copy_to_the_rest(site.service.store, task_id, arguments.nodes)
        views = {
            "racks": ("racks", ".node"),
            "tasks": ("tasks", ".progress"),
            "timeline": (f"tasks/{task_id}", ".bar"),
            "node": (f"nodes/{FAILED}", ".outline"),
        }
        with chromium(shutil.which("chromium")) as browser:
            print(f"{platform.machine()}, {os.cpu_count()} cores at load {os.getloadavg()[0]:.1f}, {browser.version}")
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            visit(page, site, "plans")
            for name, (view, selector) in views.items():
                shown, drawing, serving, size = measure(page, view, selector)
                processor = f"processor time {drawing:4.0f} ms in the page and {serving:4.0f} ms in the service"
                print(f"{name:<9} shown in {shown:5.0f} ms; {processor}; {size:5.1f} kB a poll")
                if arguments.screenshots:
                    page.screenshot(path=arguments.screenshots / f"{name}.png")


if __name__ == "__main__":
    main()
