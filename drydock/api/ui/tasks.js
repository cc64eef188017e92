// The task list, newest first.

import { path } from "./api.js";
import { h, show, showEach } from "./dom.js";
import { duration, number, secondsBetween, shortId } from "./format.js";
import { PHASES, Pager, cells, hasEnded, headings, note, phaseOf, taskBadge, taskLink, time, titleOf } from "./parts.js";

const COLUMNS = ["Task", "Status", "Outcome", "Posted", "Took", "By", "Id"];

/** `marker` is the last task of the page before. */
export function tasksView(marker = null) {
  const [rows, empty] = [h("tbody"), h("div")];
  const pager = new Pager(marker, (task) => path`#/tasks-before/${task.task_id}`);
  return {
    title: "Tasks",
    element: h(
      "div",
      {},
      h("div.title", {}, h("h1", {}, "Tasks"), marker && h("a", { href: "#/tasks" }, "Back to the newest")),
      h("div.card.scrolls", {}, h("table", {}, headings(COLUMNS), rows)),
      empty,
      pager.element,
    ),
    async refresh() {
      const tasks = await pager.fetch("/overview/tasks");
      showEach(rows, tasks, { key: (task) => task.task_id, create: () => h("tr"), update: (row, task) => show(row, task, drawRow) });
      show(empty, tasks.length > 0, (some) => !some && note("There are no tasks."));
    },
  };
}

function drawRow(task) {
  return cells(COLUMNS, [
    [taskLink(task.task_id, titleOf(task)), task.cluster && ` ${task.cluster}`],
    taskBadge(task),
    [drawProgress(task), task.failure && h("div.prose", {}, task.failure)],
    time(task.created),
    hasEnded(task) && duration(secondsBetween(task.created, task.updated)),
    task.created_by,
    h("code.quiet", {}, shortId(task.task_id)),
  ]);
}

/** How far its subtasks have come. */
function drawProgress({ counts: byPhase, drifted }) {
  const counts = { ...byPhase, drifted, succeeded: byPhase.succeeded - drifted };
  const tally = PHASES.filter(({ key }) => counts[key]).map(({ key }) => `${number(counts[key])} ${key}`);
  const order = ["succeeded", "drifted", "failed", "untouched", "running", "waiting"].filter((key) => counts[key]);
  const pieces = order.map((key) => h("span", { "data-tone": phaseOf(key).tone, vars: { share: counts[key] } }));
  return tally.length > 0 && [h("span.progress", { "aria-hidden": "true" }, pieces), tally.join(", ")];
}
