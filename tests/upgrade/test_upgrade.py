"""Today's server starts on the data and the comments that commit dd5a454 wrote. `dd5a454/record.py` tells their story.

The checks share one test, because a server takes seconds to start.
"""

import re
import subprocess
from pathlib import Path

import requests

from tests.fakes.github import BOT
from tests.fakes.model import Flaw
from tests.fakes.product import DIFFJURY, wait_for
from tests.fakes.scenario import Scenario
from tests.upgrade.restore import restore

RECORDING = Path(__file__).parent / "dd5a454"
RATES, ZONES = "shipping/rates.py", "shipping/zones.py"
FLAWS = [
    Flaw(RATES, 2, "kilos = grams * 1000", "Grams are multiplied instead of divided"),
    Flaw(ZONES, 2, "found = zones.get(country)", "An unknown country crashes"),
]
CONVENTION = "Weights are whole grams."


def test_the_server_carries_on_where_the_release_stopped(own_scenario):
    server, github, model = own_scenario.server, own_scenario.github, own_scenario.model
    repositories = restore(RECORDING, server.folder / "data", github, server.env["OPENAI_BASE_URL"])
    server.env = {name: server.env[name] for name in ("PATH", "HOME", "DIFFJURY_DATA_DIR")}
    server.env["DIFFJURY_DAILY_TOKEN_BUDGET"] = "1100000"
    model.flaws += FLAWS
    model.answers["conversation"] = {"answer": "It is in the north."}
    scenario = Scenario(own_scenario.deployment, repositories["acme"], model)
    pulls = {pull.title: pull for pull in scenario.repository.pulls.values()}
    threads = {title: len(pull.threads) for title, pull in pulls.items()} | {"unreviewed": 1}

    scenario.start()
    scenario.settle()
    waiting_jobs_are_done(scenario, pulls)
    a_new_budget_is_tried_and_earlier_spending_counts(repositories["thrifty"].pulls[2])
    the_dashboard_shows_the_past(server)
    decisions_hold(scenario, pulls)
    earlier_comments_are_recognised(scenario, pulls["open"])
    the_settings_from_the_setup_page_are_used(scenario, pulls["dismissed"])

    assert {title: len(pull.threads) for title, pull in pulls.items()} == threads
    assert [len(pull.summaries) for pull in pulls.values()] == [1] * len(pulls)
    assert all(check.status == "completed" for check in scenario.repository.checks)


def waiting_jobs_are_done(scenario, pulls):
    """The recording has a job of every kind, in the inbox or in DBOS's queue."""
    busy, model = pulls["busy"], scenario.model
    assert pulls["unreviewed"].conclusions == ["failure"]  # interrupt, review
    assert any(CONVENTION in call.prompt and "zones.get" in call.prompt for call in model.of("quality"))
    assert busy.conclusions[-1] == "success" and "Withdrawn" in busy.threads[0].shown  # a running review, withdraw
    account, paused = (comment.shown for comment in busy.comments[3:])
    assert "deep review" in account.lower() and "cut short" not in account  # account
    assert "Paused" in paused  # order
    assert "/review resume" in pulls["paused"].comments[-1].shown and len(pulls["paused"].comments) == 5  # listen
    assert "It is in the north." in pulls["open"].threads[0].replies[-1].shown  # converse
    assert "The depot is in Tromsø." in model.of("conversation")[0].prompt
    assert "The scale gives tonnes." in model.of("reflector")[0].prompt  # reflect
    assert pulls["overridden"].conclusions == ["success"]  # rerun
    assert pulls["twin"].conclusions == ["failure"]  # share-check
    assert [c.conclusion for c in scenario.repository.checks if c.external_id == "merge-group"] == ["success"]


def a_new_budget_is_tried_and_earlier_spending_counts(pull):
    wait_for(lambda: pull.conclusions, "the review that had stopped at the budget")
    assert pull.conclusions == ["action_required"] and "1,100,000" in pull.summaries[0].shown


def the_dashboard_shows_the_past(server):
    with requests.Session() as browser:
        browser.trust_env = False

        def page(path):
            response = browser.get(server.url + path)
            assert response.ok
            return response.text

        csrf = re.search(r'name="csrf" value="([^"]+)"', page("/sign-in"))[1]
        browser.post(f"{server.url}/sign-in", {"csrf": csrf, "token": (RECORDING / "admin-token").read_text()})
        assert "添加运费计算" in page("/") and "gone/shop" not in page("/")  # uninstall
        first = re.search(r'href="(/pulls/\d+/1)"><bdi>open', page("/?q=acme/shop%231"))[1]
        assert all(shown in page(first) for shown in ("Changes requested", FLAWS[0].title, RATES, 'href="/reviews/1"'))
        assert "Overtaken" not in page(first)
        for title, shown in (("dismissed", "</b> dismissed"), ("overridden", "overrode"), ("paused", "paused reviews")):
            assert shown in page(re.search(rf'href="([^"]+)"><bdi>{title}<', page(f"/?q={title}"))[1])
        assert ",acme/shop,1,open," in page("/spend.csv")
        calls = re.findall(r"/reviews/1/calls/\d+", page("/reviews/1"))
        assert any("kilos = grams * 1000" in page(call) for call in calls)
        assert CONVENTION in page("/conventions")
        assert "By agent" in page("/findings")
        assert "Failed jobs" not in page("/queue") and not re.search(r"\d+ errors?", page("/queue"))


def decisions_hold(scenario, pulls):
    dismissed, paused, chinese = pulls["dismissed"], pulls["paused"], pulls["添加运费计算"]
    scenario.push(dismissed, {RATES: f"{dismissed.files[RATES]}LIMIT = 3\n"})
    scenario.push(paused, {RATES: "UNREAD = True\n"})
    scenario.say(chinese, "writer", "/review approve")
    scenario.settle()
    assert dismissed.conclusions == ["success"] and dismissed.threads[0].resolved
    assert paused.conclusions == ["action_required"]
    assert not any("UNREAD" in call.prompt for call in scenario.model.calls)
    assert chinese.conclusions[-1] == "success" and "通过" in chinese.summaries[0].shown


def earlier_comments_are_recognised(scenario, pull):
    thread, reviews = pull.threads[0], len([review for review in pull.reviews if review.body])
    scenario.say(pull, "writer", re.search(r"/review remember [0-9a-f]{6}", pull.said)[0])
    scenario.push(pull, {"shipping/limits.py": "HEAVIEST = 30_000\n"})
    scenario.settle()
    assert any("Rates are per kilo." in comment.shown for comment in pull.comments if comment.author == BOT)
    assert pull.conclusions == ["failure"] and len([review for review in pull.reviews if review.body]) == reviews
    scenario.push(pull, {RATES: pull.files[RATES].replace("grams * 1000", "grams / 1000")})
    assert scenario.conclusion(pull) == "success" and thread.resolved


def the_settings_from_the_setup_page_are_used(scenario, passed):
    assert {call.model for call in scenario.model.calls} == {"stored-model", "stored-fast-model"}
    assert {call.headers["authorization"] for call in scenario.model.calls} == {"Bearer made-up-key"}
    assert passed.standing is None  # the stored mode is `gate`, which never approves


def test_a_saved_evaluation_is_scored_again(tmp_path):
    case = Path(__file__).parents[2] / "examples/cases/python-wrong-unit"
    saved = RECORDING / "evaluation.json"
    command = [DIFFJURY, "eval", case, "--rescore", saved, "--against", saved]
    shown = subprocess.run(command, env={"HOME": tmp_path}, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "python-wrong-unit request_changes 1 1 1 3,078" in " ".join(shown.stdout.split())
