// A row per subtask and a bar per step, on one axis of seconds since the task was posted.

import { path } from "./api.js";
import { arrowKeys, h, show, showEach } from "./dom.js";
import { duration } from "./format.js";
import { Filter, PHASES, driftText, kindOfSubtask, mark, note, phaseOf, table } from "./parts.js";

const TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const MOST_TICKS = 8;
const STEP_TONES = { success: "good", incomplete: "busy" };
const STEP_WORDS = { success: "done", incomplete: "running" };

export class Timeline {
  #subtasks = [];
  #axis = h("div.axis", { "aria-hidden": "true" });
  #rows = h("div.rows");
  #empty = h("div");
  #chart = h("div.card.timeline", {}, this.#axis, this.#rows, this.#empty);
  #filter = new Filter(PHASES, "Find a node, step or cause", () => this.#draw());
  #keepTabStop = arrowKeys(this.#rows, "summary");
  #byId = new Map();
  #isMixed = false;
  // Bars are drawn only for rows near the screen. A thousand nodes have some 15,000.
  #observer = new IntersectionObserver((entries) => this.#moved(entries), { rootMargin: "600px" });
  element = h("div", { hidden: true }, this.#filter.element, this.#chart);

  /** `now` is how far the task has come, in seconds. */
  update(subtasks, now) {
    // Failures and drift come first, since among a thousand rows nobody would find them.
    this.#subtasks = subtasks.toSorted((a, b) => urgencyOf(b) - urgencyOf(a));
    this.#byId = new Map(subtasks.map((one) => [one.task_id, one]));
    // In a plan's task or a cluster's, the node alone does not say what a row is.
    this.#isMixed = new Set(subtasks.map((one) => one.action)).size > 1;
    // Each row is a grid of its own, so the width that the names need has to be given.
    const letters = subtasks.reduce((most, one) => Math.max(most, [nameOf(one), ...tagsOf(one, this.#isMixed)].join(" ").length), 0);
    this.element.hidden = !subtasks.length;
    const tick = TICKS.find((one) => one * MOST_TICKS >= now) ?? Math.ceil(now / MOST_TICKS / 86400) * 86400;
    const ticks = Math.max(1, Math.ceil(now / tick));
    for (const [name, value] of Object.entries({ now, ticks, letters, span: tick * ticks })) {
      this.#chart.style.setProperty(`--${name}`, value);
    }
    show(this.#axis, [tick, ticks], () => [
      h("span", {}, "Node"),
      h("span.ticks", {}, Array.from({ length: ticks }, (_, index) => h("span", {}, duration(index * tick)))),
      h("span", {}, "Status"),
    ]);
    this.#draw();
  }

  #moved(entries) {
    for (const { target, isIntersecting } of entries) {
      target.classList.toggle("near", isIntersecting);
      this.#update(target, this.#byId.get(target.dataset.id));
    }
  }

  #draw() {
    const textOf = (one) => [nameOf(one), one.step, causeOf(one)];
    const shown = this.#filter.apply(this.#subtasks, kindOfSubtask, textOf);
    showEach(this.#rows, shown, {
      key: (one) => one.task_id,
      create: (one) => this.#newRow(one),
      update: (row, one) => this.#update(row, one),
      dispose: (row) => this.#observer.unobserve(row),
    });
    this.#keepTabStop();
    show(this.#empty, shown.length > 0, (some) => !some && note("No node matches."));
  }

  #newRow(subtask) {
    const row = h(
      "details.row",
      { "data-id": subtask.task_id, ontoggle: () => this.#update(row, this.#byId.get(subtask.task_id)) },
      h("summary", { tabindex: -1 }, h("span.name"), h("span.track", { "aria-hidden": "true" }), h("span.doing"), h("span.cause")),
      h("div.steps"),
    );
    this.#observer.observe(row);
    return row;
  }

  #update(row, subtask) {
    const [name, track, doing, cause] = row.firstChild.children;
    const { key, tone } = phaseOf(kindOfSubtask(subtask));
    if (row.dataset.phase !== key) row.dataset.phase = key;
    const tags = () => tagsOf(subtask, this.#isMixed).map((tag) => h("span.quiet", {}, ` ${tag}`));
    show(name, tone, () => [mark(tone), h("span", { title: nameOf(subtask) }, nameOf(subtask), tags())]);
    show(doing, statusOf(subtask), (text) => h("span", { title: text }, text));
    show(cause, causeOf(subtask), String);
    show(track, [row.classList.contains("near") ? subtask.steps : [], subtask.phase === "running"], drawTrack);
    if (row.open) show(row.lastChild, subtask, drawSteps);
  }
}

const nameOf = (subtask) => subtask.node ?? subtask.action;

const tagsOf = ({ node, action, canary }, isMixed) => [isMixed && node && action, canary && "canary"].filter(Boolean);

const urgencyOf = (subtask) => ["drifted", "failed"].indexOf(kindOfSubtask(subtask));

const causeOf = ({ phase, failure, findings }) => [phase !== "untouched" && failure, ...findings.map(driftText)].filter(Boolean).join("\n");

function statusOf(subtask) {
  const { phase, step, waiting_for: awaited, failure, steps } = subtask;
  if (phase === "running") return [step ?? "Starting", awaited && `waits for ${awaited}`].filter(Boolean).join(" ");
  if (phase === "untouched") return `Untouched: ${failure.replace(/^left untouched: /, "")}`;
  if (phase === "waiting" || !steps.length) return phaseOf(phase).label;
  if (kindOfSubtask(subtask) === "drifted") return "Found drift";
  return `${phaseOf(phase).label} after ${duration(steps.at(-1)[2] - steps[0][1])}`;
}

function drawTrack([steps, isRunning]) {
  if (!steps.length) return null;
  const vars = { from: steps[0][1], to: (isRunning ? null : steps.at(-1)[2]) ?? "var(--now)" };
  return [h("span.between", { title: "Between steps: waiting for a free thread", vars }), steps.map(drawBar)];
}

function drawBar([name, from, to, status]) {
  const title = `${name}: ${STEP_WORDS[status] ?? "failed"}${to === null ? "" : `, ${duration(to - from)}`}`;
  const vars = { from, to: to ?? "var(--now)" };
  return h("span.bar", { "data-tone": STEP_TONES[status] ?? "bad", title, vars }, h("span", {}, name));
}

function drawSteps({ node, action, steps, failure, waiting_for: awaited }) {
  const rows = steps.map(([name, from, to, status]) => [
    [mark(STEP_TONES[status] ?? "bad"), " ", name],
    duration(from),
    to !== null && duration(to - from),
    to === null && awaited ? `waits for ${awaited}` : (STEP_WORDS[status] ?? "failed"),
  ]);
  return [
    node && h("p", {}, `${action} · `, h("a", { href: path`#/nodes/${node}` }, `Hardware, design and logs of ${node}`)),
    rows.length > 0 ? table(["Step", "Began at", "Took", "Outcome"], rows) : note(failure ?? "No step has run yet."),
  ];
}
