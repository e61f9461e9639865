"""A break of what worked, on a rare path, waits for a person."""

from dataclasses import dataclass, replace

import pytest

from tests.e2e.discussion import CONCEDES, DISPROOF, SCALE, Discussion
from tests.e2e.samples import BROKEN, FLAW, MOVED, PATH, SOUND
from tests.e2e.test_memory_loss import stateless
from tests.fakes.model import Flaw


@dataclass(frozen=True)
class Regression(Flaw):
    kind: str = "regression"
    trigger: str = "A parcel is weighed in grams"
    before: str = "It cost 2.50"
    after: str = "It costs 2,500,000"


PLAIN = replace(FLAW, severity="medium")
RARE = Regression(**vars(PLAIN))


@pytest.fixture
def discussion(in_process):
    discussion = Discussion(in_process, {PATH: SOUND})
    discussion.model.flaws[:] = [RARE]
    discussion.people.approve(discussion.pull, "admin")
    in_process.drain()
    discussion.push({PATH: BROKEN})
    return discussion


def test_it_holds_in_spite_of_an_earlier_approval_and_says_how_to_go_on(discussion):
    summary = discussion.pull.summaries[0].shown
    assert discussion.conclusion == "action_required"
    assert "breaks a rare case that worked before" in summary and "An approving review" in summary
    assert "Before: It cost 2.50" in discussion.pull.threads[0].shown


def test_a_colleagues_approval_accepts_it_and_outlasts_another_push(discussion, in_process):
    discussion.people.approve(discussion.pull, "writer")
    in_process.drain()
    assert discussion.conclusion == "success"
    discussion.push({"shipping/units.py": "KILO = 1000\n"})
    assert discussion.conclusion == "success"


def test_its_fix_lifts_the_hold(discussion):
    discussion.model.flaws.clear()
    discussion.push({PATH: SOUND})
    assert discussion.conclusion == "success"


def test_its_comment_says_how_to_go_on_and_only_a_colleague_can_dismiss_it(discussion):
    assert "This holds the change" in discussion.pull.threads[0].shown
    discussion.reply("author", "/review dismiss")
    assert discussion.conclusion == "action_required"
    discussion.reply("writer", "/review dismiss")
    assert discussion.conclusion == "success"


@pytest.mark.parametrize(("person", "conclusion"), [("author", "action_required"), ("writer", "success")])
def test_an_appeal_by_its_author_leaves_the_hold(discussion, person, conclusion):
    discussion.script(CONCEDES)
    discussion.script(DISPROOF, agent="verifier")
    [said] = discussion.reply(person, f"See {SCALE}.")
    assert discussion.conclusion == conclusion and "**Withdrawn.**" in said
    assert "blocking" not in said + discussion.pull.summaries[0].shown


@pytest.mark.parametrize("later", [[], [PLAIN], [replace(PLAIN, severity="low")]], ids=["silent", "plain", "low"])
@pytest.mark.parametrize("least", ["medium", "high"], ids=["inline", "in the summary"])
def test_a_milder_answer_does_not_lift_it_in_the_app_or_an_action(in_process, later, least):
    people = in_process.people()
    people.configure(f"comments: {{min_severity: {least}}}")
    in_process.model.flaws[:] = [RARE]
    served, alone = people.open({PATH: BROKEN}), people.prepare({PATH: BROKEN + "# Alone.\n"})
    url = f"{people.repository.page}/pull/{alone.number}"
    in_process.drain()
    assert stateless(in_process, people, url).verdict.outcome == "hold"
    assert RARE.title in served.summaries[0].shown.partition("**Findings**")[2].partition("<details")[0]

    in_process.model.flaws[:] = later
    assert [stateless(in_process, people, url).verdict.outcome for _ in range(2)] == ["hold"] * 2
    people.push(served, {PATH: MOVED})
    in_process.drain()
    assert served.conclusions[-1] == "action_required"


@pytest.mark.parametrize("before", ["nothing", "approval", "dismissal"])
def test_a_plain_finding_on_the_same_lines_does_not_hide_it(in_process, before):
    people = in_process.people()
    in_process.model.flaws[:] = [replace(PLAIN, title="A magic number")]
    pull = people.open({PATH: BROKEN})
    in_process.drain()
    if before == "approval":
        people.approve(pull, "writer")
    elif before == "dismissal":
        people.reply(pull, pull.threads[0], "writer", "/review dismiss")
    in_process.drain()
    assert pull.conclusions[-1] == "success"

    in_process.model.flaws[:] = [RARE]
    people.push(pull, {PATH: MOVED})
    in_process.drain()
    assert pull.conclusions[-1] == "action_required" and "Before: It cost 2.50" in pull.threads[-1].shown
    in_process.model.flaws.clear()
    in_process.lose_database()
    people.push(pull, {"shipping/units.py": "KILO = 1000\n"})
    in_process.drain()
    assert pull.conclusions[-1] == "action_required"


def test_a_push_that_is_not_reviewed_does_not_lift_it(in_process):
    people = in_process.people()
    people.configure("auto_review: {enabled: false}")
    in_process.model.flaws[:] = [RARE]
    pull = people.open({PATH: BROKEN})
    people.say(pull, "author", "/review")
    in_process.drain()
    people.push(pull, {"shipping/units.py": "KILO = 1000\n"})
    in_process.drain()
    assert pull.conclusions[-1] == "action_required"
    people.approve(pull, "writer")
    in_process.drain()
    assert pull.conclusions[-1] == "success"
