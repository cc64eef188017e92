"""Which nodes are a limited token's. What is stored decides, and the caller's design only for a name that is new."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from cachetools import LRUCache, cached

from drydock.design.cache import DesignCache
from drydock.drivers.binding import place_of
from drydock.objects.boot_actions import BootAction
from drydock.objects.limits.scope import Placement, Scope
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed
from drydock.store.records.placements import Placements

_CACHED_NODES = 200_000
_REMEDY = "If that is right, have a token without limits run any task on this design first, such as verify_site"


def placement_of(node: Node) -> Placement:
    secrets = [
        f"{kind}:{PurePosixPath(name)}"
        for key, name in sorted(node.bmc.settings.items())
        for kind in ("env", "file")
        if key.endswith(f"credential_{kind}")
    ]
    return Placement(node.rack, node.tags, *place_of(node.bmc), tuple(secrets), node.bmc.settings.get("console_port"))


@dataclass(frozen=True, slots=True)
class Holdings:
    """The placements of the known nodes, or of those among some names."""

    known: Mapping[str, Placement | None]
    """None is a node that has a record, of which nothing says where it is. It is no limited token's."""
    designed: Mapping[str, Placement]
    """As the site's own design has them. It speaks for BMC addresses and secrets that are not in use yet."""

    def outside(self, scope: Scope, nodes: Iterable[Node], names: Iterable[str] = ()) -> list[str]:
        """`names` are further ones that the caller's design lacks. An unknown one of those is no node at all."""
        placements = {name: self.known[name] for name in names if name in self.known}
        placements |= {node.name: self.known.get(node.name, placement_of(node)) for node in nodes}
        return sorted(name for name, placement in placements.items() if not scope.covers(placement))

    def refusal(self, scope: Scope, nodes: Sequence[Node], names: Iterable[str] = ()) -> str | None:
        """Say why a token may not work on these nodes, as its design describes them."""
        if outside := self.outside(scope, nodes, names):
            return (
                f"the token is limited to {scope}, which leaves out {listed(outside)}. "
                "A known node is judged by what Drydock has stored, and not by the design"
            )
        changed = self.changed(nodes)
        return self._trespass(scope, changed) if changed else None

    def changed(self, nodes: Iterable[Node]) -> dict[str, Placement]:
        """Return the placements of those nodes whose BMC or password is not the stored one."""
        wanted = {node.name: placement_of(node) for node in nodes}
        return {name: one for name, one in wanted.items() if not self._is_as_stored(name, one)}

    def _is_as_stored(self, name: str, wanted: Placement) -> bool:
        stored = filter(None, (self.known.get(name), self.designed.get(name)))
        return any(replace(one, rack=wanted.rack, tags=wanted.tags) == wanted for one in stored)

    def _trespass(self, scope: Scope, changed: Mapping[str, Placement]) -> str | None:
        """Another node's password would be sent to whichever address the design gives."""
        own = {name for name, placement in self.known.items() if scope.covers(placement)}
        by_host: dict[str, list[Placement]] = defaultdict(list)
        secrets: set[str] = set()
        for name, other in (*self.known.items(), *self.designed.items()):
            if other and name not in own:
                by_host[other.bmc_host].append(other)
                secrets.update(other.secrets)
        for what, names in (
            ("the BMC", _where(changed, lambda one: any(map(one.may_share_a_bmc_with, by_host[one.bmc_host])))),
            ("a BMC password", _where(changed, lambda one: not secrets.isdisjoint(one.secrets))),
        ):
            if names:
                return (
                    f"the token is limited to {scope}, and the design gives {listed(names)} {what} of a node "
                    f"outside that. {_REMEDY}"
                )
        return None


class Register:
    """Works out the holdings from the store."""

    def __init__(self, placements: Placements, designs: DesignCache) -> None:
        self._placements = placements
        self._designs = designs
        # Nodes that were deployed over years name more designs than the cache of whole designs keeps.
        recent: LRUCache[str, Mapping[str, Placement]] = LRUCache(_CACHED_NODES, lambda nodes: len(nodes) + 1)
        self.placements_in = cached(recent, str, condition=threading.Condition())(self._read)

    def holdings(self, only: Collection[str] | None = None) -> Holdings:
        designed = self.designed()
        return Holdings(self.known(designed, only), designed)

    def designed(self) -> Mapping[str, Placement]:
        digest = self._placements.site_digest()
        return self.placements_in(digest) if digest else {}

    def known(self, designed: Mapping[str, Placement], only: Collection[str] | None) -> dict[str, Placement | None]:
        """Each source overrides those before it. A record's own placement outranks the site's design."""
        stored = self._placements.whereabouts(only)
        named = designed if only is None else {name: designed[name] for name in only if name in designed}
        known = {**stored.placements, **named}
        for name, record in stored.records.items():
            known[name] = stored.placements.get(name, designed.get(name))
            if record.design_digest and (deployed := self.placements_in(record.design_digest).get(name)):
                known[name] = replace(deployed, rack=record.labelling.rack) if record.labelling else deployed
        return known

    def refusal(self, scope: Scope, nodes: Sequence[Node], names: Collection[str]) -> str | None:
        """Only a new BMC or password has to be compared with those of all other nodes."""
        holdings = self.holdings(only={*names, *(node.name for node in nodes)})
        return (self.holdings() if holdings.changed(nodes) else holdings).refusal(scope, nodes, names)

    def refusal_of_firmware(self, scope: Scope, nodes: Sequence[Node]) -> str | None:
        """Firmware outlasts a tenant's use of a machine, and the service reads its file with its own rights."""
        if not (nodes := [node for node in nodes if node.hardware.firmware]):
            return None
        digest = self._placements.site_digest()
        known = {name: one.hardware for name, one in self._designs.site(digest).nodes.items()} if digest else {}
        baselines = {name: (hardware.model, hardware.firmware) for name, hardware in known.items()}
        if names := [
            one.name for one in nodes if baselines.get(one.name) != (one.hardware.model, one.hardware.firmware)
        ]:
            return (
                f"the token is limited to {scope}, and the site's design has other firmware for {listed(names)}. "
                + _REMEDY
            )
        return None

    def refusal_of_assets(self, scope: Scope, site: Site, nodes: Sequence[Node]) -> str | None:
        """The service fetches an asset with its own rights, and hands it to the node. It could be the site's design."""
        actions = {name: action for node in nodes for name, action in site.boot_actions_of(node).items()}
        wanted = {name: _privileged_locations([action]) for name, action in actions.items()}
        if not any(wanted.values()):
            return None
        digest = self._placements.site_digest()
        known = _privileged_locations(self._designs.site(digest).boot_actions.values() if digest else ())
        if names := [name for name, locations in wanted.items() if not locations <= known]:
            return (
                f"the token is limited to {scope}, and the boot action {listed(names)} would have the service read "
                f"a file, or use its own token, where the site's design does not. {_REMEDY}"
            )
        return None

    def _read(self, digest: str) -> Mapping[str, Placement]:
        return {name: placement_of(node) for name, node in self._designs.site(digest).nodes.items()}


def _privileged_locations(actions: Iterable[BootAction]) -> set[str]:
    """Return all but the plain URLs, which anybody could fetch. A template that begins as one stays one."""
    locations = {asset.location for action in actions for asset in action.assets if asset.location}
    return {location for location in locations if not location.startswith(("http://", "https://"))}


def _where(placements: Mapping[str, Placement], holds: Callable[[Placement], bool]) -> list[str]:
    return [name for name, placement in placements.items() if holds(placement)]
