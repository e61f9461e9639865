"""What a run found. It holds the labels too, so that a saved one can be read on its own."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from agents.types.change import Side
from agents.types.review import Outcome, Usage
from bot.evaluation.cases import Labelled, read, validated
from config.fields import Severity


class SavedPlace(BaseModel, frozen=True):
    path: str
    line: int
    end_line: int
    side: Side = "right"


class SavedFinding(BaseModel, frozen=True):
    """A finding, as far as scoring and a person reading the run need it."""

    places: tuple[SavedPlace, ...]
    """Where it is made, then any other places with the same root cause."""
    severity: Severity
    category: str
    title: str
    detail: str
    source: str
    inline: bool = False
    blocking: bool = False


class CaseResult(BaseModel, frozen=True):
    case: Labelled
    failure: str | None = None
    """Why the review is missing or incomplete."""
    verdict: Outcome | None = None
    findings: tuple[SavedFinding, ...] = ()
    refuted: tuple[SavedFinding, ...] = ()
    usage: Usage = Usage()
    seconds: float = 0
    pairs: tuple[tuple[int, int], ...] = ()
    """The indices of each finding and label that agree. Scoring makes them one to one."""
    unjudged: str | None = None
    """Why the judge gave no answer. Then nothing agrees until the run is scored again."""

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
        return validated(cls, read(path), f"{path} is not a saved run")

    def save(self, path: Path) -> None:
        """Replaces the file in one step, so that an interruption leaves the last whole version."""
        draft = path.with_name(f".{path.name}.draft")
        draft.write_text(self.model_dump_json(indent=1) + "\n", "utf-8")
        draft.replace(path)
