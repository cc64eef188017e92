"""Which nodes a token is for, and what is stored of a node to judge that by."""

from dataclasses import dataclass

from drydock.objects.wording import listed


@dataclass(frozen=True, slots=True)
class Placement:
    """Where some design put a node, and how it reached the node's BMC."""

    rack: str | None
    tags: tuple[str, ...]
    bmc_host: str
    bmc_port: str | None
    bmc_system: str | None
    secrets: tuple[str, ...]
    """The names of the variables and files that hold its BMC's passwords, such as `file:n1`."""
    console_port: str | None = None
    """The password goes there too, and where BMCs share a host it may lead to another machine's console."""

    def may_share_a_bmc_with(self, other: "Placement") -> bool:
        """A port or a system that is left out may mean the very one that the other names."""
        parts = ((self.bmc_port, other.bmc_port), (self.bmc_system, other.bmc_system))
        return self.bmc_host == other.bmc_host and all(
            not (one and another) or one == another for one, another in parts
        )


@dataclass(frozen=True, slots=True)
class SavePlacement:
    """The effect that stores the placement of the task's node. It stays when the node is forgotten."""

    placement: Placement


@dataclass(frozen=True, slots=True)
class Scope:
    """The nodes that are in any of the racks, or have any of the tags."""

    racks: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()

    def covers(self, placement: Placement | None) -> bool:
        return placement is not None and (
            placement.rack in self.racks or any(tag in self.tags for tag in placement.tags)
        )

    def includes(self, other: "Scope | None") -> bool:
        """None is the whole site."""
        return other is not None and set(other.racks) <= set(self.racks) and set(other.tags) <= set(self.tags)

    def __str__(self) -> str:
        parts = (("racks", self.racks), ("tags", self.tags))
        return " and ".join(f"{kind} {listed(names)}" for kind, names in parts if names)
