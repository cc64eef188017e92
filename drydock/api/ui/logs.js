// A node's logs.

import { h, show, showEach } from "./dom.js";
import { card, note, time } from "./parts.js";

export class Logs {
  #stored = h("div");
  #none = h("div");
  element = card("Logs", this.#stored, this.#none);

  /** Takes what `getPart` gave for the node's build data. */
  update({ value = [], refusal, status }) {
    // A nightly drift check would bury the rest.
    const lastDrift = value.find((one) => one.generator === "drift");
    const found = value.filter((one) => one === lastDrift || !["inventory", "drift"].includes(one.generator));
    showEach(this.#stored, found, { key: (one) => `${one.task_id} ${one.generator} ${one.collected_date}`, create: newLog });
    show(this.#none, !found.length && (status === 403 ? `${refusal}.` : "None yet."), (text) => text && note(text));
  }
}

/** Opens at its end, where the reason for a failure is. */
function newLog({ generator, collected_date: collected, data_element: text }) {
  const body = h("pre", { tabindex: 0, role: "log", "aria-label": generator }, text);
  const toEnd = () => (body.scrollTop = body.scrollHeight);
  return h("details.log", { ontoggle: toEnd }, h("summary", {}, generator, " ", h("span.quiet", {}, time(collected))), body);
}
