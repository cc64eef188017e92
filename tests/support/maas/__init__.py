"""A stateful stand-in for a MAAS 3.4 region, with the calls that the driver makes.

    site, maas = stack.enter_context(maas_site(open_site, documents))   # Or the `open_maas_site` fixture.
    site.succeed("prepare_site"); site.deploy()
    assert maas.machine("n1").status == "Deployed"

For a service that is configured some other way, use `MaasStandIn` itself: `attach(rack, site_design, service_url)`,
then `url` and `API_KEY`.
"""

from contextlib import contextmanager

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from tests.support.maas.stand_in import API_KEY, MaasStandIn

__all__ = ["API_KEY", "MaasStandIn", "maas_site", "site_of"]


def site_of(rack):
    """The design that the simulated rack wrote, compiled."""
    return compile_design([DesignFile("design.yaml", rack.design_path.read_bytes())]).site


@contextmanager
def maas_site(open_site, design=2, *, config="", start=True, **options):
    """Yield a service that uses the stand-in, and the stand-in. `config` continues the `[maasdriver]` section."""
    with MaasStandIn() as maas:
        section = f"[maasdriver]\nmaas_api_url = {maas.url}\nmaas_api_key = {API_KEY}\npoll_interval = 0.03\n"
        site = open_site(design, config=f"{section}{config}", start=False, **options)
        maas.attach(site.rack, site_of(site.rack), site.url)
        if start:
            site.start()
        try:
            yield site, maas
        finally:
            site.stop()
