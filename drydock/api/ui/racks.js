// The site: every rack, with its nodes.

import { path } from "./api.js";
import { arrowKeys, h, show, showEach } from "./dom.js";
import { byName, counted, withoutScreen } from "./format.js";
import { Filter, LargePages, card, driftText, lockText, mark, nodeLink, note, proseTable, taskLink, time } from "./parts.js";

const KINDS = [
  { key: "failed", label: "Failed", tone: "bad" },
  { key: "drifted", label: "Drifted", tone: "warn" },
  { key: "rescued", label: "In rescue", tone: "rescue" },
  { key: "busy", label: "Working", tone: "busy" },
  { key: "waiting", label: "Waiting", tone: "waiting" },
  { key: "deployed", label: "Deployed", tone: "good" },
  { key: "ready", label: "Ready", tone: "ready" },
  { key: "blank", label: "Not prepared", tone: "idle" },
];
const KIND_OF_STATE = { Deployed: "deployed", Ready: "ready" };
const MOST_IN_FULL = 96;

const isInFailedState = ({ state }) => Boolean(state?.startsWith("Failed"));
const hasFailed = (node) => node.failures.length > 0 || isInFailedState(node);

/** What is happening to a node counts for more than what it was left as. */
function kindOf(node) {
  if (node.activity?.phase === "running") return "busy";
  if (node.activity?.phase === "waiting") return "waiting";
  if (node.state === "Rescue mode") return "rescued";
  if (hasFailed(node)) return "failed";
  return node.drift ? "drifted" : (KIND_OF_STATE[node.state] ?? "blank");
}

export const toneOf = (node) => KINDS.find(({ key }) => key === kindOf(node)).tone;

export function summaryOf(node) {
  const { state, power, activity, failures, drift } = node;
  if (activity?.phase === "running") return activity.step ?? activity.action;
  if (activity?.phase === "waiting") return `Waits for ${activity.action}`;
  if (isInFailedState(node)) return state;
  if (failures.length) return `${state ? `${state}, ` : ""}${failures[0].action} failed`;
  return [state ?? "Not prepared", state === "Deployed" && power === "off" && "off", drift && "drifted"].filter(Boolean).join(", ");
}

export function racksView() {
  let nodes = [];
  const total = h("span.quiet");
  const [racks, empty, failures, drift, locks] = ["div.racks", "div", "div", "div", "div"].map((spec) => h(spec));
  const filter = new Filter(KINDS, "Find a node or rack", draw);
  const keepTabStop = arrowKeys(racks, ".node", { isGrid: true });
  const pages = new LargePages("nodes", refresh);

  async function refresh() {
    nodes = (await pages.fetch("/overview/nodes", (all) => all, (node) => node.name)).sort((a, b) => byName(a.name, b.name));
    draw();
  }

  function draw() {
    const shown = filter.apply(nodes, kindOf, (node) => [node.name, node.rack]);
    const rackCount = new Set(nodes.map((node) => node.rack).filter(Boolean)).size;
    show(total, `${counted(nodes.length, "node")} in ${counted(rackCount, "rack")}`, String);
    show(failures, shown.filter(hasFailed).flatMap(failuresOf), drawFailures);
    show(drift, shown.filter((node) => node.drift).map(({ name, rack, drift }) => ({ name, rack, ...drift })), drawDrift);
    show(locks, shown.filter((node) => node.lock).map(({ name, rack, lock }) => ({ name, rack, lock })), drawLocks);
    racks.style.setProperty("--letters", nodes.reduce((most, node) => Math.max(most, node.name.length), 0));
    racks.classList.toggle("dense", shown.length > MOST_IN_FULL);
    showEach(racks, byRack(shown), { key: ([name]) => name, create: newRack, update: updateRack });
    keepTabStop();
    const why = nodes.length ? "No node matches." : "No task has read a design yet. Post verify_site, and its racks appear here.";
    show(empty, shown.length ? null : why, (text) => text && note(text));
  }

  return {
    title: "Racks",
    element: h("div", {}, h("div.title", {}, h("h1", {}, "Racks"), total), pages.element, filter.element, failures, racks, empty, drift, locks),
    refresh,
  };
}

function byRack(nodes) {
  return [...Map.groupBy(nodes, (node) => node.rack)].sort(([a], [b]) => !a - !b || byName(a, b));
}

function newRack([name]) {
  const title = name ?? "No rack";
  return h("section.rack", {}, h("h2", { title }, h("span", {}, title), h("span.quiet")), h("div.slots"));
}

function updateRack(rack, [, nodes]) {
  show(rack.querySelector(".quiet"), nodes.length, String);
  showEach(rack.lastChild, nodes, {
    key: (node) => node.name,
    create: (node) => h("a.node", { href: path`#/nodes/${node.name}`, tabindex: -1 }),
    update: (slot, node) =>
      show(slot, [toneOf(node), summaryOf(node), node.failures[0]?.failure, node.lock], ([tone, summary, failure, lock]) => {
        slot.dataset.tone = tone;
        slot.title = [`${node.name}: ${summary}`, lock && lockText(lock), withoutScreen(failure)].filter(Boolean).join("\n");
        slot.setAttribute("aria-label", `${node.name}: ${summary}${lock ? ", locked" : ""}`);
        return [mark(tone), h("span.name", {}, node.name), lock && mark("locked"), h("span.summary", {}, summary)];
      }),
  });
}

/** The task that failed may have been purged since. */
const failuresOf = ({ name, rack, state, failures }) => (failures.length ? failures : [{ failure: state }]).map((one) => ({ name, rack, ...one }));

const drawFailures = (failures) =>
  listing("Failed nodes", ["Task", "Cause"], failures, (one) => [one.action && taskLink(one.parent_task_id, one.action), withoutScreen(one.failure)]);

const drawDrift = (checks) =>
  listing("Drifted nodes", ["Checked", "Found"], checks, (one) => [taskLink(one.parent_task_id, time(one.created)), one.findings.map(driftText).join("\n")]);

const drawLocks = (nodes) => listing("Locked nodes", ["By", "Since", "Reason"], nodes, ({ lock }) => [lock.locked_by, time(lock.locked_at), lock.reason]);

function listing(title, columns, items, cellsOf) {
  const rows = items.slice(0, MOST_IN_FULL).map((one) => [nodeLink(one.name), one.rack, ...cellsOf(one)]);
  const more = items.length > rows.length && note(`And ${items.length - rows.length} more. Search to narrow the list.`);
  return rows.length > 0 && card(title, proseTable(["Node", "Rack", ...columns], rows), more);
}
