"""Two nodes that share a name, a MAC or a BMC could be taken for each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from drydock.objects.documents import Document, DocumentId
from drydock.objects.findings import Finding, Level
from drydock.objects.site import Site


def check_uniqueness(site: Site, documents: Sequence[Document]) -> Iterator[Finding]:
    for identity, count in Counter(document.id for document in documents).items():
        if count > 1 and identity.kind == "BaremetalNode":
            yield Finding("DD5001", Level.ERROR, f"{identity} is defined {count} times", (identity,))
    owners = defaultdict(list)
    for node in site.nodes.values():
        if node.boot_mac:
            owners[f"boot_mac {node.boot_mac}"].append(node.name)
        if node.bmc.address:
            owners[f"the BMC at {node.bmc.address}"].append(node.name)
    for shared, names in owners.items():
        if len(names) > 1:
            nodes = tuple(DocumentId("BaremetalNode", name) for name in names)
            yield Finding("DD5001", Level.ERROR, f"nodes {', '.join(names)} share {shared}", nodes)
