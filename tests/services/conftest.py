from urllib.parse import urlsplit

import pytest

from tests.support.browser import chromium
from tests.support.keystone import Keystone
from tests.support.programs import program


@pytest.fixture(scope="session")
def keystone(tmp_path_factory):
    with Keystone(tmp_path_factory.mktemp("keystone")) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with chromium(program("chromium")) as running:
        yield running


@pytest.fixture
def page(browser):
    """Any test fails if a script throws, the content security policy is broken, or another host is asked."""
    faults, hosts = [], set()
    # The proxy's certificate is its own.
    with browser.new_context(viewport={"width": 1280, "height": 800}, ignore_https_errors=True) as context:
        opened = context.new_page()
        opened.on("pageerror", lambda error: faults.append(error.stack))
        opened.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        opened.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        yield opened
    assert faults == []
    assert len(hosts) == 1
