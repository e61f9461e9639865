import shutil

import pytest


@pytest.fixture(scope="session")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert program, "There is no Chromium on the PATH: run .ci/chromium"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_browser(chromium):
    """Each has its own cookies. A page that breaks its policy, opens a dialog or asks another host fails the test."""
    contexts, faults = [], []

    def open_browser(**options):
        context = chromium.new_context(**options)
        contexts.append(context)
        context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        return context.new_page()

    yield open_browser
    for context in contexts:
        context.close()
    assert not faults
