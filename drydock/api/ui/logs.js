// A node's logs: the one that is being written, its console's recording, and those that are stored.

import { getPart, path } from "./api.js";
import { h, show, showEach } from "./dom.js";
import { joined, sentence } from "./format.js";
import { card, driftText, note, time } from "./parts.js";

const KEPT_CHARACTERS = 500_000;
const SHOWN_ELSEWHERE = ["inventory", "accept:design"];

/** Text that opens at its end, where the reason for a failure is, and follows its end unless the reader has scrolled up. */
class Tail {
  #body;
  #remark = h("span.quiet");

  constructor(title, open = false) {
    this.#body = h("pre", { tabindex: 0, role: "log", "aria-label": title, "aria-live": "off" });
    const summary = h("summary", {}, title, " ", this.#remark);
    this.element = h("details.fold", { open, hidden: true, ontoggle: () => this.#toEnd() }, summary, this.#body);
  }

  remark(text, draw = String) {
    show(this.#remark, text, draw);
  }

  add(text) {
    if (!text) return;
    const body = this.#body;
    const follows = this.element.open && body.scrollTop + body.clientHeight >= body.scrollHeight - 2;
    this.element.hidden = false;
    body.append(text);
    // Whole pieces are dropped, which leaves a selection in the others as it is.
    let excess = body.textContent.length - KEPT_CHARACTERS;
    while ((excess -= body.firstChild.length) > 0) body.firstChild.remove();
    if (follows) this.#toEnd();
  }

  #toEnd() {
    this.#body.scrollTop = this.#body.scrollHeight;
  }
}

export class Logs {
  #name;
  #followed = null;
  #console = { tail: new Tail("Serial console"), position: 0 };
  #live = h("div");
  #stored = h("div");
  #none = h("div");
  element = card("Logs", this.#live, this.#console.tail.element, this.#stored, this.#none);

  constructor(name) {
    this.#name = name;
  }

  /** Fetch what has been written since the last call. `activity` is the node's latest subtask. */
  follow(activity) {
    return Promise.all([this.#followTask(activity), this.#followConsole()]);
  }

  /** Takes what `getPart` gave for the node's build data. */
  showStored({ value = [], refusal, status }) {
    // A nightly drift check would bury the rest.
    const lastDrift = value.find((one) => one.generator === "drift");
    const found = value.filter((one) => (one.generator === "drift" ? one === lastDrift : !SHOWN_ELSEWHERE.includes(one.generator)));
    showEach(this.#stored, found, { key: (one) => `${one.task_id} ${one.generator} ${one.collected_date}`, create: newStoredLog });
    show(this.#none, !found.length && (status === 403 ? sentence(refusal) : "None is stored yet."), (text) => text && note(text));
  }

  async #followTask(activity) {
    if (activity?.phase === "running" && activity.task_id !== this.#followed?.taskId) {
      this.#followed = { taskId: activity.task_id, tail: new Tail(activity.action, true), cursor: "", isActive: true };
      this.#live.replaceChildren(this.#followed.tail.element);
    }
    const followed = this.#followed;
    if (!followed?.isActive) return;
    const { cursor } = followed;
    const { value } = await getPart(path`/nodes/${this.#name}/logs?task=${followed.taskId}&cursor=${cursor}`);
    // After a quick Back, two polls may have asked for the same lines.
    if (!value || followed.cursor !== cursor) return;
    Object.assign(followed, { cursor: value.cursor, isActive: value.is_active });
    followed.tail.add(value.lines.map((line) => `${line.text}\n`).join(""));
    followed.tail.remark(value.is_active ? "as it is written" : "ended");
  }

  /** This reads the recording, and opens no console. */
  async #followConsole() {
    const { tail, position } = this.#console;
    const { value } = await getPart(path`/nodes/${this.#name}/console?after=${position}`);
    if (!value || this.#console.position !== position) return;
    this.#console.position = value.position;
    // A terminal's line editing means nothing in a page.
    tail.add(value.text.replace(/.?[\b]/g, "").replace(/\r+\n?/g, "\n"));
    tail.remark(joined(value.state, value.reason && `(${value.reason})`));
  }
}

function newStoredLog({ generator, collected_date: collected, data_element: text }) {
  const tail = new Tail(generator);
  tail.remark(collected, time);
  tail.add((generator === "drift" ? driftReport(JSON.parse(text)) : text) || "It is empty.");
  return tail.element;
}

function driftReport({ findings, unchecked }) {
  const found = findings.length ? findings.map(driftText) : ["No drift was found."];
  return [...found, ...unchecked.map(({ kind, reason }) => `Not checked, ${kind}: ${reason}`)].join("\n");
}
