"""The schema of a reviewer's answer. Fields are read leniently, so that one malformed finding loses no other."""

import re
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema, field_validator

from agents.findings.severity import severity_from
from agents.secrets import mask
from agents.types.finding import Behaviour, Category, FlawKind
from config.fields import Severity

MAX_FACT_LENGTH = 400
_SEVERITIES = {
    **dict.fromkeys(("critical", "blocker", "fatal"), Severity.CRITICAL),
    **dict.fromkeys(("high", "major", "severe", "error"), Severity.HIGH),
    **dict.fromkeys(("medium", "moderate"), Severity.MEDIUM),
    **dict.fromkeys(("low", "minor", "nit", "info", "trivial"), Severity.LOW),
}


def _string(value: Any) -> str:
    joined = "\n".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
    return joined.encode(errors="replace").decode().replace("\0", "")


def _number(value: Any) -> int:
    digits = re.search(r"\d{1,9}", str(value))
    return int(digits[0]) if digits else 0


def severity_named(value: Any) -> Severity | None:
    """Reads `High`, `**major**` or `High severity`. None for anything else: a guess could let a blocker pass."""
    words = [word for word in re.findall(r"\w+", str(value).lower()) if word not in ("severity", "priority", "risk")]
    return _SEVERITIES.get(" ".join(words))


def _category(value: Any) -> str:
    name = str(value).strip().lower()
    return name if name in get_args(Category) else "correctness"


def one_of(choices: Any) -> BeforeValidator:
    """Reads one of a `Literal`'s words, in any case. Anything else is None."""
    return BeforeValidator(lambda value: word if (word := str(value).strip().lower()) in get_args(choices) else None)


def _fact(value: Any) -> str | None:
    """Reads one line of a finding's facts. A word for "nothing" is no fact."""
    fact = " ".join(mask(_string(value)).split())[:MAX_FACT_LENGTH]
    return None if fact.lower() in ("", "-", "n/a", "null", "unknown") else fact


Code = Annotated[str, BeforeValidator(_string)]
Prose = Annotated[Code, AfterValidator(lambda prose: mask(prose.strip()))]
Number = Annotated[int, BeforeValidator(_number)]
Fact = Annotated[str | None, BeforeValidator(_fact)]
StatedSeverity = Annotated[
    Severity | None,
    BeforeValidator(severity_named),
    WithJsonSchema({"type": "string", "enum": [severity.value for severity in Severity]}),
]


class Claim(BaseModel):
    # A model writes the fields in this order, so it explains a finding before it rates it.
    path: Code = ""
    line: Number = 0
    quote: Code = ""
    title: Prose = ""
    detail: Prose = ""
    trigger: Fact = None
    before: Fact = None
    after: Fact = None
    kind: Annotated[FlawKind | None, one_of(FlawKind)] = None
    intended: Annotated[bool, BeforeValidator(lambda value: str(value).lower() in ("true", "yes"))] = False
    category: Annotated[Category, BeforeValidator(_category)] = "correctness"
    severity: StatedSeverity = None
    cwe: Number | None = None
    suggestion: Code | None = None
    cites: Annotated[list[Code], BeforeValidator(lambda cites: cites if isinstance(cites, list) else [])] = []
    earlier: Code | None = None

    @property
    def behaviour(self) -> Behaviour | None:
        """The facts, or None if one that its kind needs is missing."""
        if self.kind == "upkeep":
            return Behaviour(kind="upkeep") if self.category == "maintainability" else None
        if not (self.kind and self.trigger and self.after) or (self.kind == "regression" and not self.before):
            return None
        return Behaviour(
            kind=self.kind, trigger=self.trigger, before=self.before or "", after=self.after, intended=self.intended
        )

    @property
    def rating(self) -> Severity | None:
        return severity_from(self.behaviour, self.category, self.severity)


class Assessment(BaseModel):
    summary: Prose = ""
    findings: list[Claim]
    score: Annotated[float, Field(allow_inf_nan=False), AfterValidator(lambda score: min(max(score, 0), 10))]

    @field_validator("findings", mode="before")
    @classmethod
    def _as_objects(cls, findings: Any) -> Any:
        """Keeps a finding given as plain text, to ask about it later. Rejects a list with no well-formed finding."""
        if not (findings and isinstance(findings, list)):
            return findings
        if not any(isinstance(each, dict) and (each.get("quote") or each.get("title")) for each in findings):
            raise ValueError("each finding must be an object with a quote and a title")
        return [each if isinstance(each, dict) else {"title": each} for each in findings if each]


class Done(BaseModel):
    """For an agent whose tool calls are all that it has to say."""

    done: bool = True
