"""Finds the files in the text of a diff, among whatever else a mail or a log holds."""

import re
from dataclasses import replace

from agents.types.change import FileChange
from agents.types.message import text
from bot.diffs.headers import GIT_FIELD, Header
from bot.diffs.hunks import parse_hunks
from bot.diffs.limits import check_size
from bot.diffs.source import DiffError

_RANGE = r"(?:(?=0,0 )0|[1-9][0-9]{0,8})(?:,([0-9]{1,9}))?"
_HUNK = re.compile(f"@@ -{_RANGE} \\+{_RANGE} @@")
_MAIL = re.compile(r"From [0-9a-f]{40,64} ")
_LOG = re.compile(r"commit [0-9a-f]{7,64}\b")
_BINARY = re.compile(r"Binary files? (?:(.{1,4096}?) and )?(.{1,4096}) (?:differ|has changed)$")
_SUBMODULE = re.compile(r"Submodule (.+) [0-9a-f]{7,64}\.\.\.?([0-9a-f]{7,64})")
_ONLY_IN = re.compile(r"Only in (.+?): (.+)")


class Scanner:
    """Raises `DiffError` rather than pass over a line that may be part of a change, and `TooLarge` at a limit."""

    def __init__(self, source: str) -> None:
        self._lines = source.removesuffix("\n").split("\n")
        self._at = 0
        self._changed_lines = 0
        self._files = 0
        self._indexed = ""

    def commits(self) -> list[list[FileChange]]:
        """Oldest first. A plain diff is one commit."""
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
        """A commit's message may quote a diff."""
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
            return self._with_hunks(Header())
        if line.startswith(("diff --cc ", "diff --combined ")):
            raise self._error("this is a merge's combined diff; make one against a single parent")
        if line.startswith("@@ -"):
            raise self._error("a hunk belongs to no file: its header is missing, or the hunk before it is miscounted")
        return self._mentioned(self._take())

    def _mentioned(self, line: str) -> FileChange | None:
        """A file of which the diff has only a remark."""
        if line.startswith("Index: "):
            self._indexed = line.removeprefix("Index: ")
        elif line.startswith("Cannot display: ") and self._indexed:
            return FileChange(self._indexed, kind="binary")
        elif found := _BINARY.match(line):
            return Header(old=found[1] or found[2], new=found[2], binary=True).file(())
        elif found := _SUBMODULE.match(line):
            return FileChange(found[1], kind="submodule", blob=found[2])
        elif found := _ONLY_IN.match(line):
            cause = text("The diff names this file but leaves its content out. Make it with diff -N.")
            return FileChange(f"{found[1].rstrip('/')}/{found[2]}", unreadable=cause)
        return None

    def _git_header(self) -> Header:
        header = Header(git=self._take().removeprefix("diff --git "))
        while found := GIT_FIELD.match(self._peek()):
            header.fields[found[1]] = found[2] if found[1].endswith(("from", "to")) else found[2].strip()
            self._at += 1
        if self._peek().startswith(("GIT binary patch", "Binary file")):
            header.binary = True
            self._at += 1
        return header

    def _with_hunks(self, header: Header) -> FileChange:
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

    def _checked_for_content(self, header: Header) -> FileChange:
        """Without hunks, a file must be empty, moved, binary or of another mode. Otherwise they were cut off."""
        file = header.file(())
        ids = header.fields.get("index", "").partition(" ")[0].split("..")
        if not header.binary and not all(re.match(r"0*$|e69de29|473a0f4", blob) for blob in ids):
            return replace(file, unreadable=text("The diff names this file but leaves its content out."))
        return file

    def _hunk(self, old: int, new: int) -> list[str]:
        """Only the counts tell a removed line that starts with `-- ` from the next file's header."""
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
