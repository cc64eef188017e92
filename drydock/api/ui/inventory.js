// A node's machine, as it described itself from the ramdisk.

import { h } from "./dom.js";
import { counted, diskSize, joined, number } from "./format.js";
import { badge, facts, fold, note, proseTable, wrapped } from "./parts.js";

const memory = (mib) => `${number(Math.round(mib / 102.4) / 10)} GiB`;

export function drawInventory(inventory) {
  if (!inventory) return note("Not inspected yet. prepare_nodes or inspect_nodes does that.");
  const { vendor, product, serial, uuid, cpu_count, cpu_model, memory_mib, boot_mode, disks, nics, dimms, pci_devices: cards } = inventory;
  const gpus = cards.filter(({ kind }) => kind === "gpu" || kind === "accelerator");
  return [
    facts([
      ["Model", joined(vendor, product)],
      ["Serial", serial],
      ["CPUs", joined(String(cpu_count), cpu_model && `× ${cpu_model}`)],
      ["Memory", memory(memory_mib)],
      ["GPUs and accelerators", [...Map.groupBy(gpus, nameOfCard)].map(([name, alike]) => `${alike.length} × ${name}`).join(", ")],
      ["Boot", boot_mode.toUpperCase()],
      ["UUID", uuid && h("code", {}, uuid)],
    ]),
    proseTable(["Disk", "Size", "Kind", "SMART", "Model and serial"], disks.map(diskRow)),
    nics.length > 0 && proseTable(["NIC", "MAC", "Link", "Bus", "Switch and port"], nics.map(nicRow)),
    dimms.length > 0 && fold(counted(dimms.length, "memory module"), proseTable(["Slot", "Size", "Type", "Serial", "Part"], dimms.map(dimmRow))),
    cards.length > 0 && fold(counted(cards.length, "PCI device"), proseTable(["Address", "Kind", "Id", "Model"], cards.map(cardRow))),
  ];
}

const diskRow = ({ name, size, volume, rotational, model, serial, health }) => [
  name,
  diskSize(size),
  volume ? wrapped(`volume ${volume}`) : rotational ? "HDD" : "SSD",
  health && wrapped(drawSmart(health)),
  joined(model, serial),
];

function drawSmart({ passed, power_on_hours: hours, wear_percent: wear, media_errors: errors }) {
  const figures = [hours !== null && `${number(hours)} h`, wear !== null && `${wear}% worn`, errors > 0 && counted(errors, "media error")];
  return [badge(passed ? { tone: "good", label: "Passed" } : { tone: "bad", label: "Failing" }), " ", figures.filter(Boolean).join(", ")];
}

const nicRow = ({ name, mac, speed_mbps: speed, bus_addresses, neighbour }) => [
  name,
  h("code", {}, mac),
  speed === 0 ? "none" : speed && `${speed / 1000} Gb/s`,
  wrapped(bus_addresses.join(" ")),
  neighbour && joined(neighbour.name ?? neighbour.chassis, neighbour.port),
];

const dimmRow = (dimm) => [dimm.slot, memory(dimm.size_mib), joined(dimm.type, dimm.speed_mts && `${dimm.speed_mts} MT/s`), dimm.serial, joined(dimm.vendor, dimm.part_number)];

const nameOfCard = ({ vendor, model, id }) => joined(vendor, model ?? id);

const cardRow = (card) => [h("code", {}, card.address), card.kind, h("code", {}, card.id), nameOfCard(card)];
