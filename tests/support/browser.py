"""The web page in the system's Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.site import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@contextmanager
def chromium(executable):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])


def visit(page, site, view, token=None):
    """Open a view, and sign in."""
    page.set_default_timeout(PATIENCE_SECONDS * 1000)
    page.goto(f"{site.url}/ui/#/{view}")
    sign_in(page, token or site.token)


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def go(page, view):
    page.evaluate("view => location.hash = `#/${view}`", view)
