// Picks the view that the address names, and keeps it fresh.
//
// A view is `{ title, element, refresh }`. `refresh` fetches and draws, and returns false once nothing more can change.

import { ApiError, token } from "./api.js";
import { clustersView } from "./clusters.js";
import { h } from "./dom.js";
import { nodeView } from "./node.js";
import { note, problem } from "./parts.js";
import { planView, plansView } from "./plans.js";
import { racksView } from "./racks.js";
import { taskView } from "./task.js";
import { tasksView } from "./tasks.js";

const SECTIONS = new Map([
  ["racks", { all: racksView }],
  ["nodes", { all: racksView, one: nodeView, under: "racks" }],
  ["tasks", { all: tasksView, one: taskView }],
  ["tasks-before", { all: tasksView, one: tasksView, under: "tasks" }],
  ["plans", { all: plansView, one: planView }],
  ["clusters", { all: clustersView }],
]);
const POLL_MS = 1500;
// A service that is slow to answer is asked less often: a tab takes at most a tenth of one thread's time.
const REST_PER_WORK = 9;
const LONGEST_REST_MS = 15_000;
const THEME = "drydock-theme";

const main = document.querySelector("main");
const trouble = document.querySelector("#trouble");
const signOut = document.querySelector("#sign-out");
let current = null;

function open() {
  const [, name, id] = location.hash.split("/");
  const section = SECTIONS.get(name) ?? SECTIONS.get("racks");
  const under = section.under ?? (SECTIONS.has(name) ? name : "racks");
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#/${under}` ? "page" : "false");
  }
  current = id && section.one ? section.one(decoded(id)) : section.all();
  document.title = `${current.title} · Drydock`;
  signOut.hidden = !token.get();
  trouble.replaceChildren();
  main.replaceChildren(note("Loading…"));
  keepFresh(current);
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A stray % in an address that was typed.
  }
}

async function keepFresh(view) {
  let freshAt = null;
  while (view === current) {
    const began = performance.now();
    try {
      const isLive = await view.refresh();
      if (view !== current) return;
      if (!freshAt) {
        main.replaceChildren(view.element);
        main.focus({ preventScroll: true });
      }
      freshAt = new Date();
      trouble.replaceChildren();
      if (isLive === false) return;
    } catch (error) {
      if (view !== current || !report(error, freshAt)) return;
    }
    await rest(Math.min(Math.max(POLL_MS, (performance.now() - began) * REST_PER_WORK), LONGEST_REST_MS));
  }
}

/** Say what went wrong, and return whether to try again. */
function report(error, freshAt) {
  if (error.status === 401) {
    askForToken();
  } else if (error instanceof ApiError && error.mayPass) {
    const age = freshAt ? ` What you see is from ${freshAt.toLocaleTimeString()}.` : "";
    const text = `${error.message}.${age} Trying again…`;
    if (trouble.textContent !== text) trouble.replaceChildren(problem(text));
    return true;
  } else {
    trouble.replaceChildren();
    main.replaceChildren(problem(error.message));
    if (!(error instanceof ApiError)) reportError(error);
  }
  return false;
}

async function rest(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

function askForToken() {
  const wasRefused = Boolean(token.get());
  token.drop();
  signOut.hidden = true;
  // Anything else cannot be sent in a header.
  const field = h("input", { id: "token", type: "password", required: true, autocomplete: "off", pattern: "\\s*[!-~]+\\s*" });
  const submit = (event) => {
    event.preventDefault();
    token.set(field.value.trim());
    open();
  };
  trouble.replaceChildren();
  main.replaceChildren(
    h(
      "form.card.sign-in",
      { onsubmit: submit },
      h("h1", {}, "Sign in"),
      h("div", { role: "alert" }, wasRefused && problem("That token is wrong, revoked or expired.")),
      h("label", { for: "token" }, "Token"),
      field,
      h("button.primary", {}, "Sign in"),
      note(
        ["Use one from ", h("code", {}, "drydock token create"), ", or ", h("code", {}, "admin.token")],
        [" in the state directory. With Keystone, use ", h("code", {}, "openstack token issue"), "."],
      ),
    ),
  );
  field.focus();
}

function offerThemes(choice) {
  const apply = () => (document.documentElement.style.colorScheme = choice.value);
  choice.value = localStorage.getItem(THEME) ?? choice.value;
  choice.addEventListener("change", () => localStorage.setItem(THEME, apply()));
  apply();
}

signOut.addEventListener("click", () => {
  token.drop();
  open();
});
addEventListener("hashchange", open);
offerThemes(document.querySelector("#theme"));
open();
