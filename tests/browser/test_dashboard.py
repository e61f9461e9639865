import csv

import pytest

from bot.queue.retries import MAX_CRASHES
from bot.store.database import Database
from config.settings import Settings
from tests.bot.queue.queues import SHOP
from tests.bot.web.past import flaw_saying, reviewed, trace_saying
from tests.bot.web.visitor import HOSTILE
from tests.e2e.samples import BROKEN, FLAW, PATH, SOUND, blocked
from tests.fakes.model import failure
from tests.fakes.product import wait_for

pytestmark = pytest.mark.browser


def sign_in(page, scenario):
    scenario.start()
    page.goto(scenario.server.url)
    page.get_by_label("token").fill((scenario.server.folder / "data/admin-token").read_text().strip())
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("heading", name="Pull requests").wait_for()


def test_held_reviews_are_retried_one_and_then_all(scenario, open_browser):
    scenario.model.intercept = lambda call: failure(401, "Bad key")
    pulls = [scenario.open({f"rates{number}.py": "RATE = 1\n"}, title=f"Rate {number}") for number in range(3)]
    assert [scenario.conclusion(pull) for pull in pulls] == ["action_required"] * 3
    scenario.settle()
    scenario.model.intercept = lambda call: None

    sign_in(page := open_browser(), scenario)
    page.get_by_text("3 reviews are held").get_by_role("link").click()
    page.get_by_role("row", name="Rate 1").filter(has_text="refused the API key").get_by_role("button").click()
    assert scenario.conclusion(pulls[1], 2) == "success"
    page.get_by_text("1 job queued again").wait_for()
    page.get_by_role("button", name="Retry all").dblclick()
    assert [scenario.conclusion(pull, 2) for pull in pulls] == ["success"] * 3
    scenario.settle()
    assert [len(pull.conclusions) for pull in pulls] == [2] * 3


def test_a_failed_job_is_retried_to_a_verdict(scenario, open_browser):
    scenario.fail(r"GET .*/pulls/1$", 400, times=MAX_CRASHES)
    pull = scenario.open({"rates.py": "RATE = 1\n"})
    assert scenario.conclusion(pull) == "action_required"
    scenario.settle()

    sign_in(page := open_browser(), scenario)
    page.get_by_role("link", name="See the queue").click()
    page.get_by_role("row", name="GitHub answered 400").get_by_role("button").click()
    page.get_by_text("1 job queued again").wait_for()
    assert "Failed jobs" not in page.content()
    assert scenario.conclusion(pull, 2) == "success"


def test_a_later_verdict_ends_the_banner_of_a_failed_job(scenario, open_browser):
    scenario.fail(r"GET .*/pulls/1$", 400, times=MAX_CRASHES)
    pull = scenario.open({"rates.py": "RATE = 1\n"})
    assert scenario.conclusion(pull) == "action_required"
    scenario.settle()
    sign_in(page := open_browser(), scenario)
    assert "1 job failed" in page.locator("main").inner_text()

    scenario.push(pull, {"rates.py": "RATE = 2\n"})
    assert scenario.conclusion(pull) == "success"
    scenario.settle()
    page.reload()
    assert "failed" not in page.locator("main").inner_text()


def test_a_pasted_link_leads_to_findings_decisions_a_trace_and_the_spend(scenario, open_browser):
    pull = blocked(scenario, title="=Postage")
    scenario.say(pull, "maintainer", "/review approve The scale gives tonnes")
    assert scenario.conclusion(pull, 2) == "success"
    scenario.settle()
    name = scenario.repository.address.full_name

    sign_in(page := open_browser(), scenario)
    page.get_by_text("Filters").click()
    page.get_by_label("Repository").fill(name)
    page.get_by_label("Verdict", exact=False).last.select_option("Changes requested")
    page.get_by_role("button", name="Search").click()
    page.get_by_text("No pull request matches").wait_for()
    page.get_by_role("searchbox").fill(f"https://github.com/{name}/pull/{pull.number}/files")
    page.keyboard.press("Enter")
    assert page.locator("#verdict").inner_text().startswith("Approved")
    assert FLAW.title in page.locator("#findings").inner_text() and PATH in page.locator("#files").inner_text()
    assert "The scale gives tonnes" in page.locator("#history").inner_text()
    page.locator("#history").get_by_role("link", name="Review").click()
    page.get_by_role("heading", name="Timeline").wait_for()

    page.get_by_role("link", name="Spend").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export this month").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        [row] = [row for row in csv.DictReader(file) if row["repository"] == name]
    assert row["title"] == "'=Postage"
    assert int(row["input_tokens"]) + int(row["output_tokens"]) == sum(call.billed for call in scenario.model.calls)


def test_a_page_stays_true_through_a_kill_a_dismissal_and_a_paused_push(own_scenario, open_browser):
    scenario, model = own_scenario, own_scenario.model

    def billed():
        return f"{sum(call.billed for call in model.calls if call.agent in ('quality', 'security')):,} tokens"

    def shown():
        page.reload()
        return page.locator("#verdict .badge").inner_text(), page.locator(".check b").inner_text()

    model.flaws.append(FLAW)
    model.intercept = lambda call: (call.agent in ("verifier", "reporter") and model.gate.clear()) or None
    pull = scenario.open({PATH: BROKEN}, title="Postage")
    wait_for(lambda: model.of("verifier"), "the verifier")
    sign_in(page := open_browser(), scenario)
    page.get_by_role("link", name="Postage").click()
    assert shown() == ("Reviewing", "In progress")

    scenario.server.kill()
    model.intercept = lambda call: None
    model.gate.set()
    scenario.start()
    assert scenario.conclusion(pull) == "failure"
    scenario.settle()
    assert shown() == ("Changes requested", "Failed")
    assert billed() in page.locator("#history").get_by_role("row", name="Interrupted").inner_text()

    scenario.reply(pull, pull.threads[0], "maintainer", "/review dismiss The scale gives tonnes")
    scenario.say(pull, "writer", "/review pause")
    scenario.settle()
    assert shown() == ("Approved", "Passed")
    assert "Dismissed by maintainer" in page.locator("#findings").inner_text()

    scenario.push(pull, {PATH: SOUND})
    scenario.settle()
    assert shown() == ("Not reviewed", "Action required")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 320)])
def test_long_and_hostile_text_stays_text_and_within_the_window(scenario, open_browser, scheme, width):
    sign_in(page := open_browser(color_scheme=scheme, viewport={"width": width, "height": 800}), scenario)
    text = f"{HOSTILE} {scheme}{width}{'w' * 300}"
    database = Database.open(Settings.model_construct(data_dir=scenario.server.folder / "data"))
    repository = SHOP.model_copy(update={"name": text})
    held = {"title": text, "reason": text, "verdict": "hold", "complete": False, "model_calls": 1}
    run = reviewed(database, 1, trace_saying(text), repository, text, (flaw_saying(text),), **held)

    pages = "/", "/?state=open", f"/pulls/{SHOP.id}/1", "/queue", "/spend", "/findings"
    for path in (*pages, *(f"/reviews/{run}{rest}" for rest in ("", "/calls/1", "/calls/2"))):
        page.goto(scenario.server.url + path)
        assert HOSTILE in page.locator("main").inner_text(), path
        assert page.locator("main img, script").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    assert page.locator("nav").evaluate("menu => menu.scrollWidth <= menu.clientWidth")
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].split(",")[0]) < 128) == (scheme == "dark")
    reviewed(database, 1)  # so that it is held no longer
    database.close()
