"""Builds the change between the merge base and the head from git's objects."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.files.skips import is_excused
from agents.plan.hunk_positions import with_hunk_positions
from agents.secrets import find
from agents.types.change import Change, ContentKind, FileChange, FileOrigin, Hunk, Status
from agents.types.message import Message
from agents.types.workspace import Revision
from agents.workflow.stopping import stop_if_unwanted
from bot.diffs.content import SUBMODULE, Content, examine, named_as_source, output_hunks, path_text, submodule, to_text
from bot.diffs.git import generated
from bot.diffs.git.command import Git
from bot.diffs.git.workspace import GitWorkspace, TreeEntry, read_blobs
from bot.diffs.hunks import parse_hunks, whole_file
from bot.diffs.source import (
    MAX_BYTES,
    SOURCE_IN_LFS,
    ChangeSource,
    ConfigParser,
    TooLarge,
    check_size,
    file_too_large,
    parse_alone,
)
from config import RepoConfig

Version = tuple[Revision, str]
"""A file at one revision."""

_STATUS: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}
OldAndNew = tuple[bytes, bytes]

_HEADER = re.compile(rb"^diff --git a/old/(\d+) .*\nindex .*\n--- .*\n\+\+\+ .*\n", re.MULTILINE)


def read_source(workspace: GitWorkspace, parse: ConfigParser = parse_alone) -> ChangeSource:
    files, entries = _list_files(workspace)
    config_file = workspace.config_file()
    try:
        check_size(files=len(files))
        change = Change(tuple(_read_files(workspace, files, entries)))
    except TooLarge:
        change = _read_large_change(workspace, files, entries, parse(config_file))
    change = replace(change, head=workspace.revisions["head"])
    return ChangeSource(change, workspace, config_file, workspace.revisions["base"])


def _read_large_change(
    workspace: GitWorkspace, files: Sequence[FileChange], entries: dict[Version, TreeEntry], config: RepoConfig
) -> Change:
    """Reads a change that is over a limit as a whole, if it is within the limits without its excused files.

    Those are read apart, since they only have to be scanned for secrets.
    """
    mark = _marker(workspace, files, _read_starts(workspace, _marking_entries(workspace, files, entries)))
    config_target = workspace.config_target()
    marked = [_with_marks(file, mark, config_target) for file in files]
    excused = [file for file in marked if is_excused(file, config)]
    counted = [file for file in marked if not is_excused(file, config)]
    try:
        check_size(files=len(counted))
        read = list(_read_files(workspace, counted, entries))
    except TooLarge as error:
        return error.refusal(files)
    try:
        read += list(_read_files(workspace, excused, entries))
    except TooLarge as error:
        read += _scan_excused(workspace, excused, entries, error.cause)
    return Change(tuple(sorted(read, key=lambda file: file.path)))


def _scan_excused(
    workspace: GitWorkspace, files: Sequence[FileChange], entries: dict[Version, TreeEntry], cause: Message
) -> list[FileChange]:
    """Scans files that are too large to read together, one at a time. Each is listed as unreadable for this cause.

    Only those that have a secret are read, if they fit, so that the analyzer can judge and place it.
    """
    by_path = {file.path: replace(file, unreadable=cause) for file in files}
    suspects, size = set(), 0
    for (_, path), content, _ in _examine(workspace, _head_entries(entries, by_path)):
        stop_if_unwanted()
        size += len(content.data) + len(content.outputs)
        is_clean = content.kind != "text"
        if content.text is not None and size <= MAX_BYTES:
            is_clean = all(each.kind == "fragment" for each in find(f"{content.text}\n{content.outputs}", path))
            suspects |= set() if is_clean else {path}
        by_path[path] = replace(by_path[path], executable_binary=content.program, free_of_secrets=is_clean)
    with suppress(TooLarge):
        by_path |= {
            file.path: file for file in _read_files(workspace, [f for f in files if f.path in suspects], entries)
        }
    return list(by_path.values())


def _list_files(workspace: GitWorkspace) -> tuple[list[FileChange], dict[Version, TreeEntry]]:
    """Lists the changed files and their tree entries. A copy counts as a new file, so that it is read in full."""
    base, head = workspace.revisions["base"], workspace.revisions["head"]
    output = workspace.git.run("diff-tree", "-r", "-z", "--raw", "-M", "--ignore-submodules=none", base, head)
    fields = iter(output.split(b"\0")[:-1])
    files: list[FileChange] = []
    entries: dict[Version, TreeEntry] = {}
    for record in fields:
        old_mode, new_mode, old_id, new_id, letter = record.decode().removeprefix(":").split()
        status = _STATUS.get(letter[0], "modified")
        old_path = path_text(next(fields))
        path = path_text(next(fields)) if status == "renamed" else old_path
        file = FileChange(path, status, old_path=old_path if status == "renamed" else None)
        if status != "added":
            entries["base", old_path] = TreeEntry(old_mode, old_id)
            file = replace(file, old_mode=old_mode)
        if status != "deleted":
            entries["head", path] = TreeEntry(new_mode, new_id)
            file = replace(file, new_mode=new_mode, blob=new_id)
        files.append(file)
    return files, entries


def _read_files(
    workspace: GitWorkspace, files: Sequence[FileChange], entries: dict[Version, TreeEntry]
) -> Iterator[FileChange]:
    versions: list[tuple[Version, Version]] = [(("base", file.base_path), ("head", file.path)) for file in files]
    compared = {version: entries[version] for pair in versions for version in pair if version in entries}
    contents = _read_contents(workspace, compared | _marking_entries(workspace, files, entries))
    sides = [(contents.get(old), contents.get(new)) for old, new in versions]
    diffs = compare([_comparable(old, new) for old, new in sides])
    workspace.changed |= contents
    mark, config = _marker(workspace, files, contents), workspace.config_target()
    for file, (old, new), hunks in zip(files, sides, diffs, strict=True):
        yield _with_marks(_with_content(file, old, new, hunks), mark, config)


def _marking_entries(
    workspace: GitWorkspace, files: Sequence[FileChange], entries: dict[Version, TreeEntry]
) -> dict[Version, TreeEntry]:
    """Returns what `_marker` reads: the attribute files, and two versions of each file that the default branch has."""
    default = workspace.tree("default")
    names = [name for file in files for name in file.names if name in default]
    consulted = names + generated.attribute_files(default)
    return _head_entries(entries, names) | {("default", path): default[path] for path in consulted}


def _head_entries(entries: dict[Version, TreeEntry], paths: Iterable[str]) -> dict[Version, TreeEntry]:
    return {("head", path): entries["head", path] for path in paths if ("head", path) in entries}


def _marker(
    workspace: GitWorkspace, files: Sequence[FileChange], contents: Mapping[Version, Content]
) -> Callable[[str], FileOrigin | None]:
    default = workspace.tree("default")
    attributes = generated.attribute_files(default)
    names = list(dict.fromkeys(name for file in files for name in file.names))

    def by_attribute(name: str) -> dict[str, bool]:
        if not any(name.encode() in contents["default", path].data for path in attributes):
            return {}
        return generated.by_attribute(workspace.git, workspace.revisions["default"], names, name)

    is_generated, is_vendored = by_attribute("linguist-generated"), by_attribute("linguist-vendored")

    def mark(path: str) -> FileOrigin | None:
        """Whether the file is generated or vendored. One that loses its header no longer counts as generated."""
        versions = [found for at in ("default", "head") if (found := contents.get((at, path)))]
        has_header = path in default and all(v.kind == "text" and generated.has_header(v.data) for v in versions)
        return "generated" if is_generated.get(path, has_header) else "vendored" if is_vendored.get(path) else None

    return mark


def _with_marks(file: FileChange, mark: Callable[[str], FileOrigin | None], config_target: str | None) -> FileChange:
    old_mark = mark(file.old_path) if file.old_path else None
    return replace(file, mark=mark(file.path), old_mark=old_mark, linked_config=config_target in file.names)


def _read_starts(workspace: GitWorkspace, entries: dict[Version, TreeEntry]) -> dict[Version, Content]:
    """Examines files of any total size, keeping only as much of each as a header takes. Attribute files stay whole."""
    whole = set(generated.attribute_files(workspace.tree("default")))
    starts = {}
    for (at, path), content, _ in _examine(workspace, entries):
        kept = None if path in whole else generated.HEADER_BYTES
        starts[at, path] = replace(content, data=content.data[:kept], outputs="")
    return starts


def _read_contents(workspace: GitWorkspace, entries: dict[Version, TreeEntry]) -> dict[Version, Content]:
    contents: dict[Version, Content] = {}
    size = 0
    for (at, path), content, is_shared in _examine(workspace, entries):
        contents[at, path] = content
        # The default branch's version is usually the same blob as the base's, and is then not counted twice.
        size += 0 if at == "default" and is_shared else len(content.data) + len(content.outputs)
        check_size(size=size)
    return contents


def _examine(workspace: GitWorkspace, entries: dict[Version, TreeEntry]) -> Iterator[tuple[Version, Content, bool]]:
    """Yields each version's content, and whether another of these versions is the same blob."""
    by_blob: dict[str, list[Version]] = {}
    for version, entry in entries.items():
        if entry.mode == SUBMODULE:
            yield version, submodule(entry.id), False
        else:
            by_blob.setdefault(entry.id, []).append(version)
    for blob_id, blob in read_blobs(workspace.git, by_blob):
        for at, path in by_blob[blob_id]:
            yield (at, path), examine(path, entries[at, path].mode, blob), len(by_blob[blob_id]) > 1


def _comparable(old: Content | None, new: Content | None) -> OldAndNew:
    if not all(side.whole for side in (old, new) if side):
        return b"", b""
    return old.data if old else b"", new.data if new else b""


def _with_content(file: FileChange, old: Content | None, new: Content | None, hunks: tuple[Hunk, ...]) -> FileChange:
    """Adds the hunks and the kind. Code that is replaced by a link or a picture stays text, so its removal is read."""
    sides = [side for side in (old, new) if side]
    kinds = {side.kind for side in sides}
    kind: ContentKind = "text" if "text" in kinds and sides[-1].kind in ("symlink", "media") else sides[-1].kind
    return replace(
        with_hunk_positions(replace(file, hunks=hunks), to_text(old.data) if old else ""),
        kind=kind,
        executable_binary=bool(new and new.program),
        converted_for_display=any(side.converted_for_display for side in sides)
        or ("text" in kinds and bool(kinds & {"media", "binary"})),
        outputs=output_hunks(old.outputs if old else "", new.outputs, new.data.count(b"\n")) if new else (),
        unreadable=_why_unreadable(file, sides),
    )


def _why_unreadable(file: FileChange, sides: Sequence[Content]) -> Message | None:
    if not all(side.whole for side in sides):
        return file_too_large()
    if sides[-1].kind == "lfs" and file.status != "deleted" and named_as_source(file.path):
        return SOURCE_IN_LFS
    return None


def compare(pairs: Sequence[OldAndNew]) -> list[tuple[Hunk, ...]]:
    """Returns the hunks from each old content to its new one. Raises `TooLarge` before any line is parsed.

    Git compares temporary files that are named by number. So no path, attribute or configuration of the repository can
    affect the result, and a notebook's cells are compared like any other text.
    """
    lines = sum(_count_lines(old or new) for old, new in pairs if not (old and new))
    check_size(lines=lines + sum(abs(_count_lines(old) - _count_lines(new)) for old, new in pairs if old and new))
    bodies = _diff({index: (old, new) for index, (old, new) in enumerate(pairs) if old and new and old != new})
    check_size(lines=lines + sum(body.count(b"\n+") + body.count(b"\n-") for body in bodies.values()))
    return [_hunks(old, new, bodies.get(index)) for index, (old, new) in enumerate(pairs)]


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in b"\n")


def _hunks(old: bytes, new: bytes, body: bytes | None) -> tuple[Hunk, ...]:
    if old == new:
        return ()
    if old and new:
        assert body, "git found no difference between contents that differ"
        return parse_hunks(to_text(body))
    return whole_file(to_text(old or new), "left" if old else "right")


def _diff(pairs: dict[int, OldAndNew]) -> dict[int, bytes]:
    if not pairs:
        return {}
    with TemporaryDirectory(prefix="diffjury-") as scratch:
        folder = Path(scratch)
        for side, name in enumerate(("old", "new")):
            (folder / name).mkdir()
            for index, pair in pairs.items():
                (folder / name / str(index)).write_bytes(pair[side])
        output = Git.isolated(folder).run("diff", "--no-index", "--no-renames", "--text", "old", "new", ok=(1,))
    _, *parts = _HEADER.split(output)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
