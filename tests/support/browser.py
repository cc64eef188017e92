"""The web page in the system's Chromium."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.site import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)
MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
_UNREADABLE = """() => [...document.querySelectorAll("header *, main *")].filter((element) => {
  if (element.closest(".track, .ticks, select") || !element.checkVisibility() || !element.textContent) return false;
  const isCut = getComputedStyle(element).overflowX !== "visible" && element.scrollWidth > element.clientWidth;
  return isCut || element.getBoundingClientRect().right > document.documentElement.clientWidth;
}).map((element) => element.textContent.slice(0, 80))"""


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


def show(page, view, text):
    """Go to a view, and wait until it holds the text."""
    go(page, view)
    expect(page.locator("main")).to_contain_text(text)


def card(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title))


def row_of(page, node):
    return page.locator(".row").filter(has=page.get_by_title(node, exact=True))


def fact(page, name):
    return page.locator(".facts > div").filter(has=page.get_by_text(name, exact=True)).locator("dd")


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(20):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"Tab does not reach {target}")


def confirm(page, verb):
    """By keyboard alone."""
    tab_to(page, page.get_by_role("button", name=verb))
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Go back")).to_be_focused()
    tab_to(page, page.get_by_role("dialog").get_by_role("button", name=verb))
    page.keyboard.press("Enter")


def unreadable(page):
    """Return the texts that are cut short or off to the side. A bar's label repeats its tooltip, and does not count."""
    return page.evaluate(_UNREADABLE)
