// A node's machine, as its BMC last described it.

import { h } from "./dom.js";
import { byName, counted, diskSize, joined, sentence } from "./format.js";
import { badge, card, facts, fold, mark, note, notice, proseTable, time, wrapped } from "./parts.js";

const TONES = { OK: "good", Warning: "warn", Critical: "bad" };
const PARTS = [
  { key: "health", title: "Health", summary: ({ health }) => grade(health), draw: ({ health_problems: found }) => found.map((text) => note(text)) },
  { key: "firmware", title: "Firmware", summary: ({ firmware }) => tally(firmware, "component"), draw: drawFirmware },
  { key: "bios", title: "BIOS settings", summary: summariseBios, draw: drawBios },
  { key: "storage", title: "Drives and volumes", summary: ({ storage }) => tally(storage.flatMap((one) => one.drives), "drive"), draw: drawStorage },
  { key: "secure_boot", title: "Secure Boot", summary: (reading) => onOrOff(reading.secure_boot), draw: drawSecureBoot },
  { key: "log", title: "Hardware log", summary: ({ log }) => tally(log, "event"), draw: drawLog },
];

const grade = (health) => health && badge({ tone: TONES[health] ?? "idle", label: health });
const tally = (items, noun) => items.length > 0 && counted(items.length, noun);
const onOrOff = (state) => state !== null && (state ? "on" : "off");

export function healthNotice({ health, health_problems: found, read_at: times }) {
  const source = h("span.source", {}, "From its BMC, ", time(times.health));
  return health && health !== "OK" && notice(TONES[health], [`The hardware's health is ${health}.`, ...found].join("\n"), source);
}

export function drawReading(reading) {
  const parts = reading ? PARTS.map((part) => drawPart(part, reading)) : note("Not read yet. check_drift does that.");
  return card("From its BMC", parts);
}

/** Each part is read, and can fail, by itself. One that failed keeps its earlier values. */
function drawPart({ key, title, summary, draw }, reading) {
  const [brief, readAt, fault] = [summary(reading), reading.read_at[key], reading.unread[key]];
  const lacking = fault ? "not read" : readAt ? "none reported" : "not read yet";
  const heading = [h("b", {}, title), " ", brief || lacking, " ", fault && mark("warn"), " ", h("span.quiet", {}, time(readAt))];
  const content = [fault && notice("warn", `The last read failed: ${sentence(fault)}`), brief && draw(reading)].flat().filter(Boolean);
  return content.length ? fold(heading, content) : h("div.fold", {}, heading);
}

function drawFirmware({ firmware }) {
  return proseTable(["Version", "Component"], firmware.map(({ name, version }) => [wrapped(h("code", {}, version)), name]));
}

function summariseBios({ bios, bios_pending: pending }) {
  const [settings, waiting] = [Object.keys(bios), Object.keys(pending)];
  return settings.length > 0 && [counted(settings.length, "setting"), waiting.length > 0 && [" ", badge({ tone: "warn", label: `${waiting.length} pending` })]];
}

function drawBios({ bios, bios_pending: pending }) {
  const isPending = (name) => Object.hasOwn(pending, name);
  const names = Object.keys({ ...bios, ...pending }).sort((a, b) => isPending(b) - isPending(a) || byName(a, b));
  const line = (name) => [h("span.key", {}, `${name}:`), ` ${bios[name]}`, isPending(name) && h("b", {}, `, and ${pending[name]} after the next restart`), "\n"];
  return h("pre", { tabindex: 0, "aria-label": "BIOS settings" }, names.map(line));
}

function drawStorage({ storage }) {
  const size = (bytes) => bytes !== null && diskSize(bytes);
  const driveRow = (drive) => [
    wrapped(drive.id),
    size(drive.size),
    joined(drive.protocol, drive.media, drive.is_spare && "spare", drive.is_foreign && "foreign"),
    grade(drive.health),
    joined(drive.model, drive.serial),
  ];
  const volumeRow = (one) => [wrapped(one.name ?? one.id), size(one.size), one.is_raw ? "plain drive" : one.level, grade(one.health), one.drives.join(", ")];
  return storage.map(({ id, name, health, drives, volumes }) => [
    h("p", {}, name ?? id, " ", grade(health), !drives.length && h("span.quiet", {}, " no drives")),
    drives.length > 0 && proseTable(["Drive", "Size", "Kind", "Health", "Model and serial"], drives.map(driveRow)),
    volumes.length > 0 && proseTable(["Volume", "Size", "Level", "Health", "Drives"], volumes.map(volumeRow)),
  ]);
}

function drawSecureBoot(reading) {
  return facts([
    ["At the next boot", onOrOff(reading.secure_boot)],
    ["At the last boot", onOrOff(reading.secure_boot_active)],
    ["Mode", reading.secure_boot_mode],
    ["Trusted authorities", reading.secure_boot_authorities?.map((name) => h("div", {}, name))],
  ]);
}

function drawLog({ log }) {
  return proseTable(["By the BMC's clock", "Severity", "Event"], log.map(({ created, severity, message }) => [created, grade(severity), message]));
}
