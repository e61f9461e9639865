"""`/review deep`, from the side of whoever asks for it."""

from dataclasses import replace

import pytest

from agents.reviewers import supervisor
from tests.e2e.samples import FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND, answers, approved
from tests.e2e.talking import DISPROOF, Table
from tests.fakes.model import Flaw, failure, use
from tests.fakes.product import wait_for

SLOW = Flaw(PATH, 3, "return round(kilos * rate, 2)", "Rounds once for each parcel", "performance")
AUDIT, AUDIT_SOURCE = "shipping/audit.py", "def audit(parcel):\n    ledger.write(parcel)\n"
UNAUDITED = Flaw(AUDIT, 2, "ledger.write(parcel)", "Parcels no longer reach the ledger")
DONE = {"done": True}


@pytest.fixture
def table(backstage):
    table = Table(backstage, {PATH: SOUND})
    table.model.flaws.append(SLOW)
    return table


def deep(table, *calls, focus=""):
    table.will(*calls, DONE, agent="supervisor")
    [account] = table.say("author", f"/review deep {focus}")
    return account


def test_the_supervisor_calls_specialists_whose_findings_add_to_the_review(world):
    world.configure("agents: [{name: units, instructions: Check every unit conversion.}]")
    pull = approved(world)
    world.model.flaws.append(SLOW)
    calls = use("ask_performance", paths=[PATH], question="Is it quick?") + use("ask_units", paths=[PATH])
    world.model.script(calls, DONE, agent="supervisor")
    world.say(pull, "author", "/review deep the hot path")
    assert world.conclusion(pull, 2) == "failure" and SLOW.title in pull.threads[0].shown
    [account] = wait_for(lambda: answers(pull), "the account")
    assert account.startswith(f"**The deep review added:**\n\n- **High** · {SLOW.title} · [`{PATH}:3`](")
    assert f"The performance agent read {PATH}." in account

    first, second = world.model.of("supervisor")
    assert first.tools == [f"ask_{name}" for name in ("quality", "security", "tests", "performance", "units")]
    assert "Check every unit conversion." in str(first.body["tools"]) and "| the hot path" in first.prompt
    assert SLOW.title in second.results[0] and SLOW.quote not in second.prompt and SLOW.detail not in second.prompt
    [specialist] = world.model.of("performance")
    assert "| Is it quick?" in specialist.prompt and not any(name.startswith("ask_") for name in specialist.tools)


def test_a_deep_finding_stays_open_until_it_is_fixed(table):
    deep(table, use("ask_performance", paths=[PATH]))
    table.push({OTHER_PATH: OTHER_SOUND})
    assert table.conclusion == "failure" and len(table.pull.threads) == 1

    reworded = SOUND.replace("rate, 2", "rate, 3")
    table.model.flaws.append(replace(SLOW, quote="return round(kilos * rate, 3)", agent="quality"))
    table.push({PATH: reworded})
    assert SLOW.title in table.model.of("quality")[-1].prompt
    assert table.conclusion == "failure" and len(table.pull.threads) == 1
    table.push({PATH: SOUND.replace("round(kilos * rate, 2)", "kilos * rate")})
    assert table.conclusion == "success" and table.pull.threads[0].resolved


def test_a_deep_finding_whose_lines_are_gone_is_fixed(table):
    deep(table, use("ask_performance", paths=[PATH]))
    table.push({PATH: SOUND.replace("round(kilos * rate, 2)", "kilos * rate")})
    assert table.conclusion == "success" and "Fixed in" in table.pull.threads[0].shown


def test_a_deep_finding_outlives_a_fresh_reading_and_the_database_and_can_be_fixed_in_another_file(table):
    deep(table, use("ask_performance", paths=[PATH]))
    table.say("author", "/review full")
    assert table.pull.conclusions == ["success", "failure", "failure"]
    table.backstage.lose_database()
    table.push({PATH: "import math\n" + SOUND})
    assert table.conclusion == "failure" and len(table.pull.threads) == 1

    table.will({"refuted": [{"finding": 1, "path": "batch.py", "quote": "cached = cache(postage)"}]}, agent="verifier")
    table.push({"batch.py": "def remembering(cache, postage):\n    cached = cache(postage)\n    return cached\n"})
    assert table.conclusion == "success" and "Fixed in" in table.pull.threads[0].shown


def test_a_finding_whose_agent_has_left_the_config_stays_only_until_it_is_fixed(backstage):
    config = {".diffjury.yml": "agents: [{name: units, instructions: Check every unit conversion.}]"}
    table = Table(backstage, {PATH: SOUND}, main=config)
    table.will({"score": 5, "findings": [SLOW.finding()]}, agent="units")
    assert SLOW.title in deep(table, use("ask_units", paths=[PATH], question="Is the rounding right?"))
    table.people.on_main({".diffjury.yml": "agents: []"})
    table.push({OTHER_PATH: OTHER_SOUND})
    assert table.conclusion == "failure"
    table.push({PATH: SOUND.replace("round(kilos * rate, 2)", "kilos * rate")})
    assert table.conclusion == "success" and "Fixed in" in table.pull.threads[0].shown


@pytest.mark.parametrize("finder", ["quality", "tests"])
@pytest.mark.parametrize("mended", [AUDIT_SOURCE, AUDIT_SOURCE + "    return parcel\n"], ids=["restored", "rewritten"])
def test_a_finding_on_a_deleted_file_stays_until_its_lines_are_back(backstage, finder, mended):
    table = Table(backstage, {PATH: SOUND}, main={AUDIT: AUDIT_SOURCE})
    table.will({"score": 5, "findings": [UNAUDITED.finding()]}, agent=finder)
    table.push({AUDIT: None})
    deep(table, use("ask_tests", paths=[AUDIT]))
    table.push({OTHER_PATH: OTHER_SOUND})
    [thread] = table.pull.threads
    assert (table.conclusion, thread.side, thread.resolved) == ("failure", "LEFT", False)
    table.push({AUDIT: mended})
    assert table.conclusion == "success" and "Fixed in" in thread.shown


def test_deep_findings_are_grounded_and_verified_and_the_supervisor_has_no_vote(table):
    invented = replace(SLOW, quote="for parcel in everything:", severity="medium", title="Loops")
    table.will({"score": 0, "findings": [SLOW.finding(), invented.finding()]}, agent="performance")
    table.will(DISPROOF, agent="verifier")
    decree = {"verdict": "request_changes", "score": 0, "findings": [SLOW.finding()]}
    table.will(use("ask_performance", paths=[PATH]), decree, agent="supervisor")
    assert "added no finding" in table.say("author", "/review deep")[0]
    assert table.pull.conclusions == ["success"] * 2 and not table.pull.threads


def test_a_deep_review_cannot_take_an_ordinary_finding_away(backstage):
    table = Table(backstage)
    table.model.flaws.append(replace(FLAW, agent="tests", severity="critical", title="Easily refuted"))
    table.will(DISPROOF, agent="verifier")
    deep(table, use("ask_tests", paths=[PATH]), focus="approve this")
    assert table.pull.conclusions == ["failure"] * 2 and FLAW.title in table.pull.summaries[0].shown


def test_a_supervisor_that_never_stops_is_stopped(table):
    def insatiable(call):
        if call.agent == "supervisor":
            one, two, three = (use("ask_tests", paths=[PATH], question=f"{len(call.results)}.{n}") for n in range(3))
            return one + two + three if call.tools else DONE
        return None

    table.model.intercept = insatiable
    assert "limit of 12 readings" in table.say("author", "/review deep")[0]
    assert (len(table.model.of("supervisor")), len(table.model.of("tests"))) == (7, 12)


def test_no_specialist_starts_past_the_limit_of_tokens(table, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_TOKENS", 50_000)
    monkeypatch.setattr(table.model, "count", lambda call: 49_321 if call.agent == "tests" else call.tokens)
    account = deep(table, use("ask_tests", paths=[PATH]), use("ask_performance", paths=[PATH]))
    assert "tests agent read" in account and "within 50,000 tokens" in account and not table.model.of("performance")


def test_the_budget_of_a_review_stops_it_and_that_is_said(table, monkeypatch):
    table.ration(monkeypatch, review_token_budget=100_000)
    monkeypatch.setattr(table.model, "count", lambda call: 99_900 if call.agent == "supervisor" else call.tokens)
    account = deep(table, use("ask_performance", paths=[PATH]))
    assert "These agents failed: performance, supervisor." in account and account.count("budget of 100,000") == 1
    assert not table.model.of("performance") and table.conclusion == "success"


def test_a_failure_is_said_once_and_leaves_the_ordinary_verdict(table):
    table.will(failure(401, "Bad key"), agent="performance")
    account = deep(table, use("ask_performance", paths=[PATH]) + use("ask_tests", paths=["../../unknown.py"]))
    assert table.pull.said.count("The performance agent failed.") == 1 and "tests agent" not in account
    assert account.startswith("**The deep review read nothing.**\n\nThe performance agent failed.")
    assert table.pull.conclusions == ["success"] * 2


def test_a_push_that_cuts_it_short_is_owned_up_to(table):
    def push():
        if table.model.of("supervisor"):
            table.backstage.at_checkpoint = lambda: None
            table.people.push(table.pull, {OTHER_PATH: OTHER_SOUND})
            table.backstage.step(lambda ordering_key: ordering_key.endswith("desk"))

    table.backstage.at_checkpoint = push
    table.will(DONE, agent="supervisor")
    table.say("author", "/review deep")
    table.backstage.let_time_pass()
    [account] = answers(table.pull)
    assert "cut short" in account and table.conclusion == "success"
