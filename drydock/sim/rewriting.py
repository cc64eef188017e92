"""Points a design at the simulated rack, so that no address in the original is ever contacted."""

import base64
import ipaddress
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from drydock.objects.boot_actions import Asset, BootAction
from drydock.objects.cluster_documents import Addon, ClusterTemplate
from drydock.objects.documents import Document, DocumentId
from drydock.objects.errors import DrydockError
from drydock.objects.fields import Closed
from drydock.objects.hosts import Address, BaremetalNode, HostProfile
from drydock.objects.networks import Network

# An address for each BMC, because a design in which two nodes share an address is invalid.
_BMC_CIDR = ipaddress.ip_network("127.77.0.0/16")
_BMC_NETWORK = "simulated-bmcs"


def bmc_addresses(node_names: Sequence[str]) -> dict[str, str]:
    if len(node_names) > (room := _BMC_CIDR.num_addresses - 2):
        raise DrydockError(f"the simulated rack has room for {room} nodes")
    return dict(zip(node_names, map(str, _BMC_CIDR.hosts()), strict=False))


def rewrite(
    documents: Sequence[Document],
    addresses: Mapping[str, str],
    oob: Callable[[str], Mapping[str, str]],
    asset_dir: Path,
    talos_endpoints: Mapping[str, str],
) -> list[Document]:
    """Give each node the settings `oob(name)` and its own BMC address. Stand-ins for assets go into `asset_dir`."""
    taken = {document.id.name for document in documents if document.id.kind == "Network"}
    names = itertools.chain([_BMC_NETWORK], (f"{_BMC_NETWORK}-{number}" for number in itertools.count(2)))
    network = next(name for name in names if name not in taken)
    stand_ins = (asset_dir / str(number) for number in itertools.count(1))

    def rewritten(name: str, spec: Closed) -> Closed:
        if isinstance(spec, BaremetalNode):
            addressing = (*spec.addressing, Address(network=network, address=addresses[name]))
            if name in talos_endpoints:
                platform = spec.platform.model_copy(update={"talos_endpoint": talos_endpoints[name]})
                spec = spec.model_copy(update={"platform": platform})
            return spec.model_copy(update={"oob": {**oob(name), "network": network}, "addressing": addressing})
        if isinstance(spec, HostProfile):
            return spec.model_copy(update={"oob": {}})
        if isinstance(spec, BootAction):
            return spec.model_copy(update={"assets": tuple(_local(asset, stand_ins) for asset in spec.assets)})
        if isinstance(spec, ClusterTemplate) and spec.addons:
            return spec.model_copy(update={"addons": tuple(map(_inline, spec.addons))})
        return spec

    added = Document(DocumentId("Network", network), Network(cidr=str(_BMC_CIDR), labels={"noconfig": "enabled"}))
    return [*(replace(document, spec=rewritten(document.id.name, document.spec)) for document in documents), added]


def _inline(addon: Addon) -> Addon:
    return Addon(name=addon.name, manifest="{apiVersion: v1, kind: List, items: []}") if addon.location else addon


def _local(asset: Asset, stand_ins: Iterator[Path]) -> Asset:
    if not asset.location:
        return asset
    content = b"# The simulated rack's stand-in for an asset.\n"
    if asset.type == "pkg_list":
        content += b"simulated-package: null\n"
    else:
        for _ in range(asset.data_pipeline.count("base64_decode")):
            content = base64.b64encode(content)
    path = next(stand_ins)
    path.write_bytes(content)
    # A file reference ignores its query. Keeping a template there means that a fault in it still shows.
    query = f"?{asset.location}" if asset.location_pipeline else ""
    return asset.model_copy(update={"location": path.as_uri() + query})
