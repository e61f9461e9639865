"""Escapes text from users and models, so that it stays text in Markdown and in a terminal."""

import re
from collections.abc import Iterator
from itertools import count, groupby

INVISIBLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ud800-\udfff\ufeff"
    r"\ufff9-\ufffb\U000e0000-\U000e007f]"
)
TOO_MANY_BACKTICKS = re.compile(r"`{33,}")
"""GitHub's parser limits the length of a fence, so a very long run of backticks cannot be enclosed."""

CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")
AUTOLINKED = re.compile(
    r"""(
        (?:(?<![a-z])[a-z]+)?://(?:[!-~]*[\w/=])?       # a URL
      | www\.(?:[!-~]*[\w/=])?
      | (?:(?<![\w.+/-])[\w.+/-]+)?(?:@[\w./-]*[\w-]|\#\d+)   # a mention, an e-mail address, an issue
      | gh-\d+
      | (?<![a-z0-9]):[\w+-]+:                          # an emoji
    )""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
MARKUP = re.compile(
    r"""(?P<harmless> (?<=[^\W_])_+(?=[^\W_]) | (?<=[ ])[*<](?=[ ]) | (?<=\w)\[[a-zA-Z0-9:-]*\](?![(\[:]) )
      | [*_~$|\[\]<`] | &(?=\#?\w+;) | \\(?![a-zA-Z0-9])""",
    re.VERBOSE,
)
ENTITIES = {"<": "&lt;", "`": "&#96;", "&": "&amp;"}
OPENS_A_BLOCK = re.compile(r"\d+(?=[.)](?: |$))|(?=[>/^]|[-+](?: |$)|#+(?: |$)|[-=: ]+$)")

FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
LIST_ITEM = re.compile(r"\s*([-*+]|\d{1,3}[.)])\s+(?=\S)")
BOLD = re.compile(r"(?<!\S)\*\*([^\W_][^*`]*(?<=[^\s\\]))\*\*([.,;:!?]*)(?!\S)")
COMMAND = re.compile(r"^/\w[\w-]*(?!\S)", re.MULTILINE)
SPECIAL_FENCES = ("suggestion", "mermaid", "math", "geojson", "topojson", "stl")
"""Code block languages that GitHub turns into a button or a drawing."""


def visible(text: str) -> str:
    """Replace invisible and text-reordering characters with their code points. Tabs and line feeds stay."""
    return INVISIBLE.sub(lambda found: f"‹U+{ord(found[0]):04X}›", text)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def code(text: str, limit: int = 1000) -> str:
    """Make a code span that shows exactly this text."""
    shown = _safe_in_code(clip(text, limit)).replace("\n", "‹U+000A›") or " "
    runs = {len(run) for run in re.findall("`+", shown)}
    ticks = "`" * next(length for length in count(1) if length not in runs)
    pad = " " if shown.strip(" ") and {shown[0], shown[-1]} & {"`", " "} else ""
    return f"{ticks}{pad}{shown}{pad}{ticks}"


def fenced(text: str, language: str = "") -> str:
    shown = _safe_in_code(text.replace("\r\n", "\n"))
    known = re.fullmatch(r"[\w+#-]{1,20}", language) and not language.lower().startswith(SPECIAL_FENCES)
    block = _fence(shown, language if known else "")
    # Indent the block so that other bots see no command at the start of a line. Markdown removes the indentation.
    return " " + block.replace("\n", "\n ") if COMMAND.search(shown) else block


def suggestion(replacement: str) -> str | None:
    """Make a suggestion block for exactly these lines. Return None if showing them safely would change them."""
    lines = replacement.replace("\r\n", "\n").removesuffix("\r")
    return _fence(lines, "suggestion") if _safe_in_code(lines) == lines and not COMMAND.search(lines) else None


def inline(text: str, limit: int = 1000) -> str:
    """Escape text as one line that is safe anywhere in a paragraph. Code spans stay code."""
    line = _spans(re.sub(r"[ \t\r\n]+", " ", clip(text, limit)).strip(" "))
    opening = OPENS_A_BLOCK.match(line)
    return f"{opening[0]}\\{line[opening.end() :]}" if opening else line


def prose(text: str, limit: int = 4000) -> str:
    """Escape paragraphs, keeping flat lists, bold text and code."""
    lines = iter(re.split(r"\r\n|\r|\n", clip(text.strip(), limit)))
    shown = []
    for line in lines:
        if fence := FENCE.fullmatch(line):
            block = "\n".join(_until_closed(lines, mark=fence[2], indent=len(fence[1])))
            shown += ["", fenced(block, fence[3].strip()), ""]
        elif item := LIST_ITEM.match(line):
            shown.append(f"{item[1] if item[1][0].isdigit() else '-'} {_with_bold(line[item.end() :], limit)}")
        else:
            shown.append(_with_bold(line, limit))
    squeezed = (line for blank, run in groupby(shown, lambda line: not line) for line in ([""] if blank else run))
    return "\n".join(squeezed).strip("\n")


def _until_closed(lines: Iterator[str], mark: str, indent: int) -> Iterator[str]:
    for line in lines:
        if line.strip().startswith(mark) and not line.strip().strip(mark[0]):
            return
        yield line[:indent].lstrip(" ") + line[indent:]


def _with_bold(line: str, limit: int) -> str:
    spans = [span.span() for span in CODE_SPAN.finditer(line)]
    shown, reached = [], 0
    for bold in BOLD.finditer(line):
        if not any(start < bold.start() < end for start, end in spans):
            shown += [inline(line[reached : bold.start()], limit), f"**{inline(bold[1], limit)}**{bold[2]}"]
            reached = bold.end()
    return " ".join(filter(None, [*shown, inline(line[reached:], limit)]))


def _spans(line: str) -> str:
    """Escape a line's text and code spans. Adjacent spans are joined, because Markdown misreads two that touch."""
    runs = groupby((piece for piece in _pieces(visible(line)) if piece[1]), key=lambda piece: piece[0])
    joined = ((is_code, "".join(text for _, text in run)) for is_code, run in runs)
    return "".join(code(text, len(text)) if is_code else MARKUP.sub(_escape, text) for is_code, text in joined)


def _pieces(line: str) -> Iterator[tuple[bool, str]]:
    for index, part in enumerate(CODE_SPAN.split(line)):  # text, backticks, code, text, …
        if index % 3 == 0:
            yield from ((bool(place % 2), piece) for place, piece in enumerate(AUTOLINKED.split(part)))
        elif index % 3 == 2:
            yield True, part.strip() or part


def _escape(found: re.Match[str]) -> str:
    return found["harmless"] or ENTITIES.get(found[0], "\\" + found[0])


def _safe_in_code(text: str) -> str:
    return TOO_MANY_BACKTICKS.sub("`" * 31 + "…", visible(text))


def _fence(text: str, info: str) -> str:
    ticks = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks}{info}\n{text}\n{ticks}" if text else f"{ticks}{info}\n{ticks}"


def printable(text: str) -> str:
    """Replace terminal control codes and invisible characters with escapes. Tabs and line feeds stay."""
    return INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")
