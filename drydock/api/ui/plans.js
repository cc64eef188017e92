// Plans: the latest ones, and one as a diff.

import { get, path, post } from "./api.js";
import { h, show } from "./dom.js";
import { byName, counted, number, shortId } from "./format.js";
import { Filter, badge, card, facts, nodeLink, note, problem, table, taskLink, time } from "./parts.js";

const KINDS = [
  { key: "remove", label: "Remove", tone: "bad" },
  { key: "reinstall", label: "Reinstall", tone: "warn" },
  { key: "install", label: "Install", tone: "add" },
  { key: "relabel", label: "Relabel", tone: "ready" },
];

const planLink = (id) => h("a", { href: path`#/plans/${id}` }, shortId(id));

function summaryOf({ counts }) {
  const present = KINDS.filter(({ key }) => counts[key]);
  return present.map(({ key }) => `${number(counts[key])} to ${key}`).join(", ") || "No changes";
}

export function plansView() {
  const list = h("div");
  const drawRow = (plan) => [
    planLink(plan.plan_id),
    summaryOf(plan),
    plan.task_id ? taskLink(plan.task_id) : "Not applied",
    time(plan.created),
    plan.created_by,
    h("code", {}, plan.design_ref),
  ];
  const names = ["Plan", "Changes", "Applied by", "Made", "By", "Design"];
  return {
    title: "Plans",
    element: h("div", {}, h("div.title", {}, h("h1", {}, "Plans")), planForm(), list),
    async refresh() {
      show(list, await get("/plans"), (plans) =>
        plans.length
          ? h("div.card.last-wraps", {}, table(names, plans.map(drawRow)))
          : note("There are no plans. A plan shows what a design would do to the site, and changes nothing."),
      );
    },
  };
}

function planForm() {
  const hint = "Design reference, such as file:///srv/site.yaml";
  const field = h("input", { required: true, placeholder: hint, "aria-label": "Design reference", spellcheck: "false" });
  const outdated = h("input", { type: "checkbox" });
  const button = h("button.primary", {}, "Make a plan");
  const outcome = h("div", { role: "alert" });
  async function submit(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      const plan = await post("/plans", { design_ref: field.value.trim(), reinstall_outdated: outdated.checked });
      location.hash = path`#/plans/${plan.plan_id}`;
    } catch (error) {
      outcome.replaceChildren(problem(error.message));
    }
    button.disabled = false;
  }
  return [h("form.inline", { onsubmit: submit }, field, h("label", {}, outdated, "Reinstall nodes whose image is out of date"), button), outcome];
}

export function planView(id) {
  const [summary, about, changes, notes, command] = [h("span.quiet"), h("div"), h("div"), h("div"), h("div")];
  const filter = new Filter(KINDS, "Find a node or field", draw);
  let plan;

  function draw() {
    const shown = filter.apply(plan.changes, (one) => one.change, (one) => [one.node, ...one.reasons]);
    const none = plan.changes.length ? "No node matches." : plan.notes.length ? "The plan changes no node." : "The nodes match the design.";
    show(changes, shown, () => (shown.length ? alike(shown).map(drawGroup) : note(none)));
  }

  return {
    title: `Plan ${shortId(id)}`,
    element: h("div", {}, h("div.title", {}, h("h1", {}, `Plan ${shortId(id)}`), summary), about, filter.element, changes, notes, command),
    async refresh() {
      plan = await get(path`/plans/${id}`);
      const wiped = plan.changes.filter((one) => one.wipes).length;
      show(summary, summaryOf(plan) + (wiped ? `. Wipes ${counted(wiped, "node")}.` : "."), String);
      show(about, plan.task_id, () => drawFacts(plan));
      show(notes, plan.notes, drawNotes);
      show(command, !plan.task_id && plan.changes.length > 0, (isOpen) => isOpen && drawCommand(plan));
      filter.element.hidden = !plan.changes.length;
      draw();
      return false;
    },
  };
}

function drawFacts(plan) {
  return facts([
    ["Made", time(plan.created)],
    ["By", plan.created_by],
    ["Applied by", plan.task_id ? taskLink(plan.task_id) : "Not applied"],
    ["Design", h("code", {}, plan.design_ref)],
    ["Filter", plan.node_filter && h("code", {}, JSON.stringify(plan.node_filter))],
  ]);
}

function drawCommand({ plan_id: id, changes }) {
  const installs = changes.some((one) => one.change === "install");
  return card(
    "To apply it",
    h("pre", {}, `drydock apply --plan ${id}${installs ? " --install-blank" : ""}`),
    installs && note("--install-blank approves the installs. A node that turns out to run a system or to hold data is left alone."),
    changes.some((one) => one.wipes && one.change !== "install") && note("It asks for the name of each node to be reinstalled or removed."),
  );
}

/** Nodes with the same note share a row. */
function drawNotes(notes) {
  const rows = [...Map.groupBy(notes, (one) => one.note)].map(([text, group]) => [
    h("p.names", {}, group.map((one) => [nodeLink(one.node), " "])),
    text,
  ]);
  return rows.length > 0 && card("Notes", h("div.last-wraps", {}, table(["Nodes", "Note"], rows)));
}

/** `reasons` ends with one line per field. */
const causesOf = ({ reasons, fields }) => reasons.slice(0, reasons.length - fields.length);

/** An edit to a profile changes hundreds of nodes in the same way, and is shown once. The gravest kind is first. */
function alike(changes) {
  const rank = ({ change }) => KINDS.findIndex(({ key }) => key === change);
  const sorted = changes.toSorted((a, b) => rank(a) - rank(b) || byName(a.node, b.node));
  return [...Map.groupBy(sorted, (one) => JSON.stringify([one.change, causesOf(one), one.fields])).values()];
}

function drawGroup(group) {
  const [first] = group;
  const nodes = group.map((one) => [nodeLink(one.node), one.disks.join("; ")]);
  const where = first.wipes
    ? h("div.last-wraps", {}, table(["Node", "Disks to be wiped"], nodes))
    : h("p.names", {}, nodes.map(([link]) => [link, " "]));
  return h(
    "section.card.change",
    {},
    h("h2", {}, badge(KINDS.find(({ key }) => key === first.change)), " ", group.length > 1 ? counted(group.length, "node") : first.node),
    causesOf(first).map((text) => note(text[0].toUpperCase() + text.slice(1))),
    first.fields.length > 0 && h("div.diff", {}, first.fields.map(drawField)),
    group.length > 12 ? h("details", {}, h("summary", {}, first.wipes ? "Nodes, and the disks to be wiped" : "Nodes"), where) : where,
  );
}

const drawField = ({ field, before, after }) => [
  before !== null && h("del", {}, `- ${field}: ${before}`),
  after !== null && h("ins", {}, `+ ${field}: ${after}`),
];
