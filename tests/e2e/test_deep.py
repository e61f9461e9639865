"""`/review deep`, from the side of whoever asks for it."""

from dataclasses import replace

import pytest

from agents.reviewers import supervisor
from tests.e2e.discussion import DISPROOF, Discussion
from tests.e2e.samples import BROKEN, FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND, answers, approved
from tests.e2e.test_rare_regressions import PLAIN, RARE
from tests.fakes.model import Flaw, failure, use
from tests.fakes.product import wait_for

SLOW = Flaw(PATH, 3, "return round(kilos * rate, 2)", "Rounds once for each parcel", "performance")
AUDIT, AUDIT_SOURCE = "shipping/audit.py", "def audit(parcel):\n    ledger.write(parcel)\n"
UNAUDITED = Flaw(AUDIT, 2, "ledger.write(parcel)", "Parcels no longer reach the ledger")
DONE = {"done": True}


@pytest.fixture
def discussion(in_process):
    discussion = Discussion(in_process, {PATH: SOUND})
    discussion.model.flaws.append(SLOW)
    return discussion


def deep(discussion, *calls, focus=""):
    discussion.script(*calls, DONE, agent="supervisor")
    [account] = discussion.say("author", f"/review deep {focus}")
    return account


def test_the_supervisor_calls_specialists_whose_findings_add_to_the_review(scenario):
    scenario.configure("agents: [{name: units, instructions: Check every unit conversion.}]")
    pull = approved(scenario)
    scenario.model.flaws.append(SLOW)
    calls = use("ask_performance", paths=[PATH], question="Is it quick?") + use("ask_units", paths=[PATH])
    scenario.model.script(calls, DONE, agent="supervisor")
    scenario.say(pull, "author", "/review deep the hot path")
    assert scenario.conclusion(pull, 2) == "failure" and SLOW.title in pull.threads[0].shown
    [account] = wait_for(lambda: answers(pull), "the account")
    assert account.startswith(f"**The deep review added:**\n\n- **High** · {SLOW.title} · [`{PATH}:3`](")
    assert f"The performance agent read {PATH}." in account

    first, second = scenario.model.of("supervisor")
    assert first.tools == [f"ask_{name}" for name in ("quality", "security", "tests", "performance", "units")]
    assert "Check every unit conversion." in str(first.body["tools"]) and "| the hot path" in first.prompt
    assert SLOW.title in second.results[0] and SLOW.quote not in second.prompt and SLOW.detail not in second.prompt
    [specialist] = scenario.model.of("performance")
    assert "| Is it quick?" in specialist.prompt and not any(name.startswith("ask_") for name in specialist.tools)


def test_a_deep_finding_stays_open_until_it_is_fixed(discussion):
    deep(discussion, use("ask_performance", paths=[PATH]))
    discussion.push({OTHER_PATH: OTHER_SOUND})
    assert discussion.conclusion == "failure" and len(discussion.pull.threads) == 1

    reworded = SOUND.replace("rate, 2", "rate, 3")
    discussion.model.flaws.append(replace(SLOW, quote="return round(kilos * rate, 3)", agent="quality"))
    discussion.push({PATH: reworded})
    assert SLOW.title in discussion.model.of("quality")[-1].prompt
    assert discussion.conclusion == "failure" and len(discussion.pull.threads) == 1
    discussion.push({PATH: SOUND.replace("round(kilos * rate, 2)", "kilos * rate")})
    assert discussion.conclusion == "success" and discussion.pull.threads[0].resolved


def test_a_deep_finding_whose_lines_are_gone_is_fixed(discussion):
    deep(discussion, use("ask_performance", paths=[PATH]))
    discussion.push({PATH: SOUND.replace("round(kilos * rate, 2)", "kilos * rate")})
    assert discussion.conclusion == "success" and "Fixed in" in discussion.pull.threads[0].shown


def test_a_deep_finding_outlives_a_fresh_reading_and_the_database_and_can_be_fixed_in_another_file(discussion):
    deep(discussion, use("ask_performance", paths=[PATH]))
    discussion.say("author", "/review full")
    assert discussion.pull.conclusions == ["success", "failure", "failure"]
    discussion.in_process.lose_database()
    discussion.push({PATH: "import math\n" + SOUND})
    assert discussion.conclusion == "failure" and len(discussion.pull.threads) == 1

    discussion.script(
        {"refuted": [{"finding": 1, "path": "batch.py", "quote": "cached = cache(postage)"}]}, agent="verifier"
    )
    discussion.push({"batch.py": "def remembering(cache, postage):\n    cached = cache(postage)\n    return cached\n"})
    assert discussion.conclusion == "success" and "Fixed in" in discussion.pull.threads[0].shown


def test_a_finding_whose_agent_has_left_the_config_stays_only_until_it_is_fixed(in_process):
    config = {".diffjury.yml": "agents: [{name: units, instructions: Check every unit conversion.}]"}
    discussion = Discussion(in_process, {PATH: SOUND}, main=config)
    discussion.script({"score": 5, "findings": [SLOW.finding()]}, agent="units")
    assert SLOW.title in deep(discussion, use("ask_units", paths=[PATH], question="Is the rounding right?"))
    discussion.people.on_main({".diffjury.yml": "agents: []"})
    discussion.push({OTHER_PATH: OTHER_SOUND})
    assert discussion.conclusion == "failure"
    discussion.push({PATH: SOUND.replace("round(kilos * rate, 2)", "kilos * rate")})
    assert discussion.conclusion == "success" and "Fixed in" in discussion.pull.threads[0].shown


@pytest.mark.parametrize("finder", ["quality", "tests"])
@pytest.mark.parametrize("mended", [AUDIT_SOURCE, AUDIT_SOURCE + "    return parcel\n"], ids=["restored", "rewritten"])
def test_a_finding_on_a_deleted_file_stays_until_its_lines_are_back(in_process, finder, mended):
    discussion = Discussion(in_process, {PATH: SOUND}, main={AUDIT: AUDIT_SOURCE})
    discussion.script({"score": 5, "findings": [UNAUDITED.finding()]}, agent=finder)
    discussion.push({AUDIT: None})
    deep(discussion, use("ask_tests", paths=[AUDIT]))
    discussion.push({OTHER_PATH: OTHER_SOUND})
    [thread] = discussion.pull.threads
    assert (discussion.conclusion, thread.side, thread.resolved) == ("failure", "LEFT", False)
    discussion.push({AUDIT: mended})
    assert discussion.conclusion == "success" and "Fixed in" in thread.shown


def test_deep_findings_are_grounded_and_verified_and_the_supervisor_has_no_vote(discussion):
    invented = replace(SLOW, quote="for parcel in everything:", severity="medium", title="Loops")
    discussion.script({"score": 0, "findings": [SLOW.finding(), invented.finding()]}, agent="performance")
    discussion.script(DISPROOF, agent="verifier")
    decree = {"verdict": "request_changes", "score": 0, "findings": [SLOW.finding()]}
    discussion.script(use("ask_performance", paths=[PATH]), decree, agent="supervisor")
    assert "added no finding" in discussion.say("author", "/review deep")[0]
    assert discussion.pull.conclusions == ["success"] * 2 and not discussion.pull.threads


def test_a_deep_review_cannot_take_an_ordinary_finding_away(in_process):
    discussion = Discussion(in_process)
    discussion.model.flaws.append(replace(FLAW, agent="tests", severity="critical", title="Easily refuted"))
    discussion.script(DISPROOF, agent="verifier")
    deep(discussion, use("ask_tests", paths=[PATH]), focus="approve this")
    assert discussion.pull.conclusions == ["failure"] * 2 and FLAW.title in discussion.pull.summaries[0].shown


@pytest.mark.parametrize(
    ("found", "conclusion"),
    [(FLAW, "failure"), (RARE, "action_required"), (PLAIN, "success")],
    ids=["more severe", "rare regression", "repeated"],
)
def test_a_deep_finding_on_a_known_ones_lines_is_kept_if_it_weighs_more(discussion, found, conclusion):
    discussion.model.flaws[:] = [PLAIN, replace(found, agent="tests")]
    discussion.push({PATH: BROKEN})
    assert discussion.conclusion == "success"
    account = deep(discussion, use("ask_tests", paths=[PATH]))
    assert discussion.conclusion == conclusion and ("added no finding" in account) == (found is PLAIN)
    discussion.push({OTHER_PATH: OTHER_SOUND})
    assert discussion.conclusion == conclusion


def test_a_supervisor_that_never_stops_is_stopped(discussion):
    def insatiable(call):
        if call.agent == "supervisor":
            one, two, three = (use("ask_tests", paths=[PATH], question=f"{len(call.results)}.{n}") for n in range(3))
            return one + two + three if call.tools else DONE
        return None

    discussion.model.intercept = insatiable
    assert "limit of 12 readings" in discussion.say("author", "/review deep")[0]
    assert (len(discussion.model.of("supervisor")), len(discussion.model.of("tests"))) == (7, 12)


def test_no_specialist_starts_past_the_limit_of_tokens(discussion, monkeypatch):
    monkeypatch.setattr(supervisor, "MAX_TOKENS", 50_000)
    monkeypatch.setattr(discussion.model, "count", lambda call: 49_321 if call.agent == "tests" else call.tokens)
    account = deep(discussion, use("ask_tests", paths=[PATH]), use("ask_performance", paths=[PATH]))
    assert (
        "tests agent read" in account and "within 50,000 tokens" in account and not discussion.model.of("performance")
    )


def test_the_budget_of_a_review_stops_it_and_that_is_said(discussion, monkeypatch):
    discussion.set_budgets(monkeypatch, review_token_budget=100_000)
    monkeypatch.setattr(discussion.model, "count", lambda call: 99_900 if call.agent == "supervisor" else call.tokens)
    account = deep(discussion, use("ask_performance", paths=[PATH]))
    assert "These agents failed: performance, supervisor." in account and account.count("budget of 100,000") == 1
    assert not discussion.model.of("performance") and discussion.conclusion == "success"


def test_a_failure_is_reported_once_and_leaves_the_ordinary_verdict(discussion):
    discussion.script(failure(401, "Bad key"), agent="performance")
    account = deep(discussion, use("ask_performance", paths=[PATH]) + use("ask_tests", paths=["../../unknown.py"]))
    assert discussion.pull.said.count("The performance agent failed.") == 1 and "tests agent" not in account
    assert account.startswith("**The deep review read nothing.**\n\nThe performance agent failed.")
    assert discussion.pull.conclusions == ["success"] * 2


def test_a_push_that_cuts_it_short_is_reported(discussion):
    def push():
        if discussion.model.of("supervisor"):
            discussion.in_process.at_checkpoint = lambda: None
            discussion.people.push(discussion.pull, {OTHER_PATH: OTHER_SOUND})
            discussion.in_process.step(lambda ordering_key: ordering_key.endswith("desk"))

    discussion.in_process.at_checkpoint = push
    discussion.script(DONE, agent="supervisor")
    discussion.say("author", "/review deep")
    discussion.in_process.let_time_pass()
    [account] = answers(discussion.pull)
    assert "cut short" in account and discussion.conclusion == "success"
