"""JSON that a release stored loads and dumps again whole. Fields may be added, but none renamed or dropped."""

import json
from pathlib import Path

import pytest

from agents.conversation.memory import Memory
from agents.llm.messages import ModelReply
from agents.types.finding import Finding
from agents.types.history import CachedFileReview, CachedRefutation, Convention, Dismissal, parse_cache_entry
from agents.types.message import Message
from agents.types.review import Verdict
from bot.evaluation.runs import EvaluationRun
from bot.pulls.publish.posted import ReviewMark, SummaryMark
from bot.pulls.publish.replies import ReplyMark
from bot.queue.inbox import QueuedJob
from bot.render.markdown import MarkdownTranslator
from bot.render.marks import FindingMark
from bot.service.dispatch import KINDS
from bot.store.pull_state import PullState
from bot.store.runs import RunRecord

MODELS = {
    "record": PullState,
    "dismissal": Dismissal,
    "learning": Convention,
    "memory": Memory,
    "finding": Finding,
    "verdict": Verdict,
    "answer": ModelReply,
    "ticket": QueuedJob,
    "run": RunRecord,
    "evaluation": EvaluationRun,
    **{f"job {kind}": task for kind, task in KINDS.items()},
    **{f"mark {mark.kind}": mark for mark in (FindingMark, ReviewMark, SummaryMark, ReplyMark)},
}
SAMPLES = [
    json.loads(line) for path in sorted(Path(__file__).parent.glob("*/models.jsonl")) for line in path.open("rb")
]
READINGS = [stored for name, stored in SAMPLES if name == "reading"]
SAMPLES = [(name, stored) for name, stored in SAMPLES if name != "reading"]


def leaves(value, path=""):
    if not (value and isinstance(value, dict | list)):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, part in parts for name, leaf in leaves(part, f"{path}/{key}").items()}


@pytest.mark.parametrize(("name", "stored"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_no_stored_field_is_lost(name, stored):
    again = leaves(json.loads(MODELS[name].model_validate_json(json.dumps(stored)).model_dump_json()))
    assert {path: again.get(path, "LOST") for path in leaves(stored)} == leaves(stored)


@pytest.mark.parametrize("sample", READINGS)
def test_both_kinds_of_cache_entry_open_whole(sample):
    """One class used to store both, leaving the other kind's fields at their defaults."""
    review = {name: value for name, value in sample.items() if name != "ruling"}
    refutation = {"model": sample["model"], "ruling": sample["ruling"]}
    for kind, own, unused in [
        (CachedFileReview, review, {"ruling": None}),
        (CachedRefutation, refutation, {"score": 10, "note": "", "findings": []}),
    ]:
        entry = parse_cache_entry(json.dumps(own | unused))
        assert type(entry) is kind and parse_cache_entry(entry.model_dump_json()) == entry
        assert leaves(own).items() <= leaves(json.loads(entry.model_dump_json())).items()


def test_a_stored_sentence_that_has_no_translation_is_shown_as_it_was_written():
    stored = Message.model_validate({"template": "Nobody says `{what}` any more.", "values": {"what": "this"}})
    assert MarkdownTranslator("zh").say(stored) == "Nobody says `this` any more."
