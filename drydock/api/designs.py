"""/validatedesign, /nodefilter and /designs."""

import falcon

from drydock.actions.options import filter_in, reference_in
from drydock.api.access import needs
from drydock.api.limits import Limited
from drydock.api.params import MAX_BODY_BYTES
from drydock.api.unknown_keys import unknown_keys
from drydock.bodies import read_bytes, read_object
from drydock.design.cache import DesignCache
from drydock.design.compile.compiler import compile_design
from drydock.design.limits import MAX_BYTES
from drydock.design.read.references import DesignFile
from drydock.design.report.render import validation_view
from drydock.drivers.node.interface import NodeDriver
from drydock.net.waiting import CrowdedError
from drydock.objects.errors import BadRequestError, DrydockError
from drydock.objects.findings import Finding, Level
from drydock.store.database import DatabaseUnavailableError


class Validation:
    def __init__(self, designs: DesignCache, driver: NodeDriver) -> None:
        self._designs = designs
        self._driver = driver

    @needs("validate_site_design", Limited.EVERYTHING)
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        body = read_object(request, MAX_BODY_BYTES, if_empty="Request body must not be empty for validation.")
        if not body.get("href"):
            raise BadRequestError('The "href" key must be provided in the request body.')
        reference = reference_in(body, "href")
        try:
            design = self._designs.load(reference).design
            findings = [*design.findings, *(self._driver.check_design(design.site) if design.is_whole else ())]
        except (DatabaseUnavailableError, CrowdedError):
            raise
        except DrydockError as error:
            findings = [Finding("DD000", Level.ERROR, str(error))]
        view = validation_view(findings)
        response.status, response.media = view["code"], view


class Selection:
    def __init__(self, designs: DesignCache) -> None:
        self._designs = designs

    @needs("read_data", Limited.EVERYTHING)
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        body = read_object(request, MAX_BODY_BYTES)
        unknown_keys(body, ("design_ref", "node_filter"))
        reference, node_filter = reference_in(body, "design_ref"), filter_in(body)
        design = self._designs.load(reference).design
        if not design.is_whole:
            raise design.invalid()
        response.media = [node.name for node in design.site.select(node_filter)]


class Uploads:
    def __init__(self, designs: DesignCache) -> None:
        self._designs = designs

    @needs("ingest_data", Limited.EVERYTHING)
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        design = compile_design([DesignFile("upload", read_bytes(request, MAX_BYTES))])
        if design.errors:
            raise design.invalid()
        response.status, response.media = 201, {"design_ref": self._designs.upload(design)}
