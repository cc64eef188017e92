// The site: every rack, with its nodes.

import { get, path } from "./api.js";
import { arrowKeys, h, show, showEach } from "./dom.js";
import { byName, counted } from "./format.js";
import { Filter, card, lockText, mark, nodeLink, note, table, taskLink, time } from "./parts.js";

const KINDS = [
  { key: "failed", label: "Failed", tone: "bad" },
  { key: "busy", label: "Working", tone: "busy" },
  { key: "waiting", label: "Waiting", tone: "waiting" },
  { key: "deployed", label: "Deployed", tone: "good" },
  { key: "ready", label: "Ready", tone: "ready" },
  { key: "blank", label: "Not prepared", tone: "idle" },
];
const KIND_OF_STATE = { Deployed: "deployed", Ready: "ready" };
const MOST_IN_FULL = 96;

/** What is happening to a node counts for more than what it was left as. */
function kindOf({ state, activity }) {
  if (activity?.phase === "running") return "busy";
  if (activity?.phase === "waiting") return "waiting";
  if (activity?.phase === "failed" || state?.startsWith("Failed")) return "failed";
  return KIND_OF_STATE[state] ?? "blank";
}

export const toneOf = (node) => KINDS.find(({ key }) => key === kindOf(node)).tone;

export function summaryOf({ state, power, activity }) {
  if (activity?.phase === "running") return activity.step ?? activity.action;
  if (activity?.phase === "waiting") return `Waits for ${activity.action}`;
  if (activity?.phase === "failed" && !state?.startsWith("Failed")) {
    return `${state ? `${state}, ` : ""}${activity.action} failed`;
  }
  return state === "Deployed" && power === "off" ? "Deployed, off" : (state ?? "Not prepared");
}

export function racksView() {
  let nodes = [];
  const total = h("span.quiet");
  const failures = h("div");
  const locks = h("div");
  const racks = h("div.racks");
  const empty = h("div");
  const filter = new Filter(KINDS, "Find a node or rack", draw);
  const keepTabStop = arrowKeys(racks, ".node", { isGrid: true });

  function draw() {
    const shown = filter.apply(nodes, kindOf, (node) => [node.name, node.rack]);
    const rackCount = new Set(nodes.map((node) => node.rack).filter(Boolean)).size;
    show(total, `${counted(nodes.length, "node")} in ${counted(rackCount, "rack")}`, String);
    show(failures, shown.filter((node) => kindOf(node) === "failed"), drawFailures);
    show(locks, shown.filter((node) => node.lock).map(({ name, rack, lock }) => ({ name, rack, lock })), drawLocks);
    racks.classList.toggle("dense", shown.length > MOST_IN_FULL);
    showEach(racks, byRack(shown), { key: ([name]) => name, create: newRack, update: updateRack });
    keepTabStop();
    const why = nodes.length ? "No node matches." : "No task has read a design yet. Post verify_site, and its racks appear here.";
    show(empty, shown.length ? null : why, (text) => text && note(text));
  }

  return {
    title: "Racks",
    element: h("div", {}, h("div.title", {}, h("h1", {}, "Racks"), total), filter.element, racks, empty, failures, locks),
    async refresh() {
      nodes = (await get("/overview/nodes")).sort((a, b) => byName(a.name, b.name));
      draw();
    },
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
      show(slot, [toneOf(node), summaryOf(node), node.activity?.failure, node.lock], ([tone, summary, failure, lock]) => {
        slot.dataset.tone = tone;
        slot.title = [`${node.name}: ${summary}`, lock && lockText(lock), failure].filter(Boolean).join("\n");
        slot.setAttribute("aria-label", `${node.name}: ${summary}${lock ? ", locked" : ""}`);
        return [mark(tone), h("span.name", {}, node.name), lock && mark("locked"), h("span.summary", {}, summary)];
      }),
  });
}

function drawFailures(nodes) {
  const rows = nodes.slice(0, MOST_IN_FULL).map(({ name, rack, state, activity }) => {
    const failed = activity?.phase === "failed";
    return [nodeLink(name), rack, failed && taskLink(activity.parent_task_id, activity.action), failed ? activity.failure : state];
  });
  const more = nodes.length > rows.length && note(`And ${nodes.length - rows.length} more. Search to narrow the list.`);
  return rows.length > 0 && card("Failed nodes", h("div.last-wraps", {}, table(["Node", "Rack", "Task", "Cause"], rows)), more);
}

function drawLocks(nodes) {
  const rows = nodes.map(({ name, rack, lock }) => [nodeLink(name), rack, lock.locked_by, time(lock.locked_at), lock.reason]);
  return rows.length > 0 && card("Locked nodes", h("div.last-wraps", {}, table(["Node", "Rack", "By", "Since", "Reason"], rows)));
}
