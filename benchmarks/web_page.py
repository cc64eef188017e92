"""How quick the web page is at 1,000 nodes, after a deploy on the simulated rack.

A view's time runs from the change of address to the frame that shows it, its calls to the API included. Each figure is
the median of several runs.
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

from tests.support.browser import chromium, go, visit
from tests.support.site import Site, design_of, eventually

NODES_PER_RACK = 40
RUNS = 7
PATIENCE_SECONDS = 1800
OPEN_VIEW = """async ([view, selector]) => {
  const began = performance.now();
  performance.clearResourceTimings();
  location.hash = `#/${view}`;
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  await new Promise((resolve) => setTimeout(resolve));
  const calls = performance.getEntriesByType("resource").filter((call) => call.name.includes("/overview/"));
  return [performance.now() - began, calls[0].duration, calls[0].encodedBodySize / 1000];
}"""


def finish(site, task_id):
    def has_ended():
        time.sleep(1)
        return site.task(task_id)["status"] == "complete"

    eventually(has_ended, "the task to end", PATIENCE_SECONDS)
    return task_id


def measure(page, view, selector):
    runs = []
    for _ in range(RUNS):
        go(page, "plans")
        page.get_by_label("Design reference").wait_for()
        runs.append(page.evaluate(OPEN_VIEW, [view, selector]))
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--screenshots", type=Path, help="a directory to save each view in")
    arguments = parser.parse_args()
    logging.disable()
    design = design_of(arguments.nodes, racks=max(1, arguments.nodes // NODES_PER_RACK))
    faults = {f"n{number}": "install-fails" for number in range(3, arguments.nodes, 171)}
    with tempfile.TemporaryDirectory() as directory, Site(Path(directory), design, faults=faults) as site:
        site.start()
        finish(site, site.post("prepare_nodes"))
        task_id = finish(site, site.post("deploy_nodes"))
        views = {
            "racks": ("racks", ".node"),
            "tasks": ("tasks", ".progress"),
            "timeline": (f"tasks/{task_id}", ".bar"),
            "node": ("nodes/n3", ".outline"),
        }
        with chromium(shutil.which("chromium")) as browser:
            print(f"{platform.machine()}, {os.cpu_count()} cores at load {os.getloadavg()[0]:.1f}, {browser.version}")
            page = browser.new_page(viewport={"width": 1600, "height": 1000})
            visit(page, site, "plans")
            for name, (view, selector) in views.items():
                shown, answered, size = measure(page, view, selector)
                print(f"{name:<9} shown in {shown:4.0f} ms; each poll {answered:4.0f} ms and {size:5.1f} kB")
                if arguments.screenshots:
                    page.screenshot(path=arguments.screenshots / f"{name}.png")


if __name__ == "__main__":
    main()
