// What several views draw alike. Every tone has a shape as well as a colour, and comes with a word.

import { get, path } from "./api.js";
import { h, keepFocusNear, show } from "./dom.js";
import { counted, localTime, number, shortId } from "./format.js";

const PAGE = 50;
const LARGE_PAGE = 2000;

export const PHASES = [
  { key: "failed", label: "Failed", tone: "bad" },
  { key: "drifted", label: "Drifted", tone: "warn" },
  { key: "running", label: "Running", tone: "busy" },
  { key: "waiting", label: "Waiting", tone: "waiting" },
  { key: "succeeded", label: "Succeeded", tone: "good" },
  { key: "untouched", label: "Untouched", tone: "idle" },
];

export const phaseOf = (key) => PHASES.find((phase) => phase.key === key);

/** A drift check succeeds whatever it finds, but one that found drift is no good news. */
export const kindOfSubtask = ({ phase, findings }) => (phase === "succeeded" && findings.length ? "drifted" : phase);

export const isDryRun = (task) => Boolean(task.options.cluster?.dry_run);

export const titleOf = (task) => (isDryRun(task) ? `Dry run of ${task.action}` : task.action);

export const hasEnded = (task) => task.status === "complete" || task.status === "terminated";

export const mark = (tone) => h("span.mark", { "data-tone": tone, "aria-hidden": "true" });

export const badge = ({ tone, label }) => h("span.badge", { "data-tone": tone }, mark(tone), label);

export function taskBadge(task) {
  const { status, result, drifted } = task;
  if (status === "terminated") return badge({ tone: "idle", label: "Cancelled" });
  if (status === "terminating") return badge({ tone: "warn", label: "Cancelling" });
  if (status === "running") return badge(phaseOf("running"));
  if (status !== "complete") return badge(phaseOf("waiting"));
  if (result === "partial_success") return badge({ tone: "warn", label: "Partly failed" });
  if (result !== "success") return badge(phaseOf("failed"));
  if (isDryRun(task)) return badge({ tone: "idle", label: "Nothing changed" });
  return badge(drifted ? { tone: "warn", label: `Drift on ${counted(drifted, "node")}` } : phaseOf("succeeded"));
}

export const taskLink = (id, text = shortId(id)) => h("a", { href: path`#/tasks/${id}` }, text);

export const nodeLink = (name) => h("a", { href: path`#/nodes/${name}` }, name);

export const time = (text) => text && h("time", { title: `${text.slice(0, 19)} UTC` }, localTime(text));

export const lockText = ({ reason, locked_by: user, locked_at: at }) => `Locked${user ? ` by ${user}` : ""} at ${localTime(at)}: ${reason}`;

export const driftText = ({ kind, subject, expected, observed }) => `Drift in ${kind}, ${subject}: expected ${expected}, found ${observed}`;

export const image = (name, sha256) => h("div", {}, name, " ", h("code.quiet", { title: `SHA-256 ${sha256}` }, sha256.slice(0, 12)));

export const note = (...text) => h("p.note", {}, text);

export const notice = (tone, ...text) => h("p.notice", { "data-tone": tone }, mark(tone), h("span", {}, text));

export const problem = (...text) => notice("bad", text);

export const card = (title, ...content) => h("section.card", {}, h("h2", {}, title), content);

/** A part of a card that is closed until it is wanted. */
export const fold = (summary, ...content) => h("details.fold", {}, h("summary", {}, summary), content);

export const diff = (fields) => fields.length > 0 && h("div.diff", {}, fields.map(drawField));

const drawField = ({ field, before, after }) => [
  before !== null && h("del", {}, `- ${field}: ${before}`),
  after !== null && h("ins", {}, `+ ${field}: ${after}`),
];

/** Names and values. Those with no value are left out. */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.map(([name, value]) => (value ? h("div", {}, h("dt", {}, name), h("dd", {}, value)) : null)));

/** A narrow screen has no room for columns, so there each cell shows its own heading. */
export const cells = (names, values) => values.map((value, index) => h("td", { "data-heading": names[index] }, value));

export const headings = (names) => h("thead", {}, h("tr", {}, names.map((name) => h("th", { scope: "col" }, name))));

export const table = (names, rows) =>
  h("div.scrolls", {}, h("table", {}, headings(names), h("tbody", {}, rows.map((row) => h("tr", {}, cells(names, row))))));

/** For a cell that may be long, and is not the last. */
export const wrapped = (text) => text && h("span.wrapped", {}, text);

/** A table whose last column is prose, such as a cause. */
export const proseTable = (names, rows) => h("div.last-wraps", {}, table(names, rows));

/** A list that the service gives a page at a time. `older` makes the address of the page that follows an item. */
export class Pager {
  element = h("div.actions");
  #marker;
  #older;

  /** `marker` is the id of the last item of the page before. */
  constructor(marker, older) {
    this.#marker = marker;
    this.#older = older;
  }

  async fetch(route) {
    const found = await get(route + path`?limit=${PAGE + 1}&marker=${this.#marker ?? ""}`);
    show(this.element, found.length > PAGE && this.#older(found[PAGE - 1]), (href) => href && h("a", { href }, "Older"));
    return found.slice(0, PAGE);
  }
}

/** Pages of a list that most sites see whole. `turned` is called to draw another page. */
export class LargePages {
  element = h("div.actions.pages");
  #markers = [];
  #noun;
  #turned;

  constructor(noun, turned) {
    this.#noun = noun;
    this.#turned = turned;
  }

  /** `itemsIn` finds the list in a reply, which is cut to one page. `idOf` gives an item's marker. */
  async fetch(route, itemsIn, idOf) {
    const markers = this.#markers;
    const reply = await get(route + path`?limit=${LARGE_PAGE + 1}&marker=${markers.at(-1) ?? ""}`);
    if (markers !== this.#markers) return this.fetch(route, itemsIn, idOf);
    const items = itemsIn(reply);
    const next = items.splice(LARGE_PAGE).length > 0 && idOf(items.at(-1));
    const first = markers.length * LARGE_PAGE;
    show(this.element, [markers, next, items.length], () => (first > 0 || next) && [
      note(`Only ${this.#noun} ${number(first + 1)} to ${number(first + items.length)} are shown, counted and searched here.`),
      first > 0 && this.#button("Previous", markers.slice(0, -1)),
      next && this.#button("Next", [...markers, next]),
    ]);
    return reply;
  }

  #button(label, markers) {
    const [button, outcome] = [h("button", {}, label), h("div", { role: "alert" })];
    const turn = () => {
      this.#markers = markers;
      return this.#turned();
    };
    button.addEventListener("click", attempt(button, outcome, turn));
    return [button, outcome];
  }
}

/** A legend that is also a filter, and a search box. `changed` is called when either is used. */
export class Filter {
  #kind = null;
  #buttons;
  #search;

  constructor(kinds, searchLabel, changed) {
    const toggle = (key) => {
      this.#kind = this.#kind === key ? null : key;
      changed();
    };
    this.#buttons = kinds.map((kind) => [kind, h("button.chip", { hidden: true, onclick: () => toggle(kind.key) })]);
    this.#search = h("input", { type: "search", placeholder: searchLabel, "aria-label": searchLabel, oninput: changed });
    this.element = h("div.filter", { role: "search" }, this.#buttons.map(([, button]) => button), this.#search);
  }

  /** Count the items of each kind, and return those that the reader has asked for. */
  apply(items, kindOf, textOf) {
    for (const [kind, button] of this.#buttons) {
      const total = items.filter((item) => kindOf(item) === kind.key).length;
      button.hidden = !total && this.#kind !== kind.key;
      button.setAttribute("aria-pressed", this.#kind === kind.key);
      show(button, total, () => [mark(kind.tone), `${kind.label} `, h("b", {}, number(total))]);
    }
    const wanted = this.#search.value.trim().toLowerCase();
    const holdsText = (item) => !wanted || textOf(item).some((text) => text?.toLowerCase().includes(wanted));
    return items.filter((item) => (!this.#kind || kindOf(item) === this.#kind) && holdsText(item));
  }
}

/** A listener that runs `act` and shows its failure in `outcome`. A disabled button would lose the focus, so this one only looks it. */
export function attempt(button, outcome, act) {
  return async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = true;
    try {
      await act();
    } catch (error) {
      outcome.replaceChildren(problem(error.message));
    }
    button.ariaDisabled = null;
  };
}

/** Ask before `act`. The dialog stays open to show a refusal, and the safe answer has the focus. */
export function confirmThen({ title, content, verb, act }) {
  const [outcome, button] = [h("div", { role: "alert" }), h("button.danger", {}, verb)];
  button.addEventListener("click", attempt(button, outcome, () => act().then(() => dialog.close())));
  // The button that asked may be gone by the time of the answer.
  const origin = document.activeElement.parentElement;
  const close = () => {
    dialog.remove();
    keepFocusNear(origin);
  };
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: close },
    h("h2", {}, title),
    content,
    outcome,
    h("div.actions", {}, h("button", { autofocus: true, onclick: () => dialog.close() }, "Go back"), button),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}
