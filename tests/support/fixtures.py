"""Fixtures that several suites share."""

from contextlib import ExitStack
from functools import partial

import pytest

from tests.support.kubeadm_stand_in import StandIn
from tests.support.maas import maas_site
from tests.support.steps import holding_step


@pytest.fixture
def open_maas_site(open_site):
    """Like `open_site`, but it returns the site and its MAAS stand-in."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(maas_site(open_site, *arguments, **options))


@pytest.fixture(params=["netboot", pytest.param("maas", marks=pytest.mark.slow)])
def open_with_driver(request, open_site, open_maas_site):
    def open_one(count, config=""):
        if request.param == "netboot":
            site, maas = open_site(count, config=config), None
        else:
            site, maas = open_maas_site(count, config=config)

        def hold_installs(held):
            for machine in site.machines.values():
                machine.install_seconds = 600 if held else 0
            if maas:
                maas.held = {"Deploying"} if held else set()

        site.hold_installs = hold_installs
        site.succeed("prepare_site")
        return site

    return open_one


@pytest.fixture
def hold_step(monkeypatch):
    return partial(holding_step, monkeypatch)


@pytest.fixture
def start_kubeadm(open_site):
    """Call it with a number of nodes and the groups, for a cluster and the stand-in for its nodes."""
    opened = []

    def start_one(count, *arguments, **options):
        opened.append(StandIn(count))
        return opened[-1].open_cluster(open_site, *arguments, **options), opened[-1]

    yield start_one
    for nodes in opened:
        nodes.close()
