"""Records `models.jsonl` and `templates.json` from the models of commit dd5a454. Run it as `record.py` is run."""

import ast
import json
import sys
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from agents.conversation.memory import Memory
from agents.finding import Finding
from agents.history import Dismissal, Learning, Reading
from agents.llm.messages import Reply
from agents.review import Verdict
from agents.wording import Text
from bot.evaluation.runs import Run
from bot.jobs.ticket import Ticket
from bot.pulls.dispatch import KINDS
from bot.pulls.posted import ReviewMark, SummaryMark
from bot.pulls.record import Record
from bot.pulls.talk.marks import ReplyMark
from bot.render.markers import FindingMark
from bot.store.runs import RunRecord
from config import RepoConfig

MODELS = {"record": Record, "reading": Reading, "dismissal": Dismissal, "learning": Learning, "memory": Memory}
MODELS |= {"finding": Finding, "verdict": Verdict, "answer": Reply, "ticket": Ticket, "run": RunRecord}
MODELS |= {"evaluation": Run} | {f"job {kind}": task for kind, task in KINDS.items()}
MODELS |= {f"mark {mark.__name__}": mark for mark in (FindingMark, ReviewMark, SummaryMark, ReplyMark)}
CHOICES = {"finding": 5, "verdict": 4, "answer": 3, "job review": 7, "mark FindingMark": 3}
"""How many samples it takes to use each value of a model's enumerations."""
CONFIG = {
    "auto_review": {"enabled": False, "drafts": True, "branches": ["main"], "skip_authors": ["robot"]}
    | {"skip_labels": ["wip"], "push_delay": 5},
    "ignore": ["old/"],
    "language": "zh",
    "instructions": "Be brief.",
    "paths": [{"match": ["api/**"], "instructions": "Check access.", "block_on": "low"}],
    "guidelines": ["STYLE.md"],
    "verdict": {"mode": "gate", "threshold": 8, "block_on": "critical", "weights": {"quality": 2, "security": 3}}
    | {"approve_forks": True, "human_paths": ["deploy/**"]},
    "comments": {"min_severity": "low", "max": 3},
    "analyzers": {"disable": ["ruff"]},
    "agents": [{"name": "sql", "match": ["*.sql"], "instructions": "Check the indexes."}],
}
TEXT = {"template": "{a} {b} {c} {d}", "values": {"a": {"template": "x", "values": {}}, "b": "y", "c": 1, "d": 1.5}}
PLAIN = {RepoConfig: CONFIG, Text: TEXT, int: 7, float: 2.5, Any: "anything"}
WRITERS = ("agents", "bot/diffs", "bot/store", "bot/rules.py", "bot/jobs", "bot/pulls/material.py")
WRITERS += ("bot/pulls/failure.py", "bot/pulls/reviewing.py", "bot/pulls/publish.py")
"""Where the sentences come from that can end up in a stored review."""


def sample(kind, turn, name="", default=None):
    """On turn 0, no value is its field's default."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return sample(next(part for part in parts if part is not NoneType), turn, name, default)
    if origin is Literal or (isinstance(kind, type) and issubclass(kind, Enum)):
        options = sorted(parts or kind, key=lambda option: option == default)
        return options[turn % len(options)]
    if origin is dict:
        return {sample(parts[0], turn, "key"): sample(parts[1], turn, name)}
    if origin:
        return [sample(part, turn, name) for part in parts if part is not ...]
    if kind not in PLAIN and issubclass(kind, BaseModel):
        return {key: sample(field.annotation, turn, key, field.default) for key, field in kind.model_fields.items()}
    return (PLAIN | {str: f"the {name}", bool: default is not True})[kind]


def templates():
    paths = (path for root in map(Path, WRITERS) for path in ([root] if root.is_file() else root.rglob("*.py")))
    calls = (node for path in paths for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call))
    return sorted({ast.literal_eval(call.args[0]) for call in calls if getattr(call.func, "id", "") == "text"})


if __name__ == "__main__":
    with Path(sys.argv[1], "models.jsonl").open("w") as file:
        for name, model in MODELS.items():
            for turn in range(CHOICES.get(name, 1)):
                print(json.dumps([name, model.model_validate(sample(model, turn)).model_dump(mode="json")]), file=file)
    Path(sys.argv[1], "templates.json").write_text(json.dumps(templates(), indent=0, ensure_ascii=False) + "\n")
