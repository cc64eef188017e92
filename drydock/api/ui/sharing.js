// Who else uses the site: tokens with their limits, and the webhooks' receivers.

import { getPart } from "./api.js";
import { h, show } from "./dom.js";
import { counted, duration, localTime, sentence } from "./format.js";
import { badge, card, note, notice, table, time, wrapped } from "./parts.js";

// A receiver that is well takes an event within moments.
const LATE_SECONDS = 60;

export function sharingView() {
  const [tokens, webhooks] = [h("div"), h("div")];
  return {
    title: "Sharing",
    element: h("div", {}, h("div.title", {}, h("h1", {}, "Sharing")), card("Local tokens", tokens), card("Webhooks", webhooks)),
    async refresh() {
      const [issued, receivers] = await Promise.all([getPart("/tokens"), getPart("/overview/webhooks")]);
      show(tokens, issued, listOf(["Token", "Roles", "Limited to", "Expires", "Made", "By"], tokenRow, "There are none but the admin's."));
      show(webhooks, receivers, listOf(["Receiver", "Deliveries"], receiverRow, "No orchestrator has a receiver in [webhooks] urls."));
    },
  };
}

const listOf = (columns, rowOf, ifNone) => ({ value, refusal }) => (value?.length ? table(columns, value.map(rowOf)) : note(sentence(refusal ?? ifNone)));

const scopeOf = ({ racks, tags }) => [...racks.map((name) => `rack ${name}`), ...tags.map((name) => `tag ${name}`)].join(", ");

const tokenRow = (token) => [
  token.name,
  token.roles.join(", "),
  wrapped(scopeOf(token)),
  [token.expired && [badge({ tone: "idle", label: "Expired" }), " "], time(token.expires)],
  time(token.created),
  token.created_by,
];

function receiverRow({ receiver, events, seconds }) {
  const behind = { tone: seconds < LATE_SECONDS ? "busy" : "bad", label: `${counted(events, "event")} waiting, for ${duration(seconds)}` };
  return [receiver, badge(events ? behind : { tone: "good", label: "Up to date" })];
}

/** A limited token's views leave out the other nodes without a word, so every view carries this. */
export function drawOwnLimits(caller) {
  const limits = [scopeOf(caller) && `is limited to ${scopeOf(caller)}`, caller.expires && `expires at ${localTime(caller.expires)}`].filter(Boolean);
  return limits.length > 0 && notice("idle", `Your token, ${caller.name}, ${limits.join(" and ")}.`);
}
