"""The dashboard says how things stand now, whatever happened to a pull request on the way."""

import re

import pytest

from bot.diffs import source
from tests.agents.secrets.samples import github_token
from tests.bot.web.visitor import words
from tests.e2e.in_process import Killed
from tests.e2e.samples import BROKEN, FLAW, OTHER_BROKEN, OTHER_FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND
from tests.fakes.model import failure


@pytest.fixture
def people(in_process):
    people = in_process.people()
    in_process.model.flaws += [FLAW, OTHER_FLAW]
    return people


def refuse_the_key(in_process):
    in_process.model.intercept = lambda call: failure(401, "Bad key")


def in_order(text, *parts):
    return re.search(".*".join(map(re.escape, parts)), text)


def test_a_page_follows_a_fix_a_dismissal_a_pause_and_an_override(in_process, people, dashboard):
    people.configure("ignore: ['*.log']")
    pull = people.open({PATH: BROKEN, OTHER_PATH: OTHER_BROKEN, "run.log": "ok\n"}, title="Add postage")
    in_process.drain()
    first = pull.head[:7]
    assert dashboard.verdict_and_check(pull) == ("Changes requested", "Failed")
    assert in_order(dashboard.section(pull, "Findings"), "High", FLAW.title, f"{PATH}:2 · quality", FLAW.quote, "Open")
    assert in_order(dashboard.section(pull, "Files"), f"{PATH} Reviewed", "run.log", "Skipped")

    people.push(pull, {PATH: SOUND})
    in_process.drain()
    second = pull.head[:7]
    people.reply(pull, next(t for t in pull.threads if t.path == OTHER_PATH), "maintainer", "/review dismiss Checked")
    in_process.drain()
    assert dashboard.verdict_and_check(pull) == ("Approved", "Passed")
    findings = dashboard.section(pull, "Findings")
    assert in_order(findings, OTHER_FLAW.title, "Dismissed by maintainer: Checked", FLAW.title, f"Fixed in {second}")

    people.say(pull, "writer", "/review pause")
    in_process.drain()
    people.push(pull, {PATH: BROKEN})
    in_process.drain()
    assert dashboard.verdict_and_check(pull) == ("Not reviewed", "Action required")
    assert f"As of the last review, of {second}" in dashboard.section(pull, "Findings")

    people.say(pull, "maintainer", "/review approve Shipping tonight")
    in_process.drain()
    assert dashboard.verdict_and_check(pull) == ("Approved", "Passed")
    assert "analyzers" not in words(dashboard.page(pull)) + pull.summaries[0].shown
    assert in_order(
        dashboard.section(pull, "History"),
        f"maintainer overrode the verdict at {pull.head[:7]} Shipping tonight",
        f"Commit {pull.head[:7]} was not reviewed",
        "writer paused reviews",
        "maintainer dismissed",
        f"Review of {second}",
        f"Review of {first}",
    )
    assert "Timeline" in dashboard.get(re.search(r"/reviews/\d+", dashboard.page(pull).text)[0]).text

    people.close(pull)
    in_process.drain()
    assert dashboard.listed_verdict(pull) == "Approved" and "· closed" in words(dashboard.page(pull))
    assert dashboard.verdict_and_check(pull) == ("Approved", "See GitHub")


def test_a_secret_of_an_earlier_commit_does_not_link_to_a_line_that_is_gone(in_process, people, dashboard):
    pull = people.open({PATH: SOUND, "client.py": f'TOKEN = "{github_token()}"\n'})
    in_process.drain()
    assert "client.py#L1" in dashboard.page(pull).text
    people.push(pull, {"client.py": None})
    in_process.drain()
    assert "client.py:1" in dashboard.section(pull, "Findings") and "client.py#L1" not in dashboard.page(pull).text


def test_a_review_that_a_push_overtook_has_no_verdict_and_hides_no_hold(in_process, people, dashboard):
    pull = people.open({PATH: SOUND})
    overtaken = pull.head

    def push_once(call):
        if pull.head == overtaken and call.agent == "quality":
            people.push(pull, {OTHER_PATH: OTHER_SOUND})

    in_process.model.intercept = push_once
    in_process.step()
    refuse_the_key(in_process)
    in_process.drain()
    history = dashboard.section(pull, "History")
    assert in_order(history, "Held", f"Review of {overtaken[:7]}", "Overtaken") and "Approved" not in history
    assert dashboard.listed_verdict(pull) == "Held" and dashboard.held(people.repository) == {pull.number: True}


def test_tokens_are_booked_before_a_restart_can_lose_them(in_process, people, dashboard):
    def die_once_paid():
        if any(call.billed for call in in_process.model.calls):
            raise Killed

    pull = people.open({PATH: BROKEN})
    in_process.at_checkpoint = die_once_paid
    with in_process.losing_power():
        in_process.step()
    assert dashboard.verdict_and_check(pull) == ("Reviewing", "In progress")
    assert dashboard.tokens(people.repository) == sum(call.billed for call in in_process.model.calls) > 0
    in_process.at_checkpoint = lambda: None
    in_process.drain()
    assert dashboard.tokens(people.repository) == sum(call.billed for call in in_process.model.calls)
    assert dashboard.listed_verdict(pull) == "Changes requested"


def test_the_check_of_a_shared_commit_names_the_pull_request_that_decides_it(in_process, people, dashboard):
    people.configure("auto_review: {skip_labels: [later]}")
    pull = people.open({PATH: SOUND})
    twin = people.open({}, at=pull.head, labels=["later"])
    in_process.drain()
    assert pull.checks[-1].conclusion == "action_required"
    assert dashboard.verdict_and_check(pull) == ("Approved", "Action required")
    assert f"from #{twin.number}" in words(dashboard.page(pull))


def test_retry_all_leaves_what_people_have_passed_or_stopped(in_process, people, dashboard):
    refuse_the_key(in_process)
    held, overridden, paused, draft = pulls = [people.open({f"rate{n}.py": "RATE = 1\n"}) for n in range(4)]
    in_process.drain()
    people.say(overridden, "maintainer", "/review approve")
    people.say(paused, "writer", "/review pause")
    draft.draft = True  # its webhook is lost
    in_process.drain()
    assert dashboard.held(people.repository).keys() == {held.number, draft.number}

    in_process.model.intercept = lambda call: None
    dashboard.retry_all(people.repository)
    assert [pull.conclusions[-1] for pull in pulls] == ["success", "success", "action_required", "action_required"]
    assert not dashboard.held(people.repository)
    assert "It was not reviewed again. It is a draft." in words(dashboard.page(draft))


@pytest.mark.parametrize("drafts_are_reviewed", [False, True])
def test_a_draft_leaves_the_queue_until_it_is_ready(in_process, people, dashboard, drafts_are_reviewed):
    people.configure(f"auto_review: {{drafts: {drafts_are_reviewed}}}")
    refuse_the_key(in_process)
    pull = people.open({PATH: SOUND})
    in_process.drain()
    people.to_draft(pull)
    in_process.drain()
    assert bool(dashboard.held(people.repository)) == drafts_are_reviewed and pull.conclusions == ["action_required"]
    people.ready(pull)
    in_process.drain()
    assert dashboard.held(people.repository).keys() == {pull.number}


def test_a_new_title_reaches_the_page_and_the_export(in_process, people, dashboard):
    pull = people.open({PATH: SOUND}, title="Work on parcels")
    in_process.drain()
    pull.title = "Charge by the kilo"
    people.announce(pull, "edited", changes={"title": {"from": "Work on parcels"}})
    in_process.drain()
    assert pull.title in dashboard.page(pull).text and pull.conclusions == ["success"]
    assert f"{people.repository.address.full_name},{pull.number},{pull.title}," in dashboard.get("/spend.csv").text


def test_a_review_that_someone_asked_for_is_retried_where_automatic_ones_are_off(in_process, people, dashboard):
    people.configure("auto_review: {enabled: false}")
    refuse_the_key(in_process)
    pull = people.open({PATH: SOUND})
    in_process.drain()
    assert dashboard.verdict_and_check(pull) == ("Not reviewed", "Neutral")
    people.say(pull, "writer", "/review")
    in_process.drain()
    in_process.model.intercept = lambda call: None
    dashboard.retry_all(people.repository)
    assert pull.conclusions == ["neutral", "action_required", "success"]


def test_a_change_past_the_size_limit_offers_no_retry(in_process, people, dashboard, monkeypatch):
    monkeypatch.setattr(source, "MAX_FILES", 1)
    pull = people.open({PATH: SOUND, OTHER_PATH: OTHER_SOUND})
    in_process.drain()
    assert dashboard.held(people.repository) == {pull.number: False}
    dashboard.retry_all(people.repository)
    assert pull.conclusions == ["action_required"]


def test_conventions_spend_and_links_follow_a_renamed_repository(in_process, people, dashboard):
    pull, repository = people.open({PATH: SOUND}), people.repository
    people.say(pull, "writer", "/review remember Weights are whole grams.")
    in_process.drain()
    old, listed = repository.address.full_name, repository.installation.repositories
    listed["depot"], repository.name = listed.pop(repository.name), "depot"
    people.say(pull, "writer", "/review help")
    in_process.drain()
    new = repository.address.full_name
    assert f"{new} Weights are whole grams." in words(dashboard.get("/conventions"))
    assert all(old not in dashboard.get(path).text for path in ("/", "/spend"))
    assert dashboard.get(f"/?q=https://github.com/{new}/pull/{pull.number}").status_code == 302
