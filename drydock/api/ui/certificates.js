// A node's certificates of erasure.

import { h } from "./dom.js";
import { capitalised, diskSize, joined } from "./format.js";
import { badge, card, facts, fold, note, notice, proseTable, taskLink, time, wrapped } from "./parts.js";

/** `documents` are the signed ones, newest first. `state` is the node's, or null if it has no record. */
export function drawCertificates([documents, state]) {
  if (!documents.length) return null;
  const [latest, ...earlier] = documents;
  return card(
    "Certificate of erasure",
    state && state !== "Erased" && notice("warn", `It does not describe the node as it is now, which is ${state}.`),
    drawCertificate(latest),
    earlier.map((one) => fold(["An earlier one, of ", time(one.certificate.completed_at)], drawCertificate(one))),
    note("The page does not check the signature. For the form to keep and to verify, run ", h("code", {}, `drydock node certificate ${latest.certificate.node} --json`), "."),
  );
}

function drawCertificate({ certificate, signature }) {
  const { erase, requested_by: user, on_behalf_of: endUser, completed_at: completed, task_id: taskId, drives, kept, hidden } = certificate;
  const identity = ({ name, model, serial, size }) => [name, wrapped(joined(model, serial)), diskSize(size)];
  const outcome = ({ method, verification: { result, marks }, notes }) => [`${method}, verification ${result} with ${marks} marks`, ...notes.map(capitalised)].join("\n");
  const rows = [
    ...drives.map((drive) => [...identity(drive), outcome(drive)]),
    ...kept.map((drive) => [...identity(drive), badge({ tone: "warn", label: "Kept, not erased" })]),
  ];
  return [
    facts([
      ["Erasure", taskLink(taskId, erase)],
      ["By", joined(user, endUser && `for ${endUser}`)],
      ["Completed", time(completed)],
      ["Signed with", h("code", { title: signature.key_id }, signature.key_id.slice(0, 19))],
    ]),
    hidden.map(({ behind, drive, note: why }) => notice("warn", `Hidden behind ${behind}: `, drive && `${joined(drive.id, drive.model, drive.serial)}. `, why)),
    proseTable(["Drive", "Model and serial", "Size", "Method"], rows),
  ];
}
