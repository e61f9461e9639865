import pytest

from bot.retries import MAX_CRASHES
from bot.store.database import Database
from config.settings import Settings
from tests.bot.web.past import found, reviewed, trace_saying
from tests.bot.web.visitor import HOSTILE
from tests.fakes.model import failure

pytestmark = pytest.mark.browser


def sign_in(page, scenario):
    scenario.start()
    page.goto(scenario.server.url)
    page.get_by_label("token").fill((scenario.server.folder / "data/admin-token").read_text().strip())
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("heading", name="Reviews").wait_for()


def test_held_reviews_are_retried_one_and_then_all(scenario, open_browser):
    scenario.model.intercept = lambda call: failure(401, "Bad key")
    pulls = [scenario.open({f"rates{number}.py": "RATE = 1\n"}, title=f"Rate {number}") for number in range(3)]
    assert [scenario.conclusion(pull) for pull in pulls] == ["action_required"] * 3
    scenario.settle()
    scenario.model.intercept = lambda call: None

    sign_in(page := open_browser(), scenario)
    page.get_by_role("link", name="Queue").click()
    page.get_by_role("row", name="Rate 1").filter(has_text="refused the API key").get_by_role("button").click()
    assert scenario.conclusion(pulls[1], 2) == "success"
    page.get_by_text("1 job queued again").wait_for()
    page.get_by_role("button", name="Retry all").click()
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


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 1280), ("light", 320)])
def test_long_and_hostile_text_stays_text_and_within_the_window(scenario, open_browser, scheme, width):
    sign_in(page := open_browser(color_scheme=scheme, viewport={"width": width, "height": 800}), scenario)
    text = f"{HOSTILE} {scheme}{width}{'w' * 300}"
    database = Database.open(Settings.model_construct(data_dir=scenario.server.folder / "data"))
    run = reviewed(database, 1, trace_saying(text), title=text, reason=text, verdict="hold", complete=False)
    found(database, text, text, fixed=1)

    for path in ("/", "/queue", "/findings", f"/reviews/{run}", f"/reviews/{run}/calls/1", f"/reviews/{run}/calls/2"):
        page.goto(scenario.server.url + path)
        assert HOSTILE in page.locator("main").inner_text(), path
        assert page.locator("main img, script").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].split(",")[0]) < 128) == (scheme == "dark")
    reviewed(database, 1)  # so that it is held no longer
    database.close()
