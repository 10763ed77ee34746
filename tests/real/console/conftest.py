"""One Chromium for all of the console's tests, with a fresh profile for each."""

import pytest
from playwright.sync_api import expect, sync_playwright

from support import DEADLINE


@pytest.fixture(scope="module")
def chromium(tools):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tools.program("chromium"))
        yield browser
        browser.close()


@pytest.fixture
def new_page(chromium):
    """Opens pages, and fails the test if one has a script error or breaks its security policy."""
    contexts, faults = [], []
    expect.set_options(timeout=DEADLINE * 1000)

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(**options):
        contexts.append(chromium.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(DEADLINE * 1000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", note)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
