"""The saved form of an evaluation run. It includes the labels, so it can be read without the cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from agents.types.change import Side
from agents.types.review import Outcome, Usage
from bot.evaluation.cases import LabelledChange, parse_model, read_file
from config.fields import Severity, decode


class SavedPlace(BaseModel, frozen=True):
    path: str
    line: int
    end_line: int
    side: Side = "right"


class Judgement(BaseModel, frozen=True):
    reason: str = ""
    names_defect: bool
    """Whether the finding describes what the later fix repaired."""
    correct: bool
    worth_blocking: bool


class SavedFinding(BaseModel, frozen=True):
    """The parts of a finding that scoring, or a person reading the run, needs."""

    places: tuple[SavedPlace, ...]
    """The finding's location, then any others with the same root cause."""
    severity: Severity
    category: str
    title: str
    detail: str
    source: str
    rule: str | None = None
    inline: bool = False
    blocking: bool = False
    holding: bool = False
    """Whether it does not block, but makes the change wait for a person."""
    on_fixed_lines: bool = False
    judgement: Judgement | None = None

    @property
    def names_defect(self) -> bool:
        """Whether it is about what the later fix repaired: by the judge's word, or else by its lines."""
        return self.judgement.names_defect if self.judgement else self.on_fixed_lines

    @property
    def confirmed(self) -> bool:
        return bool(self.judgement and self.judgement.correct and self.judgement.worth_blocking)


def block_causes(findings: Sequence[SavedFinding]) -> Sequence[SavedFinding]:
    """The findings that block or, for a block by score, all of them."""
    return [finding for finding in findings if finding.blocking] or findings


class CaseResult(BaseModel, frozen=True):
    case: LabelledChange
    failure: str | None = None
    """Why the review is missing or incomplete."""
    verdict: Outcome | None = None
    findings: tuple[SavedFinding, ...] = ()
    refuted: tuple[SavedFinding, ...] = ()
    usage: Usage = Usage()
    seconds: float = 0
    pairs: tuple[tuple[int, int], ...] = ()
    """The (finding, label) indices that match. Scoring reduces them to one-to-one pairs."""
    unjudged: str | None = None
    """Why the findings could not be judged. If set, nothing matches until the run is scored again."""

    @property
    def problem(self) -> str | None:
        return self.failure or self.unjudged


class EvaluationRun(BaseModel, frozen=True):
    version: Literal[1] = 1
    model: str
    baseline: bool = False
    without: tuple[str, ...] = ()
    judge: str | None = None
    results: tuple[CaseResult, ...] = ()

    @classmethod
    def load(cls, path: Path) -> "EvaluationRun":
        return parse_model(cls, decode(read_file(path)), f"{path} is not a saved run")

    def save(self, path: Path) -> None:
        """Replaces the file atomically, so that an interruption leaves the previous version."""
        draft = path.with_name(f".{path.name}.draft")
        draft.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")
        draft.replace(path)
