// One node: its hardware, its design, its tasks and their logs.

import { get, getPart, path } from "./api.js";
import { h, show } from "./dom.js";
import { drawInventory } from "./hardware.js";
import { Logs } from "./logs.js";
import { badge, card, driftText, facts, image, kindOfSubtask, lockText, mark, note, notice, phaseOf, problem, proseTable, taskLink, time } from "./parts.js";
import { summaryOf, toneOf } from "./racks.js";
import { messageTable } from "./task.js";

export function nodeView(name) {
  const [state, about, notices, inventory, design, history, messages] = Array.from({ length: 7 }, () => h("div"));
  const logs = new Logs();
  let asOf;

  async function refresh() {
    const node = await get(path`/overview/nodes/${name}`);
    // The rest changes only when a step ends.
    if (JSON.stringify(node) === asOf) return;
    const telling = new Set([...node.failures, node.activity].filter(Boolean).map((one) => one.task_id));
    const [record, designed, data, ...subtasks] = await Promise.all([
      node.state ? getPart(path`/nodes/${name}`) : {},
      getPart(path`/nodes/${name}/design`),
      getPart(path`/nodes/${name}/builddata`),
      ...[...telling].map((id) => getPart(path`/tasks/${id}`)),
    ]);
    show(state, node, () => badge({ tone: toneOf(node), label: summaryOf(node) }));
    show(about, [node, record.value?.bmc, record.value?.image], () => drawFacts(node, record.value));
    show(notices, [node.lock, node.failures, node.drift], () => drawNotices(node));
    show(inventory, record.value?.inventory, drawInventory);
    show(design, designed, drawDesign);
    show(history, node.history, drawHistory);
    show(messages, subtasks.flatMap(({ value }) => (value ? [[value.action, value.result.details.messageList]] : [])), drawMessages);
    logs.update(data);
    asOf = JSON.stringify(node);
  }

  const left = h("div", {}, card("Hardware", inventory), logs.element, history, messages);
  const heading = h("div.title", {}, h("h1", {}, name), state);
  const element = h("div", {}, heading, about, notices, h("div.columns", {}, left, card("Effective design", design)));
  return { title: name, element, refresh };
}

function drawFacts({ rack, state, power, cluster, activity }, record) {
  return facts([
    ["Rack", rack],
    ["State", state ?? "No record yet"],
    ["Power, as last seen", power],
    ["BMC", record?.bmc && h("code", {}, record.bmc)],
    ["Image", record?.image && image(record.image.name, record.image.sha256)],
    ["Cluster", cluster && h("a", { href: "#/clusters" }, cluster)],
    ["Latest task", activity && taskLink(activity.parent_task_id, activity.action)],
    ["Waits for", activity?.waiting_for],
  ]);
}

function drawNotices({ lock, failures, drift }) {
  const source = (one) => h("div.quiet", {}, taskLink(one.parent_task_id, one.action), ", ", time(one.created));
  return [
    lock && h("p.lock", {}, mark("locked"), lockText(lock)),
    failures.map((one) => problem(one.failure, source(one))),
    drift && notice("warn", drift.findings.map(driftText).join("\n"), source(drift)),
  ];
}

function drawDesign({ value, refusal }) {
  if (!value) return note(`${refusal}.`);
  const source = value.deployed ? "As of the node's last install or adoption." : "As a task last read it: not installed yet.";
  return [note(source, " BMC credentials are masked."), h("pre.outline", {}, outline(value.design, ""))];
}

const isNested = (value) => typeof value === "object" && value !== null;
const isEmpty = (value) => value === null || value === "" || (isNested(value) && !Object.keys(value).length);

/** Like YAML, without what is empty. */
function outline(map, indent, firstIndent = indent) {
  return Object.entries(map)
    .filter(([, value]) => !isEmpty(value))
    .map(([key, value], index) => [index ? indent : firstIndent, h("span.key", {}, `${key}:`), outlineValue(value, indent)]);
}

function outlineValue(value, indent) {
  if (!isNested(value)) return ` ${value}\n`;
  if (!Array.isArray(value)) return ["\n", outline(value, `${indent}  `)];
  if (!value.some(isNested)) return ` [${value.join(", ")}]\n`;
  return ["\n", value.map((item) => outline(item, `${indent}    `, `${indent}  - `))];
}

function drawHistory(tasks) {
  const rows = tasks.map((task) => [taskLink(task.parent_task_id, task.action), badge(phaseOf(kindOfSubtask(task))), time(task.created), task.failure]);
  return rows.length > 0 && card("Tasks", proseTable(["Task", "Status", "Posted", "Cause"], rows));
}

const drawMessages = (ofTasks) => ofTasks.map(([action, said]) => said.length > 0 && card(`Messages of ${action}`, messageTable(said)));
