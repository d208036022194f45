import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.system import TIMEOUT_S, require_program

LOOPBACK_PATTERN = re.compile(r"//(127\.0\.0\.1|localhost):")
expect.set_options(timeout=TIMEOUT_S * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=["--disable-gpu"])


@pytest.fixture
def create_page(browser):
    """Creates pages that must cause no script error, alert, CSP violation or request to another host.

    Each has its own storage. The keyword arguments are those of Playwright's `new_page`.
    """
    pages, violations = [], []

    def create_checked_page(**options):
        pages.append(page := browser.new_page(**options))
        page.set_default_timeout(TIMEOUT_S * 1000)
        page.on("pageerror", lambda error: violations.append(error))
        page.on("dialog", lambda alert: (violations.append(alert), alert.dismiss()))
        page.on("console", lambda message: "Policy" in message.text and violations.append(message.text))
        page.on(
            "request", lambda request: LOOPBACK_PATTERN.search(request.url) or violations.append(request.url)
        )
        return page

    yield create_checked_page
    for page in pages:
        page.close()
    assert violations == []


@pytest.fixture
def page(create_page):
    return create_page()
