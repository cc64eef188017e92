// Picks the view that the address names.
//
// A view is `{ title, element, refresh }`. `refresh` fetches and draws, and returns false once nothing more can change.

import { getPart, session, token } from "./api.js";
import { clustersView } from "./clusters.js";
import { show } from "./dom.js";
import { nodeView } from "./node.js";
import { note, problem } from "./parts.js";
import { planView, plansView } from "./plans.js";
import { keepFresh } from "./polling.js";
import { racksView } from "./racks.js";
import { drawOwnLimits, sharingView } from "./sharing.js";
import { signInForm } from "./signin.js";
import { taskView } from "./task.js";
import { tasksView } from "./tasks.js";

const SECTIONS = new Map([
  ["racks", { all: racksView }],
  ["nodes", { all: racksView, one: nodeView, under: "racks" }],
  ["tasks", { all: tasksView, one: taskView }],
  ["tasks-before", { all: tasksView, one: tasksView, under: "tasks" }],
  ["plans", { all: plansView, one: planView }],
  ["plans-before", { all: plansView, one: plansView, under: "plans" }],
  ["clusters", { all: clustersView }],
  ["sharing", { all: sharingView }],
]);
const VISITS_KEPT = 10;
const THEME = "drydock-theme";

const main = document.querySelector("main");
const limits = document.querySelector("#limits");
const signOut = document.querySelector("#sign-out");
// The latest entries of the tab's history keep their views, so that Back finds each one's filter and open rows as they were.
const visits = new Map();
let polling = new AbortController();
let caller = null;

function open() {
  polling.abort();
  polling = new AbortController();
  const [, name, id] = location.hash.split("/");
  const section = SECTIONS.get(name) ?? SECTIONS.get("racks");
  const under = section.under ?? (SECTIONS.has(name) ? name : "racks");
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${under}` ? "page" : "false");
  }
  const visit = presentVisit(() => (id && section.one ? section.one(decoded(id)) : section.all()));
  document.title = `${visit.view.title} · Drydock`;
  signOut.hidden = !token.get();
  main.replaceChildren(note("Loading…"));
  const refresh = () => showLimits().then(visit.view.refresh);
  keepFresh(refresh, polling.signal, { ready: () => enter(visit), refused: (why) => main.replaceChildren(problem(why)) });
}

/** A token's limits never change, so they are asked for until there is an answer. */
async function showLimits() {
  const { signal } = polling;
  const answer = caller ?? (await getPart("/overview/caller"));
  if (signal.aborted) return;
  caller = answer;
  show(limits, caller.value, (own) => own && drawOwnLimits(own));
}

function presentVisit(newView) {
  if (!history.state) history.replaceState(Math.random(), "");
  const visit = visits.get(history.state) ?? { view: newView(), top: 0, focused: null };
  visits.delete(history.state);
  visits.set(history.state, visit);
  if (visits.size > VISITS_KEPT) visits.delete(visits.keys().next().value);
  return visit;
}

/** Show the view as it was left, and note how it is left this time. */
function enter(visit) {
  main.replaceChildren(visit.view.element);
  (main.contains(visit.focused) ? visit.focused : main).focus({ preventScroll: true });
  scrollTo({ top: visit.top });
  polling.signal.addEventListener("abort", () => Object.assign(visit, { top: scrollY, focused: document.activeElement }));
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A stray % in an address that was typed.
  }
}

/** What one token was shown is not kept for the next. */
function dropToken() {
  polling.abort();
  token.drop();
  visits.clear();
  caller = null;
  show(limits, null, () => null);
}

function askForToken({ detail: reason }) {
  // Several calls may be refused at once, and the first has brought the form.
  if (main.querySelector(".sign-in")) return;
  const refusal = token.get() && reason;
  dropToken();
  signOut.hidden = true;
  main.replaceChildren(
    signInForm(refusal, (entered) => {
      token.set(entered);
      open();
    }),
  );
  main.querySelector("input").focus();
}

function offerThemes(choice) {
  const apply = () => (document.documentElement.style.colorScheme = choice.value);
  choice.value = localStorage.getItem(THEME) ?? choice.value;
  choice.addEventListener("change", () => localStorage.setItem(THEME, apply()));
  apply();
}

signOut.addEventListener("click", () => {
  dropToken();
  open();
});
session.addEventListener("refused", askForToken);
history.scrollRestoration = "manual";
addEventListener("hashchange", open);
offerThemes(document.querySelector("#theme"));
open();
