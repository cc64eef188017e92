"""Pins the images of a task, and has the node driver delete those that nothing needs."""

from collections.abc import Callable, Collection, Mapping

from drydock.drivers.node.interface import ImageKeeper, NodeDriver
from drydock.objects.effects import Effect, PinImages
from drydock.objects.machines import ImageRef
from drydock.objects.site import Site


class ImageVersions:
    """It does nothing for a driver that does not know its images by digest."""

    def __init__(self, driver: NodeDriver, in_use: Callable[[], Collection[str]]) -> None:
        self._keeper = driver if isinstance(driver, ImageKeeper) else None
        self._in_use = in_use

    def current(self) -> Mapping[str, ImageRef]:
        return self._keeper.current_images() if self._keeper else {}

    def pins_for(self, site: Site) -> list[Effect]:
        self.drop_old()
        wanted = {node.image for node in site.nodes.values()}
        return [PinImages(tuple(one for one in self.current().values() if one.name in wanted))] if self._keeper else []

    def drop_old(self) -> None:
        if self._keeper:
            self._keeper.drop_old_images(self._in_use())
