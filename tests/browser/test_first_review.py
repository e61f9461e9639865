"""From an empty data folder to a review on the dashboard, with nothing in the environment."""

import re

import pytest

from tests.fakes.github import People
from tests.fakes.model import FakeModel, Flaw, use
from tests.fakes.product import Product, wait_for

pytestmark = pytest.mark.browser

TITLE = "Unannounced <b>discount</b>"


@pytest.fixture
def server(tmp_path):
    server = Product(tmp_path / "server", {})
    server.start()
    yield server
    server.kill()
    print(server.log[-6000:])


def test_from_an_empty_folder_to_a_review_on_the_dashboard(server, github, open_browser):
    from playwright.sync_api import expect

    link, started = re.search(r"http\S+/setup\?\S+", server.log)[0], server.process.pid
    page, stranger = open_browser(), open_browser()
    assert stranger.goto(f"{server.url}/setup").status == 403

    page.goto(link)
    assert "key=" not in page.url and stranger.goto(link).status == 403
    page.get_by_label("Public address").fill(server.url)
    page.get_by_label("Organisation").fill("acme")
    page.get_by_label("GitHub", exact=True).fill(github.origin)
    page.get_by_role("radio", name=re.compile("^Gate")).check()
    page.get_by_role("button", name="Continue").click()
    page.get_by_role("button", name="Create the App on GitHub").click()
    page.get_by_role("button", name="Create GitHub App for acme").click()

    with FakeModel() as model:
        page.get_by_label("Base URL").fill(model.url)
        page.get_by_label("API key").fill("key-of-the-fake-model")
        page.get_by_label("Model", exact=True).fill("juror")
        page.get_by_role("button", name="Test and save").click()
        expect(page.get_by_text("juror answered the test")).to_be_visible()

        with page.expect_popup() as opened:
            page.get_by_role("link", name="Install on GitHub").click()
        opened.value.get_by_role("button", name="Install").click()
        expect(page.get_by_role("heading", name="Ready to review")).to_be_visible()
        expect(page.get_by_text("The latest all arrived")).to_be_visible()

        model.flaws.append(Flaw("rates.py", 1, "RATE = -1"))
        model.script(use("read_file", path="README.md"), agent="quality")
        people = People(github, github.account("acme").repositories["shop"])
        flawed = people.open({"rates.py": "RATE = -1\n"}, title=TITLE)
        wait_for(lambda: flawed.conclusions, "a verdict")
        clean = people.open({"taxes.py": "TAX = 1\n"})
        wait_for(lambda: clean.conclusions, "a verdict")
    assert (flawed.conclusions, flawed.standing) == (["failure"], "CHANGES_REQUESTED")
    assert (clean.conclusions, [review.state for review in clean.reviews]) == (["success"], ["COMMENTED"])
    assert server.running and server.process.pid == started

    page.get_by_text("Show the token").click()
    token = page.locator(".token").inner_text()
    page.get_by_role("link", name="Open the dashboard").click()
    expect(page.get_by_role("row", name=TITLE)).to_contain_text("Changes requested")
    page.get_by_role("link", name=TITLE).click()
    review = page.url
    page.get_by_role("link", name="Review of").click()
    page.get_by_role("link", name="read_file").click()
    expect(page.locator("main")).to_contain_text("# shop")
    expect(page.locator(".tile", has_text="Called by")).to_contain_text("quality")
    page.get_by_role("link", name="Previous").click()
    expect(page.locator("main")).to_contain_text("RATE = -1")

    for address in (f"{server.url}/", f"{server.url}/setup", link, review):
        stranger.goto(address)
        expect(stranger.get_by_role("heading", name="Sign in")).to_be_visible()
        assert "acme" not in stranger.content() and "Unannounced" not in stranger.content()
    stranger.get_by_label("token").fill(token)
    stranger.get_by_role("button", name="Sign in").click()
    expect(stranger.get_by_role("heading", name=TITLE)).to_be_visible()
    assert token not in server.log and "key-of-the-fake-model" not in server.log
