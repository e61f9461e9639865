"""Decides what happens to each changed file. No file passes unread except by a rule in `classify`."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from agents.files.kinds import vendored_folder
from agents.types.change import FileChange, Hunk, Line
from agents.types.message import Message, text
from agents.types.workspace import Workspace
from config import RepoConfig

MAX_LINE_LENGTH = 100_000
MAX_VENDORED_LINES = 2_000
MAX_VENDORED_CHARACTERS = 200_000

_SYMLINK, _SUBMODULE = "120000", "160000"
LOCK_FILES = frozenset(
    """
    Cargo.lock Gemfile.lock Package.resolved Pipfile.lock Podfile.lock bun.lock cabal.project.freeze composer.lock
    conan.lock deno.lock flake.lock go.sum go.work.sum mix.lock npm-shrinkwrap.json package-lock.json
    packages.lock.json pdm.lock pixi.lock pnpm-lock.yaml poetry.lock pubspec.lock uv.lock yarn.lock .terraform.lock.hcl
    bun.lockb gems.locked
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Treatment:
    kind: Literal["read", "checked", "excused", "waiting", "failed"]
    """Read by the agents, checked by code, excused by the repository, waiting for a person, or unreadable.

    The last two prevent a passing check.
    """
    reason: Message | None = None
    """Set unless the file is read."""


READ = Treatment("read")


def classify(files: Sequence[FileChange], workspace: Workspace, config: RepoConfig) -> dict[str, Treatment]:
    """Returns the treatment of each changed file, by path. Apply `as_new_if_unskipped` to the files first."""
    treatments = {file.path: _treatment(file, workspace, config) for file in files}
    vendored = [file for file in files if treatments[file.path] == READ and vendored_folder(file.path)]
    if reason := _too_much_vendored(vendored):
        treatments |= {file.path: Treatment("waiting", reason) for file in vendored}
    overlong = text(
        "A changed line is longer than the limit of {limit:,} characters. Ignore the file in the config.",
        limit=MAX_LINE_LENGTH,
    )
    for file in files:
        if treatments[file.path] == READ and max(_changed_line_lengths(file), default=0) > MAX_LINE_LENGTH:
            treatments[file.path] = Treatment("failed", overlong)
    return treatments


def _treatment(file: FileChange, workspace: Workspace, config: RepoConfig) -> Treatment:
    """Decides one file. A renamed file is skipped only if both its names are, so that a move cannot hide an edit."""
    if file.executable_binary:
        return Treatment("waiting", text("It is an executable binary, which nothing here can read."))
    excuses = [_excuse(file, name, config) for name in file.names]
    if all(excuses) and (excuse := excuses[0]):
        if not file.unreadable or file.free_of_secrets or file.status == "deleted":
            return Treatment("excused", excuse)
        if workspace.whole:  # Otherwise the file could be read from git, and must still be scanned for secrets.
            return Treatment(
                "waiting", text("It is excused, but too large to scan for secrets, so a person must look.")
            )
    if file.unreadable:
        return Treatment("failed", file.unreadable)
    if file.kind not in ("text", "symlink"):
        return _without_text(file, workspace)
    if is_plain_file(file) and is_lock_file(file.path) and (excuses[-1] or is_lock_file(file.names[-1])):
        return Treatment("checked", text("lock file"))
    return READ


def is_plain_file(file: FileChange) -> bool:
    """Whether it is text, and does not become a symbolic link."""
    return file.kind == "text" and file.new_mode != _SYMLINK


def is_excused(file: FileChange, config: RepoConfig) -> bool:
    """Whether the default branch excuses the file under each of its names."""
    return all(_excuse(file, name, config) for name in file.names)


def _excuse(file: FileChange, name: str, config: RepoConfig) -> Message | None:
    """Returns the reason, from the default branch, to skip the file under this name. None if there is none."""
    is_folder = (file.new_mode if name == file.path and file.new_mode else file.old_mode) == _SUBMODULE
    if config.ignore.matches(name) or (is_folder and config.ignore.matches(f"{name}/")):
        return text("ignored by the config")
    if "ignore" in config.locked:  # Attributes and headers are the repository's own ways to ignore a file.
        return None
    match file.mark if name == file.path else file.old_mark:
        case "generated":
            return text("generated, says the default branch")
        case "vendored":
            return text("vendored, says the default branch")
    return None


def _without_text(file: FileChange, workspace: Workspace) -> Treatment:
    if file.kind == "submodule":
        return Treatment("waiting", text("It is a submodule, whose code is in another repository."))
    if file.status == "deleted":
        return Treatment("checked", text("deleted, with no text to read"))
    if file.kind == "media":
        return Treatment("checked", text("a picture, font or recording"))
    if file.kind == "lfs":
        return Treatment("waiting", text("Its content is in Git LFS, so a person must look or the config ignore it."))
    if not workspace.whole:
        return Treatment("waiting", text("It is binary, and a diff does not show what it holds. Review the commits."))
    return Treatment("waiting", text("It is binary, and not a picture, font or recording, so a person must look."))


def _changed_line_lengths(file: FileChange) -> list[int]:
    return [len(line.text) for line in file.lines() if line.sign != " "]


def _too_much_vendored(files: Sequence[FileChange]) -> Message | None:
    lengths = [length for file in files for length in _changed_line_lengths(file)]
    if len(lengths) <= MAX_VENDORED_LINES and sum(lengths) <= MAX_VENDORED_CHARACTERS:
        return None
    folders = sorted({f"/{vendored_folder(file.path)}" for file in files})
    patterns = [re.sub(r"[*?\[\]]", r"\\\g<0>", folder) for folder in folders]
    return text(
        "Vendored code is read up to {lines:,} changed lines or {characters:,} characters, and this is more. "
        "To excuse it, add this to the config on the default branch: `{line}`",
        lines=MAX_VENDORED_LINES,
        characters=MAX_VENDORED_CHARACTERS,
        line=f"ignore: {json.dumps(patterns, ensure_ascii=False)}",
    )


def is_lock_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in LOCK_FILES or bool(re.fullmatch(r"pylock(\.[^.]+)?\.toml|.+\.lockfile", name))


def serves_as_context(path: str, config: RepoConfig) -> bool:
    """Whether a model may be shown this file to understand a change to another."""
    return not (config.ignore.matches(path) or is_lock_file(path))


def as_new_if_unskipped(file: FileChange, workspace: Workspace, config: RepoConfig) -> FileChange:
    """Treats a file that moves out of a skipped path as new, because all of it needs reading and not only its edits."""
    if file.kind != "text" or not file.old_path or _excuse(file, file.path, config):
        return file
    if not (_excuse(file, file.old_path, config) or (is_lock_file(file.old_path) and not is_lock_file(file.path))):
        return file
    source = workspace.read(file.path)
    if source is None:
        return replace(file, unreadable=text("It comes from a skipped path, and its whole text could not be read."))
    lines = (Line("+", None, number, line) for number, line in enumerate(source.removesuffix("\n").split("\n"), 1))
    return replace(file, hunks=(Hunk(tuple(lines)),), converted_for_display=True)
