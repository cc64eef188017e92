// Clusters: each one's status, endpoint and members.

import { get } from "./api.js";
import { h, show, showEach } from "./dom.js";
import { byName } from "./format.js";
import { badge, facts, nodeLink, note, problem, table, taskLink, time } from "./parts.js";

const MEMBER_TONES = { active: "good", lost: "bad" };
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

function drawCluster({ name, status, status_reason: reason, health, engine, endpoint, task_id, updated, members }) {
  const tone = toneOf(status);
  const sorted = members.toSorted((a, b) => byName(a.group, b.group) || byName(a.node, b.node));
  const names = ["Node", "State", "Group", "Roles", "Rack", "Address", "Version", "Certificates expire"];
  return [
    h("div.title", {}, h("h2", {}, name), badge({ tone, label: status })),
    facts([
      ["Health, as last verified", HEALTH[health] ? badge(HEALTH[health]) : "Unknown"],
      ["Engine", engine],
      ["Endpoint", endpoint && h("code", {}, endpoint)],
      ["Latest task", taskLink(task_id)],
      ["Updated", time(updated)],
    ]),
    reason && (tone === "bad" ? problem(reason) : note(reason)),
    members.length > 0 && table(names, sorted.map((member) => drawMember(member, tone === "busy"))),
  ];
}

const drawMember = (member, isAtWork) => [
  nodeLink(member.node),
  badge({ tone: MEMBER_TONES[member.state] ?? (isAtWork ? "busy" : "warn"), label: member.state }),
  member.group,
  member.roles.join(", "),
  member.rack,
  member.address,
  member.version,
  time(member.certificates_expire),
];
