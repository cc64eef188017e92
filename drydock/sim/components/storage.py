"""The disks that are attached to a machine without a RAID controller, as its BMC lists them."""

from drydock.objects.machines import Disk
from drydock.sim.components.component import Component
from drydock.sim.messages import Document, collection, link, resource

VOLUME_MODEL = "Simulated RAID volume"


class Storage(Component):
    """The System's Storage collection."""

    def members(self, path: str) -> Document:
        system = self.machine.vendor.system_path
        return {"Storage": link(f"{system}/Storage")} if path == system else {}

    def document(self, path: str) -> Document | None:
        vendor = self.machine.vendor
        listing = f"{vendor.system_path}/Storage"
        if not path.startswith(listing):
            return None
        if vendor.name == "ami":  # That of a DGX H100 has no Members at all (the mockup).
            return link(path) if path == listing else None
        own = f"{listing}/Direct"
        disks = (disk for disk in self.machine.disks.values() if disk.model != VOLUME_MODEL)
        drives = {f"{own}/Drives/Disk.Bay.{bay}": disk for bay, disk in enumerate(disks)}
        # A Dell lists each plain disk as a volume too (the mockup).
        volumes = {drive.replace("/Drives/", "/Volumes/"): drive for drive in drives if vendor.name == "dell"}
        if path in drives:
            return drive_document(path, drives[path])
        if path in volumes:
            size, members = drives[volumes[path]].size, {"Drives": [link(volumes[path])]}
            return resource(path, VolumeType="RawDevice", CapacityBytes=size, Links=members)
        return {
            listing: collection(path, [own]),
            own: resource(path, Drives=list(map(link, drives)), Volumes=link(f"{own}/Volumes")),
            f"{own}/Volumes": collection(path, volumes),
        }.get(path)


def drive_document(path: str, disk: Disk) -> Document:
    return resource(
        path,
        Model=disk.model,
        SerialNumber=disk.serial,
        CapacityBytes=disk.size,
        MediaType="HDD" if disk.rotational else "SSD",
        Protocol="NVMe" if disk.name.startswith("nvme") else "SAS",
        HotspareType="None",
        Status={"State": "Enabled", "Health": "OK"},
    )
