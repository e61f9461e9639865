"""A break of what worked, on a rare path, waits for a person."""

from dataclasses import dataclass, replace

import pytest

from tests.e2e.discussion import Discussion
from tests.e2e.samples import BROKEN, FLAW, PATH, SOUND
from tests.fakes.model import Flaw


@dataclass(frozen=True)
class Regression(Flaw):
    kind: str = "regression"
    trigger: str = "A parcel is weighed in grams"
    before: str = "It cost 2.50"
    after: str = "It costs 2,500,000"


@pytest.fixture
def discussion(in_process):
    discussion = Discussion(in_process, {PATH: SOUND})
    discussion.model.flaws[:] = [replace(Regression(**vars(FLAW)), severity="medium")]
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
