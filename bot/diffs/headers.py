"""The lines above a file's hunks, as git, hg, svn, bzr and `diff -u` write them."""

import codecs
import re
from dataclasses import dataclass, field

from agents.types.change import FileChange, Hunk, Status
from bot.diffs.objects import path_text

GIT_FIELD = re.compile(
    r"((?:old|new|new file|deleted file) mode|index|(?:dis)?similarity index|(?:rename|copy) (?:from|to)) (.+)"
)
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NO_FILE = re.compile(r"/dev/null(\s|$)|.*\t(1970-01-01 |1969-12-31 |\(revision 0\)|\(nonexistent\))")


@dataclass
class Header:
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
            old, new = map(_unquoted, _halves(self.git.rstrip(" ") if trim else self.git))
        return _without_prefixes(old, new)


def _name(label: str) -> str:
    """A date follows a tab or, in a diff that was pasted somewhere, spaces."""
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


def _halves(names: str) -> tuple[str, str]:
    """But for a rename, both are one path, so the space between them is the middle one."""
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
