// Clusters: each one's status, endpoint and members.

import { get } from "./api.js";
import { h, show, showEach } from "./dom.js";
import { byName } from "./format.js";
import { badge, facts, nodeLink, note, problem, table, taskLink, time } from "./parts.js";

const HEALTH = { HEALTHY: { tone: "good", label: "Healthy" }, UNHEALTHY: { tone: "bad", label: "Unhealthy" } };

function toneOf(status) {
  if (status.endsWith("_FAILED")) return "bad";
  if (status.endsWith("_IN_PROGRESS")) return "busy";
  return { DELETE_COMPLETE: "idle", ROLLBACK_COMPLETE: "warn" }[status] ?? "good";
}

export function clustersView() {
  const [cards, empty] = [h("div"), h("div")];
  return {
    title: "Clusters",
    element: h("div", {}, h("div.title", {}, h("h1", {}, "Clusters")), cards, empty),
    async refresh() {
      const clusters = await get("/clusters");
      showEach(cards, clusters, {
        key: (cluster) => cluster.name,
        create: () => h("section.card"),
        update: (card, cluster) => show(card, cluster, drawCluster),
      });
      show(empty, clusters.length, (total) => total === 0 && note("There are no clusters. deploy_cluster makes one."));
    },
  };
}

function drawCluster({ name, status, status_reason: reason, health, verification, engine, endpoint, task_id, updated, members }) {
  const tone = toneOf(status);
  const faults = new Map(Object.entries(verification?.faults ?? {}));
  const sorted = members.toSorted((a, b) => byName(a.group, b.group) || byName(a.node, b.node));
  const names = ["Node", "State", "Group", "Roles", "Rack", "Address", "Version", "Certificates expire"];
  // An earlier release stored that a cluster was unhealthy, and not which members were.
  const isInDoubt = health === "UNHEALTHY" && !verification;
  const stateOf = ({ node, state }) => {
    if (state !== "active") return { tone: state === "lost" ? "bad" : tone === "busy" ? "busy" : "warn", label: state };
    return faults.has(node) ? { tone: "bad", label: "active, unhealthy" } : { tone: isInDoubt ? "idle" : "good", label: state };
  };
  return [
    h("div.title", {}, h("h2", {}, name), badge({ tone, label: status }), HEALTH[health] && badge(HEALTH[health])),
    facts([
      ["Health verified", verification ? taskLink(verification.task_id, time(verification.at)) : !HEALTH[health] && "Not since the last change"],
      ["Engine", engine],
      ["Endpoint", endpoint && h("code", {}, endpoint)],
      ["Latest change", task_id && taskLink(task_id)],
      ["Updated", time(updated)],
    ]),
    reason && (tone === "bad" ? problem(reason) : note(reason)),
    isInDoubt && problem("Run verify_cluster again to see which members are not well, and why."),
    [...faults].map(([node, why]) => problem(nodeLink(node), `: ${why}`)),
    members.length > 0 && table(names, sorted.map((member) => drawMember(member, stateOf(member)))),
  ];
}

const drawMember = (member, state) => [
  nodeLink(member.node),
  badge(state),
  member.group,
  member.roles.join(", "),
  member.rack,
  member.address,
  member.version,
  time(member.certificates_expire),
];
