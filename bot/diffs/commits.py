"""The change from the merge base to the head, read from git's objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.plan.hunk_positions import with_hunk_positions
from agents.types.change import Change, FileChange, Hunk, Kind, Mark, Status
from agents.types.message import Message, text
from agents.types.workspace import Revision
from bot.diffs import generated, notebook
from bot.diffs.compare import compare
from bot.diffs.content import Content, examine, named_as_source, submodule, to_text
from bot.diffs.limits import TooLarge, check_size, file_too_large
from bot.diffs.objects import SUBMODULE, TreeEntry, path_text, read_blobs
from bot.diffs.repository import GitWorkspace
from bot.diffs.source import ChangeSource

Version = tuple[Revision, str]
"""A file at one revision."""

_STATUS: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}


def read_source(workspace: GitWorkspace) -> ChangeSource:
    files, entries = _list_files(workspace)
    try:
        check_size(files=len(files))
        change = Change(tuple(_read_files(workspace, files, entries)))
    except TooLarge as error:
        change = error.refusal(files)
    change = replace(change, head=workspace.revisions["head"])
    return ChangeSource(change, workspace, workspace.config_file(), workspace.revisions["base"])


def _list_files(workspace: GitWorkspace) -> tuple[list[FileChange], dict[Version, TreeEntry]]:
    """Copies are not looked for: a copy is new code where it lands, and is read in full."""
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
    default = workspace.tree("default")
    attributes = generated.attribute_files(default)
    names = list(dict.fromkeys(name for file in files for name in file.names))
    consulted: dict[Version, TreeEntry] = {
        ("default", path): default[path] for path in names + attributes if path in default
    }
    contents = _read_contents(workspace, entries | consulted)
    workspace.changed = contents

    def by_attribute(name: str) -> dict[str, bool]:
        if not any(name.encode() in contents["default", path].data for path in attributes):
            return {}
        return generated.by_attribute(workspace.git, workspace.revisions["default"], names, name)

    said_generated, said_vendored = by_attribute("linguist-generated"), by_attribute("linguist-vendored")

    def mark(path: str) -> Mark | None:
        """A file that loses its header is written by hand from then on."""
        versions = [found for at in ("default", "head") if (found := contents.get((at, path)))]
        has_header = path in default and all(v.kind == "text" and generated.has_header(v.data) for v in versions)
        return "generated" if said_generated.get(path, has_header) else "vendored" if said_vendored.get(path) else None

    config = workspace.config_target()
    sides = [(contents.get(("base", file.base_path)), contents.get(("head", file.path))) for file in files]
    diffs = compare([_comparable(old, new) for old, new in sides])
    for file, (old, new), hunks in zip(files, sides, diffs, strict=True):
        yield replace(
            _described(file, old, new, hunks),
            mark=mark(file.path),
            old_mark=mark(file.old_path) if file.old_path else None,
            linked_config=config in file.names,
        )


def _read_contents(workspace: GitWorkspace, entries: dict[Version, TreeEntry]) -> dict[Version, Content]:
    contents: dict[Version, Content] = {}
    by_blob: dict[str, list[Version]] = {}
    for version, entry in entries.items():
        if entry.mode == SUBMODULE:
            contents[version] = submodule(entry.id)
        else:
            by_blob.setdefault(entry.id, []).append(version)
    size = 0
    for blob_id, blob in read_blobs(workspace.git, by_blob):
        for at, path in by_blob[blob_id]:
            content = examine(path, entries[at, path].mode, blob)
            contents[at, path] = content
            # The default branch mostly has the base's version, and then it takes no memory of its own.
            size += len(content.data) + len(content.outputs) if at != "default" or len(by_blob[blob_id]) == 1 else 0
        check_size(size=size)
    return contents


def _comparable(old: Content | None, new: Content | None) -> tuple[bytes, bytes]:
    if not all(side.whole for side in (old, new) if side):
        return b"", b""
    return old.data if old else b"", new.data if new else b""


def _described(file: FileChange, old: Content | None, new: Content | None, hunks: tuple[Hunk, ...]) -> FileChange:
    """Code that gives way to a link or a picture is still a change of text: its removal must be read."""
    sides = [side for side in (old, new) if side]
    kinds = {side.kind for side in sides}
    kind: Kind = "text" if "text" in kinds and sides[-1].kind in ("symlink", "media") else sides[-1].kind
    return replace(
        with_hunk_positions(replace(file, hunks=hunks), to_text(old.data) if old else ""),
        kind=kind,
        executable_binary=bool(new and new.program),
        converted_for_display=any(side.converted_for_display for side in sides)
        or ("text" in kinds and bool(kinds & {"media", "binary"})),
        outputs=notebook.output_hunks(old.outputs if old else "", new.outputs, new.data.count(b"\n")) if new else (),
        unreadable=_why_unreadable(file, sides),
    )


def _why_unreadable(file: FileChange, sides: Sequence[Content]) -> Message | None:
    if not all(side.whole for side in sides):
        return file_too_large()
    if sides[-1].kind == "lfs" and file.status != "deleted" and named_as_source(file.path):
        return text("The file is named as source code, but its content is in Git LFS.")
    return None
