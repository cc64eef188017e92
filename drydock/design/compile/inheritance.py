"""Merges a profile or node over its parent. A leading `!` removes what the parent gave."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from drydock.objects.fields import Closed
from drydock.objects.hosts import (
    CREDENTIAL_KEYS,
    OLD_CREDENTIAL_KEYS,
    HostMetadata,
    HostProfile,
    Interface,
    LogicalVolume,
    Partition,
    PhysicalDevice,
    Platform,
    RaidArray,
    Storage,
    VolumeGroup,
)

_Model = TypeVar("_Model", bound=Closed)
_Value = TypeVar("_Value")
_Volume = TypeVar("_Volume", Partition, LogicalVolume)

NO_PROFILE = HostProfile()


def inherit(parent: HostProfile, child: HostProfile) -> HostProfile:
    """Return `child` over `parent`, which is itself already resolved. Parts that the child leaves alone are shared."""
    return parent.model_copy(
        update={
            "host_profile": child.host_profile,
            "hardware_profile": _either(parent.hardware_profile, child.hardware_profile),
            "primary_network": _either(parent.primary_network, child.primary_network),
            "oob": _oob(parent.oob, child.oob),
            "interfaces": _by_key(parent.interfaces, child.interfaces, Interface(), _interface),
            "storage": _storage(parent.storage, child.storage),
            "platform": _platform(parent.platform, child.platform),
            "metadata": _metadata(parent.metadata, child.metadata),
        }
    )


def _oob(parent: dict[str, str | None], child: Mapping[str, str | None]) -> dict[str, str | None]:
    if not child:
        return parent
    # The keys of one password are one setting: a child that gives it in any form replaces the parent's.
    replaced = [key for keys in (CREDENTIAL_KEYS, OLD_CREDENTIAL_KEYS) if child.keys() & keys for key in keys]
    merged = _overlay({key: value for key, value in parent.items() if key not in replaced}, child)
    return {key: value for key, value in merged.items() if not (key == "type" and _is_removal(value))}


def _interface(parent: Interface, child: Interface) -> Interface:
    bridges = _overlay(parent.bridges, child.bridges)
    return _fields(
        parent,
        child,
        slaves=_add(parent.slaves, child.slaves),
        networks=_add(parent.networks, child.networks),
        bridges={name: network for name, network in bridges.items() if network and not _is_removal(network)},
    )


def _storage(parent: Storage, child: Storage) -> Storage:
    if not child.model_fields_set:
        return parent
    return Storage.model_construct(
        physical_devices=_by_key(parent.physical_devices, child.physical_devices, PhysicalDevice(), _device),
        raid_arrays=_by_key(parent.raid_arrays, child.raid_arrays, RaidArray(), _raid_array),
        volume_groups=_by_key(parent.volume_groups, child.volume_groups, VolumeGroup(), _volume_group),
    )


def _device(parent: PhysicalDevice, child: PhysicalDevice) -> PhysicalDevice:
    # Within one document a volume group wins over partitions.
    partitions = () if child.volume_group and not _is_removal(child.volume_group) else child.partitions
    return _fields(
        parent, child, labels=_overlay(parent.labels, child.labels), partitions=_volumes(parent.partitions, partitions)
    )


def _raid_array(parent: RaidArray, child: RaidArray) -> RaidArray:
    if parent.filesystem and child.filesystem:
        return _fields(parent, child, filesystem=_fields(parent.filesystem, child.filesystem))
    return _fields(parent, child)


def _volume_group(parent: VolumeGroup, child: VolumeGroup) -> VolumeGroup:
    return _fields(parent, child, logical_volumes=_volumes(parent.logical_volumes, child.logical_volumes))


def _volumes(parents: Sequence[_Volume], children: Sequence[_Volume]) -> tuple[_Volume, ...]:
    removed = {child.name[1:] for child in children if child.name.startswith("!")}
    merged = [volume for volume in parents if volume.name not in removed]
    inherited = {volume.name: index for index, volume in enumerate(merged)}
    for child in children:
        if child.name in inherited:
            index = inherited.pop(child.name)
            merged[index] = _volume(merged[index], child)
        elif not child.name.startswith("!"):
            merged.append(child)
    return tuple(merged)


def _volume(parent: _Volume, child: _Volume) -> _Volume:
    merged: dict[str, object] = {}
    if parent.filesystem and child.filesystem:
        merged["filesystem"] = _fields(parent.filesystem, child.filesystem)
    if isinstance(parent, Partition):
        merged["labels"] = _overlay(parent.labels, child.labels)
    return _fields(parent, child, **merged)


def _platform(parent: Platform, child: Platform) -> Platform:
    kernel_params = _overlay(parent.kernel_params, child.kernel_params)
    return _fields(
        parent, child, kernel_params=kernel_params, install_only=_add(parent.install_only, child.install_only)
    )


def _metadata(parent: HostMetadata, child: HostMetadata) -> HostMetadata:
    return _fields(
        parent, child, tags=_add(parent.tags, child.tags), owner_data=_overlay(parent.owner_data, child.owner_data)
    )


def _fields(parent: _Model, child: _Model, **merged: object) -> _Model:
    """Take each field that the child sets, except those given as already `merged`."""
    if not child.model_fields_set:
        return parent
    given = {name: getattr(child, name) for name in child.model_fields_set}
    return parent.model_copy(update={name: None if _is_removal(v) else v for name, v in given.items()} | merged)


def _by_key(
    parents: dict[str, _Model | None],
    children: Mapping[str, _Model | None],
    blank: _Model,
    merge: Callable[[_Model, _Model], _Model],
) -> dict[str, _Model | None]:
    if not children:
        return parents
    merged = {name: entry for name, entry in parents.items() if f"!{name}" not in children}
    for name, child in children.items():
        if child is None:
            merged.pop(name, None)
        elif not name.startswith("!"):
            merged[name] = merge(merged.get(name) or blank, child)
    return merged


def _overlay(parent: dict[str, _Value], child: Mapping[str, _Value]) -> dict[str, _Value]:
    if not child:
        return parent
    kept = {key: value for key, value in parent.items() if f"!{key}" not in child}
    return kept | {key: value for key, value in child.items() if not key.startswith("!")}


def _add(parent: tuple[str, ...], child: tuple[str, ...]) -> tuple[str, ...]:
    own = [item for item in child if not item.startswith("!")]
    return tuple(dict.fromkeys(own + [item for item in parent if f"!{item}" not in child]))


def _either(parent: str | None, child: str | None) -> str | None:
    if child is None:
        return parent
    return None if _is_removal(child) else child


def _is_removal(value: object) -> bool:
    return value in ("!", "-1")
