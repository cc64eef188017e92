// What several views draw alike. Every tone has a shape as well as a colour, and comes with a word.

import { path } from "./api.js";
import { h, show } from "./dom.js";
import { localTime, number, shortId } from "./format.js";

export const PHASES = [
  { key: "failed", label: "Failed", tone: "bad" },
  { key: "running", label: "Running", tone: "busy" },
  { key: "waiting", label: "Waiting", tone: "waiting" },
  { key: "succeeded", label: "Succeeded", tone: "good" },
  { key: "untouched", label: "Untouched", tone: "idle" },
];

export const phaseOf = (key) => PHASES.find((phase) => phase.key === key);

export const hasEnded = (task) => task.status === "complete" || task.status === "terminated";

export const mark = (tone) => h("span.mark", { "data-tone": tone, "aria-hidden": "true" });

export const badge = ({ tone, label }) => h("span.badge", { "data-tone": tone }, mark(tone), label);

export function taskBadge({ status, result }) {
  if (status === "terminated") return badge({ tone: "idle", label: "Cancelled" });
  if (status === "terminating") return badge({ tone: "warn", label: "Cancelling" });
  if (status === "running") return badge(phaseOf("running"));
  if (status !== "complete") return badge(phaseOf("waiting"));
  if (result === "partial_success") return badge({ tone: "warn", label: "Partly failed" });
  return badge(phaseOf(result === "success" ? "succeeded" : "failed"));
}

export const taskLink = (id, text = shortId(id)) => h("a", { href: path`#/tasks/${id}` }, text);

export const nodeLink = (name) => h("a", { href: path`#/nodes/${name}` }, name);

export const time = (text) => text && h("time", { title: `${text.slice(0, 19)} UTC` }, localTime(text));

export const lockText = ({ reason, locked_by: user, locked_at: at }) => `Locked${user ? ` by ${user}` : ""} at ${localTime(at)}: ${reason}`;

export const image = (name, sha256) => h("div", {}, name, " ", h("code.quiet", { title: `SHA-256 ${sha256}` }, sha256.slice(0, 12)));

export const note = (...text) => h("p.note", {}, text);

export const problem = (text) => h("p.problem", {}, mark("bad"), h("span", {}, text));

export const card = (title, ...content) => h("section.card", {}, h("h2", {}, title), content);

/** Names and values. Those with no value are left out. */
export const facts = (pairs) =>
  h("dl.facts", {}, pairs.map(([name, value]) => (value ? h("div", {}, h("dt", {}, name), h("dd", {}, value)) : null)));

export const cells = (values) => values.map((value) => h("td", {}, value));

export const headings = (names) => h("thead", {}, h("tr", {}, names.map((name) => h("th", { scope: "col" }, name))));

export const table = (names, rows) =>
  h("div.scrolls", {}, h("table", {}, headings(names), h("tbody", {}, rows.map((row) => h("tr", {}, cells(row))))));

/** How far a task's subtasks have come. */
export function progress(counts) {
  const order = ["succeeded", "failed", "untouched", "running", "waiting"].filter((key) => counts[key]);
  const pieces = order.map((key) => h("span", { "data-tone": phaseOf(key).tone, vars: { share: counts[key] } }));
  return h("span.progress", { "aria-hidden": "true" }, pieces);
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

/** Ask before `act`. The dialog stays open to show a refusal, and the safe answer has the focus. */
export function confirmThen({ title, content, verb, act }) {
  const outcome = h("div", { role: "alert" });
  const go = async ({ currentTarget: button }) => {
    button.disabled = true;
    try {
      await act();
      dialog.close();
    } catch (error) {
      outcome.replaceChildren(problem(error.message));
      button.disabled = false;
    }
  };
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", {}, title),
    content,
    outcome,
    h(
      "div.actions",
      {},
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Go back"),
      h("button.danger", { onclick: go }, verb),
    ),
  );
  document.querySelector("main").append(dialog);
  dialog.showModal();
}
