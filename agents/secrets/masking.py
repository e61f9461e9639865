"""Masks the secrets in texts, changes and workspaces. Line numbers stay the same."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from agents.secrets.scan import find
from agents.secrets.secret import MASK, Secret, TextRange, looks_random
from agents.secrets.stores import needs_whole_file
from agents.secrets.values import MIN_LENGTH, is_generated, is_plain, is_typed
from agents.types.change import Change, FileChange, Hunk, Line
from agents.types.workspace import Revision, SearchMatch, Workspace

Finder = Callable[[str, str], list[Secret]]

PROSE = "prose.md"
"""The path to give for what people write: titles, descriptions and comments."""

_WORD_START = re.compile(rf"(?<![A-Za-z0-9])(?=(\S{{{MIN_LENGTH}}}))")
_WORD_CONTINUES = re.compile(r"[\w(]")
_STRUCTURED = re.compile(r"(?<!lock)\.(?:ya?ml|json|csv|xml|plist|tf)$")
_LONE_VALUE = re.compile(r"""[\s"'`#*>+-]*+(?=\S*[\d=])[^\s"'`]{4,}+[\s"'`+,;)\\]*""")


def mask(text: str, path: str = "") -> str:
    """Masks the secrets in a text. `path` decides whether an unquoted word is a value or a variable."""
    return Masker().mask(text, path)


def mask_change(change: Change, masker: "Masker | None" = None, workspace: Workspace | None = None) -> Change:
    """Masks a change. A secret found in one place is masked in all files, the title, the description and issues.

    With the `workspace`, a value is also masked if only lines outside its hunk show it to be a secret.
    """
    masker = masker or Masker.of(change)
    files = _masked_by_whole_files(change.files, masker, workspace) if workspace else change.files
    return replace(
        change,
        files=tuple(_mask_file(file, masker) for file in files),
        title=masker.mask(change.title, PROSE),
        description=masker.mask(change.description, PROSE),
        issues=tuple(
            replace(issue, title=masker.mask(issue.title, PROSE), body=masker.mask(issue.body, PROSE))
            for issue in change.issues
        ),
    )


class Masker:
    """Masks the secrets that it finds in a text, and the `known` values that were found elsewhere."""

    def __init__(self, known: Iterable[str] = (), finder: Finder = find) -> None:
        self._find = finder
        self._known = _ValueFinder(known)

    @classmethod
    def of(cls, change: Change) -> "Masker":
        """Returns a masker that knows the change's secrets. It caches its scans, as the same texts are masked next."""
        finder = cache(find)
        values = (value for text, path in _texts(change) for value in _values(finder(text, path), text))
        return cls(values, finder)

    def mask(self, text: str, path: str = "") -> str:
        secrets = self._find(text, path)
        spans = [span for secret in secrets for span in secret.spans]
        for values in (self._known, _ValueFinder(_values(secrets, text))):
            spans += values.spans(text, prose=path in ("", PROSE))
        return _cover(text, spans)


class _ValueFinder:
    """Finds any number of known values in one pass, by looking up the start of each word."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = {value for value in values if len(value) >= MIN_LENGTH}
        self._lengths: dict[str, set[int]] = {}
        for value in self._values:
            self._lengths.setdefault(value[:MIN_LENGTH], set()).add(len(value))

    def spans(self, text: str, *, prose: bool) -> Iterator[TextRange]:
        if len(self._lengths) <= 32 and not any(start in text for start in self._lengths):
            return
        for word in _WORD_START.finditer(text):
            for length in self._lengths.get(word[1], ()):
                start, end = word.start(), word.start() + length
                if text[start:end] in self._values and _is_repeat(text, start, end, prose):
                    yield start, end


def _is_repeat(text: str, start: int, end: int, prose: bool) -> bool:
    """Whether to mask this use of a known value.

    A plain word is not, because code may mean something else by it. Any other value that could be code is masked only
    in a string. Otherwise, using a name as a password would hide its uses.
    """
    value = text[start:end]
    if _WORD_CONTINUES.match(text, end) or (is_plain(value) and not prose):
        return False
    quoted = {text[start - 1 : start], text[end : end + 1]} & {'"', "'", "@"}
    if prose or looks_random(value):
        return prose or bool(quoted) or "=" not in value[:-2]
    return "/" not in value and bool(quoted or re.fullmatch(r"[^=]*[!#@][^=]*", value))


class MaskedWorkspace:
    """A workspace that masks what it returns. With a change's masker, it also masks the secrets found in the change."""

    def __init__(self, workspace: Workspace, masker: Masker | None = None) -> None:
        self._workspace = workspace
        self._masker = masker or Masker()

    @property
    def whole(self) -> bool:
        return self._workspace.whole

    def read(self, path: str, at: Revision = "head") -> str | None:
        text = self._workspace.read(path, at)
        return text and self._masker.mask(text, path)

    def read_many(self, paths: Iterable[str], at: Revision = "head") -> Mapping[str, str]:
        return {path: self._masker.mask(text, path) for path, text in self._workspace.read_many(paths, at).items()}

    def files(self, at: Revision = "head") -> Mapping[str, str]:
        return self._workspace.files(at)

    def search(self, words: Iterable[str], *, limit: int = 200) -> list[SearchMatch]:
        """Searches, and drops matches inside a secret, so that repeated searches cannot reveal it letter by letter."""
        words = list(words)
        hits = self._workspace.search(words, limit=limit)
        # A value that is alone on its line, or a field of a record, can only be judged by the lines around it.
        lone = {hit.path for hit in hits if _LONE_VALUE.fullmatch(hit.text[:200]) or _STRUCTURED.search(hit.path)}
        files = {path: text.split("\n") for path, text in self.read_many(lone).items()} if lone else {}
        shown = []
        for hit in hits:
            in_file = "".join(files.get(hit.path, ())[hit.line - 1 : hit.line])
            text = in_file if MASK in in_file else self._masker.mask(hit.text, hit.path)
            if text == hit.text or any(word.lower() in text.lower() for word in words):
                shown.append(replace(hit, text=text))
        return shown


def _values(secrets: list[Secret], text: str) -> Iterator[str]:
    """Yields the values to look for elsewhere. Of the uncertain ones, only those that can be nothing but a secret."""
    for secret in secrets:
        yield from (v for v in secret.values(text) if secret.kind != "fragment" or is_generated(v) or is_typed(v))


def _cover(text: str, spans: list[TextRange]) -> str:
    parts: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            parts += text[position:start], MASK
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _sides(hunk: Hunk) -> Iterator[tuple[list[Line], str]]:
    """Yields the hunk's old text and its new text. A secret may span lines, but never both sides."""
    signs = {line.sign for line in hunk.lines}
    for sign in [sign for sign in "-+" if sign in signs] or " ":
        lines = [line for line in hunk.lines if line.sign in (sign, " ")]
        yield lines, "\n".join(line.text for line in lines)


def _texts(change: Change) -> Iterator[tuple[str, str]]:
    for prose in (change.title, change.description, *(f"{issue.title}\n{issue.body}" for issue in change.issues)):
        yield prose, PROSE
    for file in change.files:
        for hunk in file.hunks:
            yield hunk.heading, file.path
            yield from ((text, file.path) for _, text in _sides(hunk))


def _masked_by_whole_files(files: Sequence[FileChange], masker: Masker, workspace: Workspace) -> Iterator[FileChange]:
    data = [file for file in files if _STRUCTURED.search(file.path) and not file.converted_for_display]
    heads = workspace.read_many([file.path for file in data if file.status in ("modified", "renamed")])
    bases = workspace.read_many([file.base_path for file in data if file.path in heads], "base")
    for file in files:
        head, base = heads.get(file.path, ""), bases.get(file.base_path, "")
        if any(text and needs_whole_file(text, file.path) for text in (head, base)):
            new, old = (dict(enumerate(masker.mask(text, file.path).split("\n"), 1)) for text in (head, base))
            file = replace(file, hunks=tuple(_with_masked_lines(hunk, old, new) for hunk in file.hunks))
        yield file


def _with_masked_lines(hunk: Hunk, old: Mapping[int, str], new: Mapping[int, str]) -> Hunk:
    shown = ((line, new.get(line.new, "") if line.new else old.get(line.old or 0, "")) for line in hunk.lines)
    return replace(hunk, lines=tuple(replace(line, text=text) if MASK in text else line for line, text in shown))


def _mask_file(file: FileChange, masker: Masker) -> FileChange:
    hunks = tuple(_mask_hunk(hunk, file.path, masker) for hunk in file.hunks)
    return file if hunks == file.hunks else replace(file, hunks=hunks)


def _mask_hunk(hunk: Hunk, path: str, masker: Masker) -> Hunk:
    masked: dict[Line, Line] = {}
    for lines, text in _sides(hunk):
        if (covered := masker.mask(text, path)) != text:
            pairs = zip(lines, covered.split("\n"), strict=True)
            masked |= {line: replace(line, text=shown) for line, shown in pairs if shown != line.text}
    shown_lines = tuple(masked.get(line, line) for line in hunk.lines) if masked else hunk.lines
    return Hunk(shown_lines, _mask_heading(hunk.heading, path, masker))


def _mask_heading(heading: str, path: str, masker: Masker) -> str:
    """Masks a hunk heading. Git cuts it at 80 bytes, which can leave the start of a secret that no pattern matches."""
    masked = masker.mask(heading, path)
    if len(heading.encode(errors="replace")) < 78:
        return masked
    return re.sub(r"[\w+/=.-]{8,}$", lambda cut: MASK if _is_cut_secret(cut[0]) else cut[0], masked[:200])


def _is_cut_secret(start: str) -> bool:
    return looks_random(start) or bool(re.search(r"\d[A-Za-z]", start))
