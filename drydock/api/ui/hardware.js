// What a node's machine is made of.

import { h } from "./dom.js";
import { diskSize, number } from "./format.js";
import { facts, note, table } from "./parts.js";

const joined = (...parts) => parts.filter(Boolean).join(" ");

export function drawInventory(inventory) {
  if (!inventory) return note("Not inspected yet. prepare_nodes does that.");
  const { vendor, product, serial, uuid, cpu_count, cpu_model, memory_mib, boot_mode, disks, nics } = inventory;
  return [
    facts([
      ["Model", joined(vendor, product)],
      ["Serial", serial],
      ["CPUs", joined(String(cpu_count), cpu_model && `× ${cpu_model}`)],
      ["Memory", `${number(Math.round(memory_mib / 102.4) / 10)} GiB`],
      ["Boot", boot_mode.toUpperCase()],
      ["UUID", uuid && h("code", {}, uuid)],
    ]),
    table(
      ["Disk", "Size", "Kind", "Model", "Serial"],
      disks.map((disk) => [disk.name, diskSize(disk.size), disk.rotational ? "HDD" : "SSD", disk.model, disk.serial]),
    ),
    table(
      ["NIC", "MAC", "Bus", "Switch and port"],
      nics.map(({ name, mac, bus_addresses, neighbour }) => [
        name,
        h("code", {}, mac),
        bus_addresses.join(" "),
        neighbour && joined(neighbour.name ?? neighbour.chassis, neighbour.port),
      ]),
    ),
  ];
}
