"""An operator makes mistakes while setting up, and repairs what breaks later, with only the pages."""

import re

import pytest

from tests.fakes.github import Fault, People
from tests.fakes.model import FakeModel, failure
from tests.fakes.product import Product, wait_for

pytestmark = pytest.mark.browser


class Operator:
    def __init__(self, page, server, github, pictures):
        self.page, self.server, self.github, self._pictures = page, server, github, pictures

    def open_link(self):
        self.page.goto(re.findall(r"http\S+/setup\?\S+", self.server.log)[-1])

    def press(self, name):
        self.page.get_by_role("button", name=name).or_(self.page.get_by_role("link", name=name)).first.click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill(self, **values):
        for label, value in values.items():
            self.field(label.replace("_", " ")).fill(value)

    def sees(self, words):
        """Also saves a picture of the page in the test's folder."""
        self.page.get_by_text(words).first.wait_for(timeout=60_000)
        self.page.screenshot(path=self._pictures / (re.sub(r"\W+", "-", words) + ".png"), full_page=True)

    def go_to_github(self, organisation="acme"):
        self.fill(Public_address=self.server.url, Organisation=organisation, GitHub=self.github.origin)
        self.press("Continue")
        self.press("Create the App on GitHub")
        self.sees("Create GitHub App for")

    def install(self):
        with self.page.expect_popup() as opened:
            self.press("Install on GitHub")
        opened.value.get_by_role("button", name="Install").click()
        self.sees("Ready to review")


@pytest.fixture
def operator(tmp_path, github, open_browser):
    server = Product(tmp_path / "server", {})
    server.start()
    try:
        operator = Operator(open_browser(), server, github, tmp_path)
        operator.open_link()
        yield operator
    finally:
        server.kill()
        print(server.log[-6000:])


def test_slips_and_a_restart_during_set_up_lose_nothing(operator, github):
    page, server = operator.page, operator.server
    operator.fill(Public_address=f"{server.url}/setup/app", GitHub=f"{github.origin}/acme")
    operator.press("Continue")
    operator.sees("The organisation has its own field")
    operator.sees("not a page's")

    operator.go_to_github()
    page.go_back()
    operator.sees("Confirm at GitHub")
    page.go_back()
    assert operator.field("Organisation").input_value() == "acme"
    operator.press("Continue")
    operator.press("Start again")
    assert operator.field("Public address").input_value() == server.url

    operator.go_to_github()
    server.kill()
    server.env["DIFFJURY_ADMIN_TOKEN"] = "a new token, which ends the session"
    server.start()
    operator.press("Create GitHub App for acme")
    operator.sees("no longer signed in")
    back = page.url
    operator.open_link()
    page.goto(back)

    with FakeModel() as model:
        model.models = ["juror"]
        operator.fill(Base_URL=model.url, API_key="the-old-key", Model="juror")
        operator.press("Test and save")
        operator.sees("Saved. juror answered the test")
        page.goto(f"{server.url}/setup/model")
        operator.fill(API_key="the-new-key", Model="jurer")
        operator.press("Test and save")
        operator.sees("The test failed")
        operator.fill(Model="juror")
        operator.press("Test and save")
        operator.sees("Saved. juror answered the test")
        assert model.calls[-1].headers["authorization"] == "Bearer the-new-key"

    page.goto(f"{server.url}/setup/model")
    operator.press("Forget these settings")
    operator.sees("Only the analyzers will run")
    operator.press("Keep them")
    assert operator.field("Base URL").input_value() == model.url
    operator.press("Forget these settings")
    operator.press("Forget them")
    assert operator.field("Base URL").input_value() == ""


def test_what_breaks_later_is_shown_and_repaired(operator, github):
    with FakeModel() as model:
        operator.go_to_github()
        operator.press("Create GitHub App for acme")
        operator.fill(Base_URL=model.url, API_key="the-stored-key", Model="juror")
        operator.press("Test and save")
        operator.install()

        github.secret = "changed by hand"
        pull = People(github, github.account("acme").repositories["shop"]).open({"taxes.py": "TAX = 1\n"})
        github.flush()
        operator.press("Check again")
        operator.sees("Needs attention")
        operator.press("Send the secret to GitHub")
        wait_for(lambda: pull.conclusions == ["success"], "the refused pull request's review")
        github.flush()
        operator.press("Check again")
        operator.sees("Ready to review")

        model.intercept = lambda call: failure(401, "Bad key")
        operator.press("Check again")
        operator.sees("check the API key at /setup/model")
        model.intercept = lambda call: None

        github.faults.append(Fault("/app$", 404, times=99))
        operator.page.set_viewport_size({"width": 390, "height": 800})
        operator.press("Check again")
        operator.sees("no longer has App")
        operator.page.set_viewport_size({"width": 1280, "height": 720})
        operator.press("Replace the App")
        operator.sees("stays in use until")
        github.faults.clear()
        github.installations.clear()
        github.secret = "the second App's secret"
        operator.go_to_github("beta")
        operator.press("Create GitHub App for beta")
        operator.install()
        operator.sees("which belongs to beta")
        operator.press("GitHub App")
        operator.sees("Your GitHub App")
