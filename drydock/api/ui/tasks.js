// The task list, newest first.

import { get, path } from "./api.js";
import { h, show, showEach } from "./dom.js";
import { duration, number, secondsBetween, shortId } from "./format.js";
import { PHASES, cells, hasEnded, headings, note, progress, taskBadge, taskLink, time } from "./parts.js";

const PAGE = 50;

/** `marker` is the last task of the page before. */
export function tasksView(marker = null) {
  const rows = h("tbody");
  const footer = h("div.actions");
  const names = ["Task", "Status", "Subtasks", "Posted", "Took", "By", "Id"];
  return {
    title: "Tasks",
    element: h(
      "div",
      {},
      h("div.title", {}, h("h1", {}, "Tasks"), marker && h("a", { href: "#/tasks" }, "Back to the newest")),
      h("div.card.scrolls", {}, h("table", {}, headings(names), rows)),
      footer,
    ),
    async refresh() {
      const found = await get(path`/overview/tasks?limit=${PAGE + 1}&marker=${marker ?? ""}`);
      const tasks = found.slice(0, PAGE);
      showEach(rows, tasks, { key: (task) => task.task_id, create: () => h("tr"), update: (row, task) => show(row, task, drawRow) });
      show(footer, [tasks.length, found.length > PAGE && tasks.at(-1).task_id], ([total, last]) => [
        total === 0 && note("There are no tasks."),
        last && h("a", { href: path`#/tasks-before/${last}` }, "Older tasks"),
      ]);
    },
  };
}

function drawRow(task) {
  const present = PHASES.filter(({ key }) => task.counts[key]);
  const tally = present.map(({ key }) => `${number(task.counts[key])} ${key}`).join(", ");
  return cells([
    [taskLink(task.task_id, task.action), task.cluster && ` ${task.cluster}`],
    taskBadge(task),
    tally ? [progress(task.counts), tally] : h("span.clipped", { title: task.failure }, task.failure),
    time(task.created),
    hasEnded(task) && duration(secondsBetween(task.created, task.updated)),
    task.created_by,
    h("code.quiet", {}, shortId(task.task_id)),
  ]);
}
