"""Chooses the guidelines that apply to some paths, by folder and by front matter, and the parts of them that fit."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from agents.files.kinds import folder_of, language_of
from agents.retrieval.excerpts import cost, excerpt
from agents.retrieval.passages import Passages, bm25, terms
from agents.retrieval.repo_files import split_lines
from agents.types.workspace import Excerpt
from config.fields import Patterns, split_list
from config.repo import SCOPED_GUIDELINES

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^(\w+) *:(.*(?:\n(?!\w+ *:).*)*)", re.MULTILINE)
_PATTERNS = TypeAdapter(Patterns)
_MAX_FRONT_MATTER_CHARACTERS, _MAX_GLOBS = 10_000, 100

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


def is_for(guideline: str, source: str, configured: Patterns, paths: Sequence[str]) -> bool:
    """Whether a guideline's front matter lets it apply to any of the paths.

    An editor uses a rule that names no paths only on request, so it applies only if the config names it too.
    """
    if not SCOPED_GUIDELINES.matches(guideline):
        return True
    folder = guideline.rpartition(".cursor/rules/")[0]
    inside = [path for path in paths if path.startswith(folder)]
    named = _named_paths(source[:_MAX_FRONT_MATTER_CHARACTERS])
    if not named:
        return bool(inside) and Patterns(each for each in configured if each not in SCOPED_GUIDELINES).matches(
            guideline
        )
    return any(named.matches(path) or named.matches(path.removeprefix(folder)) for path in inside)


@lru_cache(maxsize=500)
def _named_paths(source: str) -> Patterns:
    """Reads the fields line by line. They are often not YAML: Cursor writes `globs: *.ts` without quotes."""
    block = _BLOCK.match(source.lstrip("\ufeff").replace("\r\n", "\n"))
    fields = {key.lower(): re.sub(r"\s#.*", "", value) for key, value in _FIELD.findall(block[1] if block else "")}
    if "code-review" in fields.get("excludeagent", ""):
        return Patterns()
    if "true" in fields.get("alwaysapply", "").lower():
        return Patterns(["**"])
    return Patterns(_globs(fields.get("globs", "").strip() or fields.get("applyto", "").strip()))


def _globs(value: str) -> Iterator[str]:
    """Yields the valid patterns of a list in brackets, a list with dashes, or one with commas alone."""
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    for glob in split_list(re.sub(r"(?m)^ *- ", "", value))[:_MAX_GLOBS]:
        with suppress(ValidationError):
            yield from _PATTERNS.validate_python([glob.strip()])
