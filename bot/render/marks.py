"""Marks: state hidden in the bot's comments, so that it never repeats a comment even if its database is lost.

A mark is the first line of a comment. Text from others never goes there, so quoted text cannot pass for a mark. The
caller must check that the bot wrote the comment.
"""

import base64
import json
import re
import zlib
from typing import ClassVar, Literal, Self, TypeVar

from pydantic import BaseModel

from agents.findings.grounding import code_digest
from agents.types.finding import Behaviour, Finding
from agents.types.history import Dismissal, Refutation
from agents.types.replace import replace
from bot.render.escape import clip
from bot.render.markdown import LIMIT, fit, size

FIRST_LINE = re.compile(r"<!-- diffjury:(\w+) ([A-Za-z0-9+/=]+) -->(?:\r?\n){0,2}")
MAX_MARK_BYTES = 4_000_000
"""The limit on a mark's size after decompression."""


class CommentMark(BaseModel, frozen=True):
    kind: ClassVar[str]
    """The name in posted comments. It must stay the same when the class is renamed."""


M = TypeVar("M", bound=CommentMark)


class FindingMark(CommentMark, frozen=True):
    kind = "FindingMark"
    finding: Finding
    state: Literal["open", "fixed", "dismissed"] = "open"
    by: str = ""
    """Who dismissed it, or the commit that fixed it."""
    proof: Refutation | None = None
    needs_person: bool = False

    @classmethod
    def of(cls, dismissal: Dismissal) -> Self:
        return cls(state="dismissed", **dismissal.model_dump(exclude={"reason"}))

    @property
    def dismissal(self) -> Dismissal:
        return Dismissal(**self.model_dump(exclude={"state"}))


def abridged(finding: Finding, *, detail: int, quote: int) -> Finding:
    """Shorten a finding to what is needed to recognise it and count it in a verdict.

    The quote is cut at a line break if it has one. A digest lets the next review find the rest of it in the file.
    """
    lines = finding.quote if len(finding.quote) <= quote else finding.quote[: quote + 1].rpartition("\n")[0]
    is_newly_cut = lines != finding.quote and not finding.uncut_digest
    least_behaviour = Behaviour(kind="regression") if finding.is_regression else None  # the verdict depends on it
    return replace(
        finding,
        title=clip(finding.title, 300),
        detail=finding.detail[:detail],
        behaviour=finding.behaviour if detail else least_behaviour,
        quote=lines or finding.quote[:quote],
        uncut_digest=code_digest(finding.path, finding.quote) if is_newly_cut else finding.uncut_digest,
        suggestion=None,
        citations=(),
        also=(),
    )


def marked(body: str, mark: CommentMark) -> str:
    """Put the mark before the body, and shorten the body if the two do not fit in a comment."""
    data = json.dumps(mark.model_dump(mode="json", exclude_defaults=True), separators=(",", ":"))
    line = f"<!-- diffjury:{mark.kind} {base64.b64encode(zlib.compress(data.encode())).decode()} -->\n\n"
    return line + fit(body, LIMIT - size(line))


def read_mark(body: str, model: type[M]) -> M | None:
    """Parse a comment's mark. Return None if it is missing, damaged or of another kind."""
    found = FIRST_LINE.match(body)
    if not found or found[1] != model.kind:
        return None
    try:
        return model.model_validate(
            json.loads(zlib.decompressobj().decompress(base64.b64decode(found[2]), MAX_MARK_BYTES))
        )
    except (ValueError, zlib.error):
        return None


def unmarked(body: str) -> str:
    found = FIRST_LINE.match(body)
    return body[found.end() :] if found else body
