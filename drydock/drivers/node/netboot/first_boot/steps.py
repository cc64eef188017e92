"""The first boot's part in a deploy: before the power is touched, in the order, and once the system is up."""

import secrets

from drydock.agent.block.filesystems import uuid_for
from drydock.agent.orders import IMAGES_VERSION, ConfigDrive, InstallOrder
from drydock.design.layout.first_boot import first_boot_faults, mountpoints, talos_endpoint
from drydock.design.layout.networks import lay_out_network
from drydock.design.layout.whole_disk import image_device
from drydock.design.templates.user_data import user_data_of
from drydock.drivers.node.netboot.first_boot import ignition, nocloud, talos
from drydock.drivers.node.netboot.first_boot.survey import Survey
from drydock.drivers.node.netboot.ramdisk import LOOK_AGAIN_SECONDS, SYSTEM_IS_UP, inventory_of, new_progress
from drydock.drivers.node.records import update
from drydock.drivers.steps import StepContext
from drydock.objects.effects import SaveBuildData, Say
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed

_FAULTS_SHOWN = 10
_IF_SILENT = (
    "Look at the machine's console. If the system has not started, check Secure Boot, and that the firmware "
    "boots from the disk. If it has, it cannot reach [netboot] url: check its addresses, VLANs and bonds against the "
    "switch, and that the image has the NICs' firmware"
)
_READERS = {
    "cloud-init": ". The image must also have cloud-init, with the NoCloud datasource",
    "ignition": ". The image must also be the build for OpenStack, and Ignition stops the boot at any error",
}
_IF_TALOS_IS_SILENT = (
    "Look at the machine's console. The image must be Talos's nocloud build, the service must be able to reach that "
    "address, and a worker opens its API only once a control plane node is up"
)


def refuse_unfit(site: Site, node: Node) -> None:
    """Validation tries one node of each kind, and does not know what a cluster adds to its members."""
    for _, detail in first_boot_faults(site, node):
        raise DrydockError(detail)
    user_data_of(site, node)


def with_first_boot(order: InstallOrder, site: Site, node: Node, service_url: str) -> InstallOrder:
    user_data, version = user_data_of(site, node), max(order["version"], IMAGES_VERSION)
    if image_device(node) is None:
        return {**order, "version": version, "user_data": user_data} if user_data else order
    order = {**order, "filesystems": [{**one, "uuid": uuid_for(one)} for one in order["filesystems"]]}
    url, mark = f"{service_url}/agent/report", secrets.token_hex(32)
    if node.user_data_format == "ignition":
        label, files = ignition.LABEL, ignition.for_ignition(order, user_data, url, mark)
    elif node.user_data_format == "cloud-init":
        label, files = nocloud.LABEL, nocloud.for_cloud_init(order, site.region, user_data, url, mark)
    elif user_data:
        label, files = nocloud.LABEL, nocloud.for_talos(order, user_data)
    else:
        raise DrydockError("the user data renders as nothing, and Talos needs a machine configuration")
    return {**order, "version": version, "config_drive": ConfigDrive(label=label, files=files, token_mark=mark)}


def await_first_boot(context: StepContext) -> Outcome:
    node = context.node
    if node.user_data_format == "talos":
        return _await_talos(context)
    if failed := context.inbox.get("boot_failed"):
        return Failed(failed["message"], effects=[_log(failed["log"])])
    if "booted" in context.inbox:
        return _judge(context)
    if new_progress(context):
        what = "finish cloud-init" if node.user_data or image_device(node) else "install its packages"
        return Wait(LOOK_AGAIN_SECONDS, f"the installed system, which has booted, to {what} and report")
    advice = _IF_SILENT + (_READERS[node.user_data_format] if image_device(node) else "")
    return Wait(LOOK_AGAIN_SECONDS, "the installed system to boot and report", advice=advice)


def _judge(context: StepContext) -> Outcome:
    node, booted = context.node, context.inbox["booted"]
    result = booted.get("result", {})
    said = [Say(f"Warning: {result['warning']!s:.2000}")] if result.get("warning") else []
    log = [_log(booted["log"])] if said else []
    # A ramdisk of an earlier release leaves a first boot that sends no survey.
    if isinstance(text := result.get("survey"), str):
        survey = Survey(text)
        # Neither cloud-init nor Ignition takes a mount that fails for an error.
        if image_device(node) and (absent := [one for one in mountpoints(node) if one not in survey.mountpoints]):
            advice = "The image needs mdadm for a RAID array, lvm2 for a volume, and a kernel that knows the filesystem"
            return Failed(f"the system has not mounted {listed(absent)}. {advice}", effects=[_log(booted["log"])])
        if faults := list(survey.network_faults(lay_out_network(context.site, node, inventory_of(context)))):
            said.append(Say(f"Warning: the network is not as designed: {listed(faults, _FAULTS_SHOWN, '; ')}."))
    effects = [update(context, host_key=booted["message"] or None), *said, *log]
    return Done(progress=SYSTEM_IS_UP.to(True), effects=effects)


def _await_talos(context: StepContext) -> Outcome:
    host, port = talos_endpoint(context.node)
    if fault := talos.api_fault(host, port):
        awaited = f"Talos's API at {host}, port {port} ({fault})"
        return Wait(context.pause(longest=15), awaited, advice=_IF_TALOS_IS_SILENT)
    return Done(progress=SYSTEM_IS_UP.to(True), effects=[update(context, host_key=None)])


def _log(text: str) -> SaveBuildData:
    return SaveBuildData("deploy:first_boot", "text/plain", text)
