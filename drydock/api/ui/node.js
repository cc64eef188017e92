// One node: its hardware, its design, its tasks and their logs.

import { ApiError, get, getPart, path } from "./api.js";
import { h, show, showEach } from "./dom.js";
import { diskSize, number } from "./format.js";
import { badge, card, facts, image, lockText, mark, note, problem, table, taskBadge, taskLink, time } from "./parts.js";
import { summaryOf, toneOf } from "./racks.js";
import { messageTable } from "./task.js";

export function nodeView(name) {
  const [state, about, lock, failure, hardware, design, history, messages, logs, noLogs] = Array.from({ length: 10 }, () => h("div"));
  let asOf;

  async function refresh() {
    const [node] = await get(path`/overview/nodes?name=${name}`);
    if (!node) throw new ApiError(404, `Node ${name} is not known`);
    // The rest changes only when a step ends.
    if (JSON.stringify(node) === asOf) return;
    const { activity } = node;
    const [record, designed, data, subtask] = await Promise.all([
      node.state ? getPart(path`/nodes/${name}`) : {},
      getPart(path`/nodes/${name}/design`),
      node.state ? getPart(path`/nodes/${name}/builddata`) : {},
      activity ? getPart(path`/tasks/${activity.task_id}`) : {},
    ]);
    show(state, node, () => badge({ tone: toneOf(node), label: summaryOf(node) }));
    show(about, [node, record.value?.bmc, record.value?.image], () => drawFacts(node, record.value));
    show(lock, node.lock, (held) => held && h("p.lock", {}, mark("locked"), lockText(held)));
    show(failure, activity?.failure, (text) => text && problem(text));
    show(hardware, record.value?.inventory, drawHardware);
    show(design, designed, drawDesign);
    show(history, record.value?.history ?? [], drawHistory);
    show(messages, subtask.value?.result.details.messageList ?? [], (said) => {
      return said.length > 0 && card(`Messages of ${activity.action}`, messageTable(said));
    });
    const found = (data.value ?? []).filter((one) => one.generator !== "inventory");
    showEach(logs, found, { key: (one) => `${one.task_id} ${one.generator} ${one.collected_date}`, create: newLog });
    show(noLogs, !found.length && (data.status === 403 ? `${data.refusal}.` : "None yet."), (text) => text && note(text));
    asOf = JSON.stringify(node);
  }

  const left = h("div", {}, card("Hardware", hardware), card("Logs", logs, noLogs), history, messages);
  const heading = h("div.title", {}, h("h1", {}, name), state);
  const element = h("div", {}, heading, about, lock, failure, h("div.columns", {}, left, card("Effective design", design)));
  return { title: name, element, refresh };
}

function drawFacts({ rack, state, power, activity }, record) {
  return facts([
    ["Rack", rack],
    ["State", state ?? "No record yet"],
    ["Power, as last seen", power],
    ["BMC", record?.bmc && h("code", {}, record.bmc)],
    ["Image", record?.image && image(record.image.name, record.image.sha256)],
    ["Latest task", activity && taskLink(activity.parent_task_id, activity.action)],
    ["Waits for", activity?.waiting_for],
  ]);
}

const joined = (...parts) => parts.filter(Boolean).join(" ");

function drawHardware(inventory) {
  if (!inventory) return note("Not inspected yet. prepare_nodes does that.");
  const { vendor, product, serial, uuid, cpu_count, cpu_model, memory_mib, boot_mode, disks, nics } = inventory;
  return [
    facts([
      ["Model", joined(vendor, product)],
      ["Serial", serial],
      ["CPUs", joined(String(cpu_count), cpu_model && `× ${cpu_model}`)],
      ["Memory", `${number(Math.round(memory_mib / 102.4) / 10)} GiB`],
      ["Boot", boot_mode.toUpperCase()],
      ["UUID", uuid && h("code", {}, uuid)],
    ]),
    table(
      ["Disk", "Size", "Kind", "Model", "Serial"],
      disks.map((disk) => [disk.name, diskSize(disk.size), disk.rotational ? "HDD" : "SSD", disk.model, disk.serial]),
    ),
    table(
      ["NIC", "MAC", "Bus", "Switch and port"],
      nics.map(({ name, mac, bus_addresses, neighbour }) => [
        name,
        h("code", {}, mac),
        bus_addresses.join(" "),
        neighbour && joined(neighbour.name ?? neighbour.chassis, neighbour.port),
      ]),
    ),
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
  const rows = tasks.map((task) => [taskLink(task.parent_task_id, task.action), taskBadge(task), time(task.created), task.failure]);
  return rows.length > 0 && card("Tasks", h("div.last-wraps", {}, table(["Task", "Status", "Posted", "Cause"], rows)));
}

/** Opens at its end, where the reason for a failure is. */
function newLog({ generator, collected_date: collected, data_element: text }) {
  const body = h("pre", { tabindex: 0, role: "log", "aria-label": generator }, text);
  const toEnd = () => (body.scrollTop = body.scrollHeight);
  return h("details.log", { ontoggle: toEnd }, h("summary", {}, generator, " ", h("span.quiet", {}, time(collected))), body);
}
