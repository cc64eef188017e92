// Plans: the latest ones, and one as a diff.

import { get, path, post } from "./api.js";
import { h, show } from "./dom.js";
import { byName, capitalised, counted, duration, filterText, joined, number, secondsBetween, sentence, shortId } from "./format.js";
import { Filter, Pager, attempt, badge, card, diff, facts, nodeLink, note, notice, problem, proseTable, taskLink, time } from "./parts.js";

const KINDS = [
  { key: "remove", label: "Remove", tone: "bad" },
  { key: "reinstall", label: "Reinstall", tone: "warn" },
  { key: "install", label: "Install", tone: "add" },
  { key: "configure", label: "Configure", tone: "busy" },
  { key: "relabel", label: "Relabel", tone: "ready" },
];

// How the planner begins a reason when the last reading of the hardware rules a change out, or casts doubt on it.
const WILL_FAIL = /^applying will fail/;
const MAY_FAIL = /applying (may fail|will stop)/;

const planLink = (id) => h("a", { href: path`#/plans/${id}` }, shortId(id));

const onlyReboots = (change) => change.reboots > 0 && !change.wipes;

/** One that also wipes drives to make a volume cannot first see that they are blank. */
const isPlainInstall = ({ change, drives }) => change === "install" && !drives.length;

function summaryOf({ counts }) {
  const present = KINDS.filter(({ key }) => counts[key]);
  return present.map(({ key }) => `${number(counts[key])} to ${key}`).join(", ") || "No changes";
}

/** `marker` is the last plan of the page before. */
export function plansView(marker = null) {
  const list = h("div");
  const pager = new Pager(marker, (plan) => path`#/plans-before/${plan.plan_id}`);
  const heading = h("div.title", {}, h("h1", {}, "Plans"), marker && h("a", { href: "#/plans" }, "Back to the newest"));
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
    element: h("div", {}, heading, planForm(), list, pager.element),
    async refresh() {
      show(list, await pager.fetch("/plans"), (plans) =>
        plans.length
          ? h("div.card", {}, proseTable(names, plans.map(drawRow)))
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
  const submit = attempt(button, outcome, async () => {
    const plan = await post("/plans", { design_ref: field.value.trim(), reinstall_outdated: outdated.checked });
    outcome.replaceChildren();
    location.hash = path`#/plans/${plan.plan_id}`;
  });
  return [h("form.inline", { onsubmit: submit }, field, h("label", {}, outdated, "Reinstall nodes whose image is out of date"), button), outcome];
}

export function planView(id) {
  const [summary, about, stale, changes, notes, command] = ["span.quiet", "div", "div", "div", "div", "div"].map((spec) => h(spec));
  const filter = new Filter(KINDS, "Find a node or field", draw);
  let plan;

  function draw() {
    const shown = filter.apply(plan.changes, (one) => one.change, (one) => [one.node, ...one.reasons]);
    const none = plan.changes.length ? "No node matches." : plan.notes.length ? "The plan changes no node." : "The nodes match the design.";
    const clusters = new Map(Object.entries(plan.outlook?.members ?? {}));
    show(changes, [shown, [...clusters]], () => (shown.length ? alike(shown).map((group) => drawGroup(group, plan.created, clusters)) : note(none)));
  }

  return {
    title: `Plan ${shortId(id)}`,
    element: h("div", {}, h("div.title", {}, h("h1", {}, `Plan ${shortId(id)}`), summary), about, stale, filter.element, changes, notes, command),
    async refresh() {
      plan = await get(path`/plans/${id}?outlook=true`);
      const cost = (verb, nodes) => nodes.length > 0 && `${verb} ${counted(nodes.length, "node")}`;
      const costs = [cost("Wipes", plan.changes.filter((one) => one.wipes)), cost("Reboots", plan.changes.filter(onlyReboots))];
      show(summary, [summaryOf(plan), ...costs].filter(Boolean).map(sentence).join(" "), String);
      show(about, plan.task_id, () => drawFacts(plan));
      show(notes, plan.notes, drawNotes);
      show(stale, plan.outlook?.stale, (why) => why && problem(`This plan is stale. ${sentence(why)}`));
      show(command, plan.outlook, (outlook) => outlook && !outlook.stale && plan.changes.length > 0 && drawCommand(plan));
      filter.element.hidden = !plan.changes.length;
      draw();
      return !plan.task_id;
    },
  };
}

function drawFacts(plan) {
  return facts([
    ["Made", time(plan.created)],
    ["By", plan.created_by],
    ["Applied by", plan.task_id ? taskLink(plan.task_id) : "Not applied"],
    ["Design", h("code", {}, plan.design_ref)],
    ["Filter", plan.node_filter && filterText(plan.node_filter)],
  ]);
}

/** The command is offered only if it would change a node, and never with --force. */
function drawCommand({ plan_id: id, changes, outlook: { refusals, members } }) {
  const [refused, clusters] = [refusals, members].map((byNode) => new Map(Object.entries(byNode)));
  const asMember = (node) => `it is a member of cluster ${clusters.get(node)}. Take it out with deploy_cluster and nodes_to_remove, or add --force`;
  const obstacleOf = ({ node, wipes, reasons }) =>
    refused.get(node) ?? (wipes && clusters.has(node) ? asMember(node) : reasons.find((text) => WILL_FAIL.test(text)));
  const [barred, free] = [changes.filter(obstacleOf), changes.filter((one) => !obstacleOf(one))];
  const installs = changes.some(isPlainInstall);
  const reboots = changes.some(onlyReboots);
  return card(
    "To apply it",
    free.length > 0 && [
      h("pre", {}, joined("drydock apply --plan", id, installs && "--install-blank", reboots && "--approve-reboots")),
      reboots && note("--approve-reboots approves the reboots that configuring the hardware takes."),
      installs && note("--install-blank approves the installs that change no RAID volume. One of those that finds a system or data leaves it alone."),
      changes.some((one) => one.wipes && !isPlainInstall(one)) && note("It asks for the name of each node that it would wipe."),
    ],
    barred.length > 0 && [
      problem(`As things are, ${free.length ? counted(barred.length, "node") : "every node"} would be refused, or fail.`),
      notesTable(barred.map((one) => ({ node: one.node, note: obstacleOf(one) }))),
    ],
  );
}

const drawNotes = (notes) => notes.length > 0 && card("Notes", notesTable(notes));

/** Nodes with the same note share a row. */
function notesTable(notes) {
  const rows = [...Map.groupBy(notes, (one) => one.note)].map(([text, group]) => [
    h("p.names", {}, group.map((one) => [nodeLink(one.node), " "])),
    text,
  ]);
  return proseTable(["Nodes", "Note"], rows);
}

/** `reasons` ends with one line per field. The age of a reading differs from node to node, and has a column instead. */
const causesOf = ({ reasons, fields }) => reasons.slice(0, reasons.length - fields.length).filter((text) => !text.startsWith("its hardware was read"));

/** A command in a cause names its node, which must not keep that node from those that change alike. */
const sharedCausesOf = (change) => causesOf(change).map((text) => text.replaceAll(` ${change.node}\``, " NAME`"));

/** An edit to a profile changes hundreds of nodes in the same way, and is shown once. The gravest kind is first. */
function alike(changes) {
  const rank = ({ change }) => KINDS.findIndex(({ key }) => key === change);
  const sorted = changes.toSorted((a, b) => rank(a) - rank(b) || byName(a.node, b.node));
  return [...Map.groupBy(sorted, (one) => JSON.stringify([one.change, sharedCausesOf(one), one.fields])).values()];
}

function drawCause(cause) {
  const text = capitalised(cause);
  if (WILL_FAIL.test(cause)) return problem(text);
  return MAY_FAIL.test(cause) ? notice("warn", text) : note(text);
}

function drawGroup(group, made, clusters) {
  const [first] = group;
  const columns = [
    group.some((one) => clusters.has(one.node)) && ["Member of cluster", (one) => clusters.get(one.node)],
    first.read_at && ["Hardware read", (one) => [time(one.read_at), `, ${duration(secondsBetween(one.read_at, made))} before the plan`]],
    first.wipes && ["Disks to be wiped", (one) => one.disks.join("\n")],
  ].filter(Boolean);
  const where = columns.length
    ? proseTable(["Node", ...columns.map(([name]) => name)], group.map((one) => [nodeLink(one.node), ...columns.map(([, cell]) => cell(one))]))
    : h("p.names", {}, group.map((one) => [nodeLink(one.node), " "]));
  return h(
    "section.card.change",
    {},
    h("h2", {}, badge(KINDS.find(({ key }) => key === first.change)), " ", group.length > 1 ? counted(group.length, "node") : first.node),
    (group.length > 1 ? sharedCausesOf : causesOf)(first).map(drawCause),
    diff(first.fields),
    group.length > 12 ? h("details", {}, h("summary", {}, first.wipes ? "Nodes, and the disks to be wiped" : "Nodes"), where) : where,
  );
}
