"""The site's design, and the edits that people make to it."""

import copy
import hashlib
import random
import threading
import time

import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.sim.vendors.catalogue import VENDORS
from tests.chaos.events import nodes_of
from tests.chaos.evidence import DesignVersion, Span
from tests.support.repairs import with_keys
from tests.support.site import named

LABEL = "example.com/revision"
OLD_PASSWORD = "Old-passw0rd-0"


def has_boot_mac(node):
    """Every other lane has two nodes without one."""
    return int(node[1:]) % 6 not in (5, 0)


def vendors_of(history):
    """Two machines of each lane have one maker, so that a swap also meets the same paths and shared identifiers."""
    if history.is_plain:
        return None
    choices, vendors = random.Random(history.seed), {}
    twins = choices.sample(list(VENDORS), len(VENDORS))
    for lane in range(1, history.lanes + 1):
        makers = [twins[lane % len(twins)]] * 2 + [choices.choice(twins)]
        vendors |= zip(nodes_of(lane), choices.sample(makers, len(makers)), strict=True)
    return vendors


def first_design(history):
    nodes = history.nodes
    documents = with_keys(len(nodes))
    if not history.is_plain:
        # A node may be inspected in any boot, and a SCSI address fits only some of them.
        aliases = named(documents, "HardwareProfile", "1u-server")["device_aliases"]
        for target, disk in enumerate(["system-disk", "data-disk"]):
            aliases[disk] = {"bus_type": "path", "address": f"pci-0000:18:00.0-scsi-0:2:{target}:0"}
    profile = next(one for one in documents if one["kind"] == "HardwareProfile")
    for state in ("on", "off"):
        spec = profile["spec"] | {"bios": {"smt": state}}
        documents.append(profile | {"metadata": {"name": f"smt_{state}"}, "spec": spec})
    # A template would make each life of the service start its sandbox, which costs more than the restart itself.
    named(documents, "BootAction", "first-boot")["assets"] = [{"type": "file", "path": "/etc/motd", "data": "Hello"}]
    for number, node in enumerate(nodes):
        metadata = named(documents, "BaremetalNode", node)["metadata"]
        metadata["owner_data"] = {LABEL: "r0"}
        if has_boot_mac(node):
            metadata["boot_mac"] = f"52:54:00:00:{number // 256:02x}:{number % 256:02x}"
    return compile_design([DesignFile("design.yaml", yaml.dump_all(documents, Dumper=yaml.CSafeDumper).encode())])


class DesignOnDisk:
    """Adds each version of the file to `versions`."""

    def __init__(self, path, nodes, versions):
        """`nodes` has each node's machine."""
        self._machines = nodes
        self._path, self._versions = path, versions
        self._documents = list(yaml.load_all(path.read_text(), yaml.CSafeLoader))
        self._nodes = {node: named(self._documents, "BaremetalNode", node) for node in nodes}
        for spec in self._nodes.values():
            spec["oob"]["old_credential_file"] = "old"
        self._removed = set()
        self._lock = threading.Lock()
        self._save()

    def edit(self, node, edit):
        """Return whether the file has changed."""
        with self._lock:
            spec, revision, before = self._nodes[node], f"r{len(self._versions)}", self._text
            match edit:
                case "protect" | "unprotect":
                    spec["metadata"].pop("protected", None)
                    spec["metadata"] |= {"protected": True} if edit == "protect" else {}
                case "change":
                    spec["platform"] = {"kernel_params": {"revision": revision}}
                case "relabel":
                    spec["metadata"]["owner_data"] = {LABEL: revision}
                case "smt_on" | "smt_off":
                    spec["hardware_profile"] = edit
                case "firmware":
                    spec["hardware_profile"] = self._with_new_bios(node, revision)
                case "remove":
                    self._removed.add(node)
                case "put_back":
                    self._removed.discard(node)
                case _:
                    raise ValueError(f"there is no edit {edit!r}")
            self._save()
            return self._text != before

    def _with_new_bios(self, node, version):
        """Add a profile, and return its name. An HPE takes no upload, so its task must fail and touch nothing."""
        (file := self._path.with_name(f"{version}.bin")).write_text(f"bios {version}")
        image = {"version": version, "url": file.as_uri(), "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
        profile = copy.deepcopy(next(one for one in self._documents if "HardwareProfile" in one["schema"]))
        vendor = self._machines[node].vendor
        profile["metadata"]["name"] = f"bios_{version}"
        profile["data"] |= {"model": vendor.model or vendor.manufacturer, "firmware": {"bios": image}}
        self._documents.append(profile)
        return profile["metadata"]["name"]

    def _save(self):
        kept = [document for document in self._documents if document["metadata"]["name"] not in self._removed]
        self._text = yaml.dump_all(kept, Dumper=yaml.CSafeDumper)
        draft = self._path.with_suffix(".draft")
        draft.write_text(self._text)
        span = Span(time.time())
        draft.replace(self._path)
        if self._versions:
            self._versions[-1].span.end = time.time()
        present = {node: spec["metadata"] for node, spec in self._nodes.items() if node not in self._removed}
        protected = frozenset(node for node, metadata in present.items() if metadata.get("protected"))
        labels = {node: metadata["owner_data"][LABEL] for node, metadata in present.items()}
        self._versions.append(DesignVersion(span, frozenset(present), protected, labels))
