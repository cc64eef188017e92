"""Which operating systems and kernels MAAS can install."""

from collections import defaultdict

from drydock.drivers.node.maas.client import Client
from drydock.drivers.node.maas.models import BootResource
from drydock.objects.errors import DrydockError
from drydock.objects.site import Node

_BOOT_LOADERS = ("grub-", "pxelinux/")


class Images:
    def __init__(self, client: Client) -> None:
        self.kernels: dict[str, set[str]] = defaultdict(set)
        """By the image's full name, such as `ubuntu/jammy`."""
        for resource in client.get(list[BootResource], "boot-resources/"):
            if not resource.name.startswith(_BOOT_LOADERS):
                name = resource.name if "/" in resource.name else f"custom/{resource.name}"
                self.kernels[name].add(resource.architecture.partition("/")[2])

    def series_for(self, node: Node) -> str | None:
        """Return the `distro_series` to deploy, or None for MAAS's default. Raise if the node cannot have it."""
        if node.image is None:
            series, kernels = None, set().union(*self.kernels.values())
        else:
            series = self._named(node.image)
            kernels = self.kernels[series]
        # MAAS would install its default kernel in place of some that it lacks. Other images bring their own.
        if node.kernel and node.kernel not in kernels and (series is None or series.startswith("ubuntu/")):
            known = ", ".join(sorted(kernels))
            raise DrydockError(f"MAAS has no kernel {node.kernel} for {series or 'any image'} (it has: {known})")
        return series

    def _named(self, image: str) -> str:
        others = sorted(name for name in self.kernels if name.partition("/")[2] == image)
        for name in (image, f"ubuntu/{image}", *others):
            if name in self.kernels:
                return name
        raise DrydockError(f"MAAS has no image {image} (it has: {', '.join(sorted(self.kernels)) or 'none'})")
