// One task: its timeline and messages, and cancel and retry.

import { get, path, post } from "./api.js";
import { h, show } from "./dom.js";
import { byName, counted, duration, filterText, secondsBetween, shortId } from "./format.js";
import { LargePages, card, confirmThen, facts, hasEnded, image, isDryRun, mark, note, problem, proseTable, taskBadge, taskLink, time, titleOf } from "./parts.js";
import { Timeline } from "./timeline.js";

const MESSAGES_SHOWN = 200;
const UPLOADED = "drydock://designs/";
const HARM = {
  deploy_nodes: "It writes to the disks of those that are not deployed.",
  redeploy_nodes: "It wipes their disks.",
  destroy_nodes: "It wipes their disks.",
  reboot_nodes: "It reboots them.",
  power_off_nodes: "It cuts their power.",
  rescue_nodes: "It reboots them into the ramdisk.",
  unrescue_nodes: "It ends their rescue sessions.",
  inspect_nodes: "It reboots them.",
  accept_nodes: "Plans will no longer show what it accepts.",
  configure_nodes: "It changes their hardware, may reboot them, and wipes the drives of a RAID volume that it makes or deletes.",
  set_bmc_passwords: "It changes their BMCs' passwords.",
  deploy_cluster: "It may install nodes, and remove members.",
  restore_cluster: "The cluster loses all that is newer than the snapshot.",
  destroy_cluster: "It removes every member.",
};
const WHAT_A_CANCEL_LEAVES = "Nodes that have not started stay untouched. The others stop and clean up: a disk that is half written stays so.";

export function taskView(id) {
  const [heading, actions, about, failure, messages] = ["div.title", "div.actions", "div", "div", "div"].map((spec) => h(spec));
  const timeline = new Timeline();
  const pages = new LargePages("subtasks", refresh);
  let task, messagesAsOf;

  async function refresh() {
    task = await pages.fetch(path`/overview/tasks/${id}`, (root) => root.subtasks, (one) => one.task_id);
    const seconds = hasEnded(task) ? secondsBetween(task.created, task.updated) : task.now;
    const { subtasks, now, ...root } = task;
    show(heading, [task.status, task.result], () => [h("h1", {}, titleOf(task)), h("span", { role: "status" }, taskBadge(task))]);
    show(actions, [canCancel(task), canRetry(task)], ([cancels, retries]) => [
      cancels && h("button", { onclick: () => askToCancel(task) }, "Cancel task"),
      retries && h("button", { onclick: () => askToRetry(task) }, "Retry"),
    ]);
    show(about, [task.status, duration(seconds), task.images, subtasks.length], () => drawFacts(task, seconds));
    show(failure, task.failure, (text) => text && problem(text));
    timeline.update(subtasks, seconds);
    // A root says something only when it moves on, or when a subtask fails.
    const moment = JSON.stringify([root.status, root.updated, root.counts.failed, root.counts.untouched]);
    if (moment !== messagesAsOf) {
      const { result } = await get(path`/tasks/${task.task_id}`);
      const inRows = new Set(subtasks.map((one) => `${one.node}: ${one.failure}`));
      show(messages, result.details.messageList.filter((one) => !inRows.has(one.message)), drawMessages);
      messagesAsOf = moment;
    }
    return !hasEnded(task);
  }

  const element = h("div", {}, h("div.spread", {}, heading, actions), about, failure, pages.element, timeline.element, messages);
  return { title: `Task ${shortId(id)}`, element, refresh };
}

const canCancel = (task) => !hasEnded(task) && task.status !== "terminating";

// A plan is applied once.
const canRetry = (task) => hasEnded(task) && task.result !== "success" && !task.plan_id;

/** The options that are set. A rollout's `max_failures` of 0 is one. */
function settingsIn(options, prefix = "") {
  return Object.entries(options).flatMap(([name, value]) => {
    if (value === null || value === false || value.length === 0) return [];
    if (value === true) return prefix + name;
    if (typeof value === "object" && !Array.isArray(value)) return settingsIn(value, `${prefix}${name}.`);
    return `${prefix}${name}: ${[value].flat().join(", ")}`;
  });
}

function drawFacts(task, seconds) {
  // The plan and the cluster have links of their own.
  const { cluster } = task.options;
  const options = { ...task.options, plan_id: null, cluster: cluster && { ...cluster, name: null } };
  const images = Object.entries(task.images).map(([name, sha256]) => image(name, sha256));
  return facts([
    ["Posted", time(task.created)],
    ["By", task.created_by],
    [hasEnded(task) ? "Took" : "So far", duration(seconds)],
    ["Id", h("code", {}, task.task_id)],
    ["Cluster", task.cluster && h("a", { href: "#/clusters" }, task.cluster)],
    ["Plan", task.plan_id && h("a", { href: path`#/plans/${task.plan_id}` }, shortId(task.plan_id))],
    ["Design", h("code", {}, task.design_ref)],
    ["Images", images.length > 0 && images],
    ["Nodes", task.node_filter && filterText(task.node_filter)],
    ["Options", settingsIn(options).join("; ")],
    ["Canary", task.subtasks.filter((one) => one.canary).map((one) => one.node).join(", ")],
    ["Retry of", task.retry_of && taskLink(task.retry_of)],
  ]);
}

export function messageTable(messages) {
  const rows = messages.slice(-MESSAGES_SHOWN).map((one) => [
    time(one.ts),
    one.error ? h("span.error", {}, mark("bad"), " ", one.message) : one.message,
  ]);
  const earlier = messages.length - rows.length;
  return [earlier > 0 && note(`${counted(earlier, "earlier message")} not shown.`), proseTable(["Time", "Message"], rows)];
}

const drawMessages = (messages) => messages.length > 0 && card("Messages", messageTable(messages));

const subjectOf = (task) => (isDryRun(task) ? `the dry run of ${task.action}` : task.action);

function askToCancel(task) {
  confirmThen({
    title: `Cancel ${subjectOf(task)}?`,
    content: h("p", {}, isDryRun(task) ? "It changes nothing either way." : WHAT_A_CANCEL_LEAVES),
    verb: "Cancel task",
    act: () => post(path`/tasks/${task.task_id}/cancel`),
  });
}

function askToRetry(task) {
  // A cluster's task is repeated whole, and works out anew what is left to do.
  const isWhole = task.subtasks.length === Object.values(task.counts).reduce((sum, count) => sum + count);
  const unfinished = task.cluster || !isWhole ? [] : task.subtasks.filter((one) => one.node && one.phase !== "succeeded");
  const names = [...new Set(unfinished.map((one) => one.node))].sort(byName);
  const rest = isWhole ? "for all that this one asked for" : "for every node that failed or stayed untouched, on any page";
  const whole = task.cluster ? `for the whole of cluster ${task.cluster}` : rest;
  const scope = names.length ? `for ${counted(names.length, "node")} that failed or stayed untouched` : whole;
  const design = task.design_ref.startsWith(UPLOADED)
    ? "the design that was uploaded for this one, without any edit made since"
    : "the design as it is now";
  // If the answer is lost and the button is pressed again, the same key gets the same task.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  confirmThen({
    title: `Retry ${subjectOf(task)}?`,
    content: [
      h("p", {}, `This posts a new task ${scope}, with the same approvals and ${design}. `, h("b", {}, isDryRun(task) ? "It changes nothing." : HARM[task.action])),
      names.length > 0 && h("pre", { tabindex: 0 }, names.join(" ")),
      names.length > 0 && note("A node that a later task has repaired or changed is left out."),
    ],
    verb: "Retry",
    async act() {
      const posted = await post(path`/tasks/${task.task_id}/retry`, {}, { "Idempotency-Key": key });
      location.hash = path`#/tasks/${posted.task_id}`;
    },
  });
}
