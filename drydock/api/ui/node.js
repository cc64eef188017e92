// One node: what is wrong with it, its hardware, its design, its tasks and their logs.

import { get, getPart, path } from "./api.js";
import { drawCertificates } from "./certificates.js";
import { h, show } from "./dom.js";
import { sentence, withoutScreen } from "./format.js";
import { drawReading, healthNotice } from "./hardware.js";
import { drawInventory } from "./inventory.js";
import { Logs } from "./logs.js";
import { badge, card, diff, driftText, facts, image, kindOfSubtask, lockText, mark, note, notice, phaseOf, problem, proseTable, taskLink, time } from "./parts.js";
import { summaryOf, toneOf } from "./racks.js";
import { messageTable } from "./task.js";

export function nodeView(name) {
  const [state, about, notices, rescue, certificates, inventory, reading, accepted, design, history, messages] = Array.from({ length: 11 }, () => h("div"));
  const logs = new Logs(name);
  let asOf;

  async function refresh() {
    const node = await get(path`/overview/nodes/${name}`);
    const moment = JSON.stringify(node);
    // The rest changes only when a step ends, except that a rescue's ramdisk may fall silent.
    if (moment !== asOf) await refreshAll(node);
    else if (node.state === "Rescue mode") await refreshRecord(node);
    asOf = moment;
    await logs.follow(node.activity);
  }

  async function refreshRecord(node) {
    const { value: record } = node.state ? await getPart(path`/nodes/${name}`) : {};
    show(about, [node, record?.bmc, record?.image], () => drawFacts(node, record));
    show(rescue, record?.rescue, (stay) => stay && drawRescue(stay));
    show(inventory, record?.inventory, drawInventory);
  }

  async function refreshAll(node) {
    const telling = new Set([...node.failures, node.activity].filter(Boolean).map((one) => one.task_id));
    const [[hardware, designed, data, signed], subtasks] = await Promise.all([
      Promise.all(["hardware", "design", "builddata", "certificates"].map((part) => getPart(path`/nodes/${name}/${part}`))),
      Promise.all([...telling].map((id) => getPart(path`/tasks/${id}`))),
      refreshRecord(node),
    ]);
    show(state, node, () => badge({ tone: toneOf(node), label: summaryOf(node) }));
    show(notices, [node.lock, node.failures, node.drift, hardware], () => [drawNotices(node), hardware.value && healthNotice(hardware.value)]);
    show(certificates, [signed.value ?? [], node.state], drawCertificates);
    show(reading, hardware.value, drawReading);
    show(accepted, acceptancesIn(data.value ?? [], node.history), drawAcceptances);
    show(design, designed, drawDesign);
    show(history, node.history, drawHistory);
    show(messages, subtasks.flatMap(({ value }) => (value ? [[value.action, value.result.details.messageList]] : [])), drawMessages);
    logs.showStored(data);
  }

  const left = h("div", {}, rescue, certificates, logs.element, card("Hardware", inventory), reading, history, messages);
  const right = h("div", {}, accepted, card("Effective design", design));
  const heading = h("div.title", {}, h("h1", {}, name), state);
  return { title: name, element: h("div", {}, heading, about, notices, h("div.columns", {}, left, right)), refresh };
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
  const source = (one) => h("span.source", {}, taskLink(one.parent_task_id, one.action), ", ", time(one.created));
  return [
    lock && h("p.lock", {}, mark("locked"), lockText(lock)),
    failures.map((one) => problem(one.failure, source(one))),
    drift && notice("warn", drift.findings.map(driftText).join("\n"), source(drift)),
  ];
}

function drawRescue({ former_state: former, since, address, host_key: key, fingerprint, is_up: isUp }) {
  return card(
    "Rescue mode",
    !isUp && notice("warn", "The ramdisk is not up. rescue_nodes starts it again."),
    facts([
      ["Log in", address && h("code", {}, `ssh root@${address}`)],
      ["Fingerprint", fingerprint && h("code", {}, fingerprint)],
      ["Host key", key && h("code", {}, key)],
      ["Since", time(since)],
      ["After unrescue_nodes", former],
    ]),
  );
}

/** The task is known for as long as it is among the node's latest. */
function acceptancesIn(buildData, history) {
  return buildData
    .filter((one) => one.generator === "accept:design")
    .map((one) => ({ ...JSON.parse(one.data_element), at: one.collected_date, task: history.find((task) => task.task_id === one.task_id) }));
}

function drawAcceptances(acceptances) {
  const drawOne = ({ at, task, before, fields }) => [
    h("p", {}, task ? [taskLink(task.parent_task_id, time(at)), task.created_by && ` by ${task.created_by}`] : time(at)),
    diff(fields) || note(before ? "Nothing differed." : "The design that it ran was not on record."),
  ];
  return acceptances.length > 0 && card("Accepted without an install", acceptances.map(drawOne));
}

function drawDesign({ value, refusal }) {
  if (!value) return note(sentence(refusal));
  const source = value.deployed ? "As of the node's last install, adoption or acceptance." : "As a task last read it: not installed yet.";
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
  const rows = tasks.map((task) => [taskLink(task.parent_task_id, task.action), badge(phaseOf(kindOfSubtask(task))), time(task.created), task.created_by, withoutScreen(task.failure)]);
  return rows.length > 0 && card("Tasks", proseTable(["Task", "Status", "Posted", "By", "Cause"], rows));
}

const drawMessages = (ofTasks) => ofTasks.map(([action, said]) => said.length > 0 && card(`Messages of ${action}`, messageTable(said)));
