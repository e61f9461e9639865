"""Checks that a refutation quotes real code. Anyone can write "this is safe" in a comment or a string."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from ast_grep_py import SgNode

from agents.files.linter_process import ProgramFailed
from agents.files.parser_process import in_child_process
from agents.files.syntax import parse
from agents.plan.locator import QuoteMatch, without_whitespace
from agents.plan.plan import Plan
from agents.types.history import History, Refutation

_PROSE_NODE = re.compile(r"comment|string|heredoc|nowdoc|^(jsx_)?text$|text_block")
_PROSE_FILES = frozenset([".md", ".markdown", ".rst", ".txt", ".adoc"])
_PROSE_TEXT = re.compile(
    r"""/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|(?://|\#|--\s)[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL
)


def proves(refutation: Refutation, plan: Plan) -> bool:
    """Whether the refutation's quote is in the head commit, and is code rather than a comment, string or prose."""
    match = plan.locator.locate(refutation.path, refutation.quote, line=0, sides=("right",))
    if match is None or PurePosixPath(match.path).suffix.lower() in _PROSE_FILES:
        return False
    quote = without_whitespace(refutation.quote)
    return any(word in quote for word in _words_of_code(match, quote))


def reopen(history: History, plan: Plan) -> History:
    """Reopens each withdrawn finding for which the code that refuted it is gone."""
    withdrawn = history.dismissals if plan.workspace.whole else ()
    expired = [each for each in withdrawn if each.proof and not proves(each.proof, plan)]
    return replace(
        history,
        findings=(*history.findings, *(each.finding for each in expired)),
        dismissals=tuple(each for each in history.dismissals if each not in expired),
    )


def _words_of_code(match: QuoteMatch, quote: str) -> Iterator[str]:
    """The names and keywords on the quoted lines, unless the quote lies within one comment or string."""
    source = "\n".join(match.file.lines.get(number, "") for number in range(1, max(match.file.lines) + 1))
    try:
        prose = _prose(match.path, source, match.lines)
    except ProgramFailed:
        return  # What cannot be parsed proves nothing.
    if any(quote in without_whitespace(source[start:end]) for start, end in prose):
        return
    code = list(source)
    for start, end in prose:
        code[start:end] = re.sub(r"[^\n]", " ", source[start:end])
    lines = "".join(code).split("\n")
    for number in match.lines:
        yield from re.findall(r"\w{2,}", lines[number - 1])


@in_child_process
def _prose(path: str, source: str, lines: range) -> list[tuple[int, int]]:
    """The start and end of each comment and string on these lines."""
    root = parse(path, source)
    return list(_prose_nodes(root, lines)) if root else [match.span() for match in _PROSE_TEXT.finditer(source)]


def _prose_nodes(root: SgNode, lines: range) -> Iterator[tuple[int, int]]:
    pending = [root]
    while pending:
        node = pending.pop()
        span = node.range()
        if span.end.line + 1 < lines.start or span.start.line + 1 >= lines.stop:
            continue
        if node.is_named() and _PROSE_NODE.search(node.kind()):
            yield span.start.index, span.end.index
        else:
            pending += node.children()
