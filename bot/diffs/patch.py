"""Reads a diff file from git, hg, svn, bzr or `diff -u`, also when it is part of a mail or a log."""

import codecs
import re
from dataclasses import dataclass, field, replace

import webencodings

from agents.types.change import Change, FileChange, Hunk, Status
from agents.types.message import text
from bot.diffs.content import path_text, without_nul
from bot.diffs.excerpts import DiffWorkspace, classified
from bot.diffs.hunks import parse_hunks
from bot.diffs.series import squash
from bot.diffs.source import ChangeSource, DiffError, TooLarge, check_size

_COLOUR = r"\x1b\[[0-9;]*[mK]"
_RANGE = r"(?:(?=0,0 )0|[1-9][0-9]{0,8})(?:,([0-9]{1,9}))?"
_HUNK = re.compile(f"@@ -{_RANGE} \\+{_RANGE} @@")
_MAIL = re.compile(r"From [0-9a-f]{40,64} ")
_LOG = re.compile(r"commit [0-9a-f]{7,64}\b")
_BINARY = re.compile(r"Binary files? (?:(.{1,4096}?) and )?(.{1,4096}) (?:differ|has changed)$")
_SUBMODULE = re.compile(r"Submodule (.+) [0-9a-f]{7,64}\.\.\.?([0-9a-f]{7,64})")
_ONLY_IN = re.compile(r"Only in (.+?): (.+)")
_GIT_FIELD = re.compile(
    r"((?:old|new|new file|deleted file) mode|index|(?:dis)?similarity index|(?:rename|copy) (?:from|to)) (.+)"
)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NO_FILE = re.compile(r"/dev/null(\s|$)|.*\t(1970-01-01 |1969-12-31 |\(revision 0\)|\(nonexistent\))")


def from_patch(data: bytes) -> ChangeSource:
    """Reads a diff file. Raises `DiffError` if it is malformed. Only a blank input is an empty change."""
    try:
        check_size(size=len(data))
        change = _read(_normalized(webencodings.decode(data, "utf-8")[0]))
    except TooLarge as error:
        change = error.refusal(())
    return ChangeSource(change, DiffWorkspace(change))


def _normalized(source: str) -> str:
    """Removes colour codes and CRLF that were applied to the whole diff, but not those in the changed files."""
    if re.search(rf"^(?:{_COLOUR})+(?:diff |--- |@@ )", source, re.MULTILINE):
        source = re.sub(_COLOUR, "", source)
    if source.count("\n") == source.count("\r\n"):
        source = source.replace("\r\n", "\n")
    return without_nul(source)


def _read(source: str) -> Change:
    check_size(lines=source.count("\n") // 10)  # With its context, a changed line takes fewer than ten.
    commits = _DiffScanner(source).commits()
    if source.strip() and not any(commits):
        raise DiffError("this is not a unified diff, such as git diff or diff -u writes")
    return Change(tuple(map(classified, squash(commits))))


@dataclass
class _FileHeader:
    git: str = ""
    """What follows `diff --git`."""
    fields: dict[str, str] = field(default_factory=dict)
    old: str = ""
    """What follows `---`."""
    new: str = ""
    binary: bool = False

    def file(self, hunks: tuple[Hunk, ...]) -> FileChange:
        status = self._status(hunks)
        old_path, path = self._paths()
        ids, _, mode = self.fields.get("index", "").partition(" ")
        return FileChange(
            path=old_path if status == "deleted" else path,
            status=status,
            hunks=hunks,
            kind="binary" if self.binary else "text",
            old_path=old_path if status in ("renamed", "copied") else None,
            old_mode=self.fields.get("old mode") or self.fields.get("deleted file mode") or mode or None,
            new_mode=self.fields.get("new mode") or self.fields.get("new file mode") or mode or None,
            blob=None if status == "deleted" else ids.partition("..")[2] or None,
        )

    def _status(self, hunks: tuple[Hunk, ...]) -> Status:
        signs = {line.sign for hunk in hunks for line in hunk.lines}
        if "new file mode" in self.fields or (_NO_FILE.match(self.old) and signs <= {"+"}):
            return "added"
        if "deleted file mode" in self.fields or (_NO_FILE.match(self.new) and signs <= {"-"}):
            return "deleted"
        return "renamed" if "rename to" in self.fields else "copied" if "copy to" in self.fields else "modified"

    def _paths(self) -> tuple[str, str]:
        for verb in ("rename", "copy"):
            if f"{verb} from" in self.fields and f"{verb} to" in self.fields:
                return _unquoted(self.fields[f"{verb} from"]), _unquoted(self.fields[f"{verb} to"])
        old, new = _name(self.old), _name(self.new)
        if self.git and not (old and new):
            trim = (old or new)[-1:].strip()  # spaces after a name that ends in none were added by pasting
            old, new = map(_unquoted, _split_paths(self.git.rstrip(" ") if trim else self.git))
        return _without_prefixes(old, new)


def _name(label: str) -> str:
    """The path in a `---` or `+++` line, without the date that follows a tab or, if it was pasted, spaces."""
    name, tab, _ = label.partition("\t")
    if not tab:
        name = re.split(r" \d{4}-\d\d-\d\d \d\d:\d\d", name)[0].rstrip(" ")
    return "" if name == "/dev/null" else _unquoted(name)


def _unquoted(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name
    try:
        return path_text(codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1"))
    except UnicodeError:
        return name[1:-1]


def _split_paths(names: str) -> tuple[str, str]:
    """Splits `a/path b/path` at the middle space. Except in a rename, both halves are the same path."""
    words = names.split(" ")
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    """Drops `a/` and `b/`, or any two top folders under which the paths are the same."""
    old_top, _, old_rest = old.partition("/")
    new_top, _, new_rest = new.partition("/")
    if (old_top != new_top and old_rest and old_rest == new_rest) or (
        (not old or (old_top == "a" and old_rest)) and (not new or (new_top == "b" and new_rest))
    ):
        old, new = old_rest.lstrip("/"), new_rest.lstrip("/")
    return (old or new).removeprefix("./"), (new or old).removeprefix("./")


class _DiffScanner:
    """Finds the files in a diff's text.

    It never skips a line that may be part of a change, but raises `DiffError`. At a limit it raises `TooLarge`.
    """

    def __init__(self, source: str) -> None:
        self._lines = source.removesuffix("\n").split("\n")
        self._at = 0
        self._changed_lines = 0
        self._files = 0
        self._indexed = ""

    def commits(self) -> list[list[FileChange]]:
        """The files of each commit, oldest commit first. A plain diff is one commit."""
        commits: list[list[FileChange]] = [[]]
        newest_first = False
        while self._at < len(self._lines):
            line = self._peek()
            if _MAIL.match(line) or _LOG.match(line):
                commits.append([])
                newest_first = bool(_LOG.match(line))
                self._skip_message()
            elif file := self._file(line):
                commits[-1].append(file)
                self._files += 1
                check_size(files=self._files)
        return commits[::-1] if newest_first else commits

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._lines[at].rstrip("\r") if at < len(self._lines) else ""

    def _take(self) -> str:
        self._at += 1
        return self._peek(-1)

    def _error(self, cause: str) -> DiffError:
        return DiffError(f"line {min(self._at + 1, len(self._lines))}: {cause}")

    def _skip_message(self) -> None:
        """Skips a commit's message, which may itself quote a diff."""
        self._at += 1
        while self._at < len(self._lines):
            line = self._peek()
            if line == "---" or line.startswith(("diff -", "Index: ")) or _MAIL.match(line) or _LOG.match(line):
                return
            self._at += 1

    def _at_names(self) -> bool:
        return self._peek().startswith("--- ") and self._peek(1).startswith("+++ ")

    def _file(self, line: str) -> FileChange | None:
        if line.startswith("diff --git "):
            return self._with_hunks(self._git_header())
        if self._at_names():
            return self._with_hunks(_FileHeader())
        if line.startswith(("diff --cc ", "diff --combined ")):
            raise self._error("this is a merge's combined diff; make one against a single parent")
        if line.startswith("@@ -"):
            raise self._error("a hunk belongs to no file: its header is missing, or the hunk before it is miscounted")
        return self._file_from_remark(self._take())

    def _file_from_remark(self, line: str) -> FileChange | None:
        """A file that the diff only mentions, as in `Binary files a and b differ`."""
        if line.startswith("Index: "):
            self._indexed = line.removeprefix("Index: ")
        elif line.startswith("Cannot display: ") and self._indexed:
            return FileChange(self._indexed, kind="binary")
        elif found := _BINARY.match(line):
            return _FileHeader(old=found[1] or found[2], new=found[2], binary=True).file(())
        elif found := _SUBMODULE.match(line):
            return FileChange(found[1], kind="submodule", blob=found[2])
        elif found := _ONLY_IN.match(line):
            cause = text("The diff names this file but leaves its content out. Make it with diff -N.")
            return FileChange(f"{found[1].rstrip('/')}/{found[2]}", unreadable=cause)
        return None

    def _git_header(self) -> _FileHeader:
        header = _FileHeader(git=self._take().removeprefix("diff --git "))
        while found := _GIT_FIELD.match(self._peek()):
            header.fields[found[1]] = found[2] if found[1].endswith(("from", "to")) else found[2].strip()
            self._at += 1
        if self._peek().startswith(("GIT binary patch", "Binary file")):
            header.binary = True
            self._at += 1
        return header

    def _with_hunks(self, header: _FileHeader) -> FileChange:
        if not self._at_names():
            if not header.fields and not header.binary:
                raise self._error("a file's header is followed by no change: the diff is cut short or garbled")
            return self._checked_for_content(header)
        header.old, header.new = self._take()[4:], self._take()[4:]
        body: list[str] = []
        while found := _HUNK.match(self._peek()):
            body += self._hunk(int(found[1] or 1), int(found[2] or 1))
        if not body and not header.fields.keys() & {"new file mode", "deleted file mode"}:
            raise self._error("expected a hunk, such as @@ -1,3 +1,4 @@")
        file = header.file(parse_hunks("\n".join([*body, ""])))
        return file if file.path else replace(file, path="(unnamed)")

    def _checked_for_content(self, header: _FileHeader) -> FileChange:
        """Reads a file without hunks. Unless it is empty, moved, binary or changes mode, its hunks were cut off."""
        file = header.file(())
        ids = header.fields.get("index", "").partition(" ")[0].split("..")
        if not header.binary and not all(re.match(r"0*$|e69de29|473a0f4", blob) for blob in ids):
            return replace(file, unreadable=text("The diff names this file but leaves its content out."))
        return file

    def _hunk(self, old: int, new: int) -> list[str]:
        """Takes one hunk's lines by count, since a removed line that starts with `-- ` looks like a file header."""
        start = self._at
        self._at += 1
        while old or new:
            sign = (self._peek()[:1] or " ") if self._at < len(self._lines) else "end"
            old, new = old - (sign in " -"), new - (sign in " +")
            if sign not in " +-\\" or old < 0 or new < 0:
                raise self._error(f"the hunk that starts on line {start + 1} does not have the lines that it counts")
            self._changed_lines += sign in "+-"
            self._at += 1
        check_size(lines=self._changed_lines)
        lines = self._lines[start : self._at]
        while self._at < len(self._lines) and self._peek()[:1] in ("", "\\"):
            self._at += 1
        if re.match(r"\+|-(?!--? ?$)| +\S", self._peek()) and not self._at_names():
            raise self._error(f"the hunk that starts on line {start + 1} has more lines than it counts")
        return lines
