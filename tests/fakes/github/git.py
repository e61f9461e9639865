"""A real bare repository, and the diffs that GitHub would show of it."""

import os
import re
import subprocess
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
CLOCK = count(1_700_000_000)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    previous: str | None
    status: str
    blob: str
    patch: str

    def lines(self, sign):
        return self.patch.count(f"\n{sign}")

    def hunk_at(self, side, line):
        """Which hunk shows this line, if any does."""
        for index, hunk in enumerate(HUNK.findall(self.patch)):
            start, length = hunk[:2] if side == "LEFT" else hunk[2:]
            if int(start) <= line < int(start) + int(length or 1):
                return index
        return None


class Git:
    def __init__(self, folder):
        self.folder = folder
        for part in ("objects", "refs"):
            (folder / part).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "config").write_text(
            "[core]\nbare = true\nfsync = none\n[uploadpack]\nallowAnySHA1InWant = true\nallowFilter = true\n"
            "[fastimport]\nunpackLimit = 0\n"  # saves a process for each commit
        )
        self.tips = {}
        self.changes = cache(self._changes)
        self._read_commit = cache(self._read)

    def run(self, *arguments, stdin=b"", env=None):
        command = ["git", "--git-dir", self.folder, *arguments]
        return subprocess.run(command, input=stdin, env=ENV | (env or {}), capture_output=True, check=True).stdout

    def commit(self, refs, parents, files, message="Change", author="Test"):
        """`files` maps a path to text, bytes, `(mode, content)`, or None to delete it."""
        stream = [f"commit {refs[0]}\nmark :1\ncommitter {author} <test@example.com> {next(CLOCK)} +0000\n"]
        stream += [f"data {len(message.encode())}\n{message}\n"]
        stream += [f"{'merge' if index else 'from'} {parent}\n" for index, parent in enumerate(parents)]
        edits = b"".join(_edit(path, content) for path, content in files.items())
        others = "".join(f"\nreset {ref}\nfrom :1\n" for ref in refs[1:])
        script = "".join(stream).encode() + edits + f"{others}\nget-mark :1\n".encode()
        sha = self.run("fast-import", "--force", "--quiet", stdin=script).decode().strip()
        self.tips |= dict.fromkeys(refs, sha)
        return sha

    def point(self, ref, sha):
        self.run("update-ref", ref, sha)
        self.tips[ref] = sha

    def tip(self, branch):
        return self.tips[f"refs/heads/{branch}"]

    def read(self, revision, path):
        commit = self.tips.get("refs/heads/main" if revision == "HEAD" else f"refs/heads/{revision}")
        return self._read_commit(commit, path) if commit else self._read(revision, path)

    def _read(self, revision, path):
        try:
            return self.run("cat-file", "blob", f"{revision}:{path}")
        except subprocess.CalledProcessError:
            return None

    def diff(self, base, head):
        return self.run("diff", "-M", f"{base}...{head}")

    def _changes(self, base, head):
        listing, _, patches = self.run("diff", "-M", "--raw", "--no-abbrev", "-p", "-z", f"{base}...{head}").partition(
            b"\0\0"
        )
        fields = iter(listing.decode(errors="replace").split("\0") if listing else ())
        sections = iter(re.split(r"^diff --git ", patches.decode(errors="replace"), flags=re.MULTILINE)[1:])
        files = []
        for entry in fields:
            *_, blob, status = entry.split()
            previous = next(fields) if status[0] == "R" else None
            section = next(sections) + (next(sections) if status == "T" else "")
            hunk = HUNK.search(section)
            patch = section[hunk.start() :].removesuffix("\n") if hunk else ""
            files.append(ChangedFile(next(fields), previous, STATUSES[status[0]], blob, patch))
        return files


@cache
def capabilities():
    """How a fetch starts in version 2 of git's protocol. It names no refs, so it is the same for each repository."""
    with TemporaryDirectory() as folder:
        git = Git(Path(folder))
        return git.run("upload-pack", "--stateless-rpc", "--advertise-refs", folder, env={"GIT_PROTOCOL": "version=2"})


def _edit(path, content):
    name = b'"' + re.sub(rb"[^\w/.]", lambda byte: b"\\%03o" % ord(byte[0]), os.fsencode(path)) + b'"'
    if content is None:
        return b"D %s\n" % name
    mode, content = content if isinstance(content, tuple) else ("100644", content)
    data = content.encode() if isinstance(content, str) else content
    if mode == "160000":
        return b"M 160000 %s %s\n" % (data, name)
    return b"M %s inline %s\ndata %d\n%s\n" % (mode.encode(), name, len(data), data)
