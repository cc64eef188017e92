"""The images that netboot serves: where they are kept, how they are checked, and how Drydock builds its own."""

from drydock.drivers.node.netboot.images.store import INITRD, KERNEL, Image, ImageStore

__all__ = ["INITRD", "KERNEL", "Image", "ImageStore"]
