"""Merges rankings of related code, and chooses the excerpts that fit a token budget."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from agents.llm.tokens import estimate
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles
from agents.types.change import FileChange
from agents.types.workspace import Excerpt, Revision

_DAMPING = 10
_MIN_EXCERPT_LINES = 4
"""If most of a span is already shown, a shorter remainder is dropped."""
_TOKENS_PER_LINE_NUMBER = 2


def fuse(*rankings: tuple[float, Sequence[LineRange]]) -> list[LineRange]:
    """Merges weighted rankings by reciprocal rank fusion, since their own scores have no common scale."""
    scores: dict[LineRange, float] = defaultdict(float)
    for weight, ranking in rankings:
        for rank, span in enumerate(dict.fromkeys(ranking)):
            scores[span] += weight / (_DAMPING + rank)
    return sorted(scores, key=lambda span: -scores[span])


def cost(excerpt: Excerpt) -> int:
    return estimate(f"{excerpt.path}\n{excerpt.text}") + _TOKENS_PER_LINE_NUMBER * (excerpt.text.count("\n") + 1)


def excerpt(path: str, lines: Sequence[str], start: int, end: int, at: Revision = "head") -> Excerpt:
    return Excerpt(path, start, "\n".join(lines[start - 1 : end]), at)


def pack_excerpts(
    spans: Iterable[LineRange], shown: Sequence[FileChange], repo_files: RepoFiles, tokens: int
) -> list[Excerpt]:
    """Takes the best spans that fit, without the lines that the diff or a better span already shows."""
    seen = defaultdict(set, {file.path: {line.new for line in file.lines()} for file in shown})
    packed = []
    for span in spans:
        lines = repo_files.lines(span.path)
        non_blank = [n for n, line in enumerate(lines[span.start - 1 : span.end], span.start) if line.strip()]
        runs = groupby(range(span.start, span.end + 1), seen[span.path].__contains__)
        unshown = max((sorted(set(run).intersection(non_blank)) for old, run in runs if not old), key=len, default=[])
        if len(unshown) < min(_MIN_EXCERPT_LINES, len(non_blank) // 3 + 1):
            continue
        found = excerpt(span.path, lines, unshown[0], unshown[-1])
        if cost(found) <= tokens and any(character.isalnum() for character in found.text):
            packed.append(found)
            tokens -= cost(found)
            seen[span.path].update(range(unshown[0], unshown[-1] + 1))
    return packed
