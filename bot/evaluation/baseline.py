"""The yardstick: one plain prompt with the whole diff, and none of the pipeline."""

from collections.abc import Iterator

from pydantic import BaseModel

from agents.llm.model import Model, Question
from agents.secrets import mask_change
from agents.types.change import Change
from agents.types.finding import Category
from bot.evaluation.runs import Location, SavedFinding
from config import RepoConfig
from config.fields import Severity

_PROMPT = """\
Review this pull request. Report the problems that you find in it: bugs, security flaws, performance problems and \
maintainability problems. Each line of the diff starts with its number in the new file. Use those numbers to say \
where each problem is."""


class PlainFinding(BaseModel):
    path: str
    line: int
    end_line: int | None = None
    severity: Severity
    category: Category
    title: str
    detail: str


class PlainReview(BaseModel):
    findings: list[PlainFinding]


def review_plainly(change: Change, config: RepoConfig, model: Model) -> tuple[SavedFinding, ...]:
    """The config's thresholds say which findings would be posted and which would block."""
    diff = "\n".join(_diff(mask_change(change), config))
    return tuple(
        SavedFinding(
            places=(Location(path=each.path, line=each.line, end_line=max(each.line, each.end_line or 0)),),
            source="baseline",
            inline=each.severity.reaches(config.comments.min_severity),
            blocking=each.severity.reaches(config.verdict.block_on),
            **each.model_dump(include={"severity", "category", "title", "detail"}),
        )
        for each in model.ask(Question("baseline", _PROMPT, diff, PlainReview)).value.findings
    )


def _diff(change: Change, config: RepoConfig) -> Iterator[str]:
    yield from filter(None, [change.title, change.description])
    for file in change.files:
        if not config.ignore.matches(file.path):
            yield f"\n{file.path} ({file.status})"
            for hunk in file.hunks:
                yield f"@@ {hunk.heading}"
                yield from (f"{line.new or ''} {line.sign}{line.text}" for line in hunk.lines)
