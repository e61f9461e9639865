"""Chooses the excerpts of related code and of guidelines that fit a token budget."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from agents.files.kinds import folder_of, language_of
from agents.llm.tokens import estimate
from agents.retrieval.passages import LineRange, Passages, bm25, terms
from agents.retrieval.repo_files import RepoFiles, split_lines
from agents.types.change import FileChange
from agents.types.workspace import Excerpt, Revision
from config.fields import Patterns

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


_REPOSITORY_WIDE = ("", ".github", "docs")
_RULE_WORDS = """must never always avoid prefer should require forbid convention style naming rule error exception
    security logging type comment api 必须 禁止 不要 不得 避免 规范 约定 命名 风格 异常 安全"""
_ABOUT_PROCESS = re.compile(
    r"(?i)\b(?:fork|clon(?:e|ing)|issues?\b|pull request|commit mess|branch|meeting|install|set ?up|prerequisite|releas"
    r"|licen[sc]|conduct|communit|links|started|running|contents)|安装|提交|发布|社区"
)
"""Headings of sections about the contribution process, which do not apply to code."""


def applicable_guidelines(guidelines: Sequence[str], patterns: Patterns, paths: Sequence[str]) -> list[str]:
    """Lists the guidelines for these paths, nearest first.

    One that is matched by its bare name, such as `api/AGENTS.md`, applies only to its own folder.
    """

    def applies(guideline: str) -> bool:
        folder = folder_of(guideline)
        nested = folder not in _REPOSITORY_WIDE and patterns.matches(posixpath.basename(guideline))
        return not nested or any(path.startswith(f"{folder}/") for path in paths)

    def depth(guideline: str) -> int:
        return 0 if folder_of(guideline) in _REPOSITORY_WIDE else guideline.count("/")

    return sorted(filter(applies, guidelines), key=lambda guideline: (-depth(guideline), guideline))


def guideline_excerpts(texts: Mapping[str, str], paths: Sequence[str], tokens: int) -> list[Excerpt]:
    """Returns whole files if they all fit, or else the sections that state rules or mention these paths."""
    first_with = {text: path for path, text in reversed(list(texts.items())) if text.strip()}
    files = {path: split_lines(text) for path, text in texts.items() if first_with.get(text) == path}
    whole = [excerpt(path, lines, 1, len(lines), "default") for path, lines in files.items()]
    if sum(map(cost, whole)) <= tokens:
        return whole
    passages = [(path, passage) for path, lines in files.items() for passage in Passages.of(lines, prose=True).all]
    passages = [(path, passage) for path, passage in passages if not _ABOUT_PROCESS.search(passage.heading)]
    counts = [passage.terms for _, passage in passages]
    topical = bm25(terms("\n".join(f"{path}\n{language_of(path) or ''}" for path in paths)), counts)
    rule_like = bm25(terms(_RULE_WORDS.replace(" ", "\n")), counts)
    nested = [folder_of(path) not in _REPOSITORY_WIDE for path, _ in passages]
    scores = [topic + rules + 5 * near for topic, rules, near in zip(topical, rule_like, nested, strict=True)]
    chosen, min_score = {}, max(scores, default=0) / 4
    for at in sorted(range(len(passages)), key=lambda at: -scores[at]):
        path, passage = passages[at]
        section = excerpt(path, files[path], passage.start, passage.end, "default")
        if scores[at] > min_score and cost(section) <= tokens:
            chosen[at] = section
            tokens -= cost(section)
    return [chosen[at] for at in sorted(chosen)]
