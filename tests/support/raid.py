"""A design with hardware RAID, and the simulated machines' side of it."""

from drydock.sim.components.raid import Raid
from tests.support.site import design_of, named

VOLUMES = {
    "system": {"level": 1, "drives": {"kind": "ssd", "max_size": "1t"}},
    "tank": {"level": 5, "drives": {"count": 3, "kind": "hdd"}},
}
AS_DESIGNED = {
    ("system", "RAID1", ("Disk.Bay.0", "Disk.Bay.1")),
    ("tank", "RAID5", ("Disk.Bay.2", "Disk.Bay.3", "Disk.Bay.4")),
}


def design_with_raid(count, volumes=VOLUMES):
    """Its nodes are installed on the volume `system`."""
    documents = design_of(count)
    root = {"name": "root", "size": "50g", "bootable": True, "filesystem": {"mountpoint": "/"}}
    for document in documents:
        if document["kind"] == "HardwareProfile":
            document["spec"]["raid"] = volumes
        elif document["kind"] == "HostProfile":
            document["spec"].pop("storage", None)
    boot = {"match": {"volume": "system"}, "partitions": [root]}
    named(documents, "HostProfile", "worker")["storage"] = {"physical_devices": {"boot": boot}}
    return documents


def raid_of(site, name):
    return site.machines[name].components[Raid]


def volumes_of(site, name):
    return {(array.name, array.level, array.bays) for array in raid_of(site, name).volumes.values()}
