"""Points out files that look like rules and are not read: a config file in a subfolder, and another bot's."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from agents.secrets import mask
from agents.types.change import Change
from agents.types.message import Message, text
from agents.types.workspace import Revision, Workspace, WorkspaceError
from config.fields import Patterns
from config.loader import CONFIG_PATHS, OTHER_BOTS_PATHS, ConfigFile, parse_config

MAX_NOTES, MAX_SHOWN_CHARACTERS = 3, 1_000


def other_bots_notes(workspace: Workspace) -> tuple[Message, ...]:
    """Names another bot's config file, for a repository whose default branch has none of ours."""
    files = _paths(workspace, "default")
    found = [path for path in OTHER_BOTS_PATHS if path in files]
    if not found or any(path in _paths(workspace, "head") for path in CONFIG_PATHS):
        return ()
    return tuple(
        text("`{file}` is not read. To carry its rules over, run `diffjury config init --from {file}`.", file=path)
        for path in found
    )


def subfolder_notes(change: Change, workspace: Workspace) -> Iterator[Message]:
    """Names the config files in the subfolders that a change touches."""
    found = in_subfolders(_paths(workspace, "head"))
    touched = [path for path, folder in found.items() if any(each.startswith(f"{folder}/") for each in change.by_path)]
    for path in touched[:MAX_NOTES]:
        with suppress(WorkspaceError):
            source = workspace.read(path) or ""
            yield subfolder_note(ConfigFile(path, source.encode()), found[path], MAX_SHOWN_CHARACTERS)


def _paths(workspace: Workspace, at: Revision) -> Collection[str]:
    """Lists the files, or none if that fails: a note is not worth a failed review."""
    try:
        return workspace.files(at) if workspace.whole else ()
    except WorkspaceError:
        return ()


def in_subfolders(paths: Iterable[str]) -> dict[str, str]:
    """Finds the config files that are not at the root, and maps each to the folder that it was meant for."""
    named = (path for path in paths if path.endswith(CONFIG_PATHS))
    return {path: path.removesuffix(f"/{name}") for path in named for name in CONFIG_PATHS if path.endswith(f"/{name}")}


def subfolder_note(file: ConfigFile, folder: str, most: int | None = None) -> Message:
    """Gives the entries that would do the file's job from the root. Past `most` characters, only their form."""
    config = parse_config(file).config
    block_on = config.verdict.block_on if "block_on" in config.verdict.model_fields_set else None
    whole = {"match": Patterns(["**"]).under(folder), "instructions": config.instructions, "block_on": block_on}
    rules = [whole, *(rule.model_dump() | {"match": rule.match.under(folder)} for rule in config.paths)]
    outline = {"paths": [{"match": whole["match"], "instructions": "…"}]}
    entries = {
        "paths": [_without_empty(rule) for rule in rules if rule["instructions"] or rule["block_on"]],
        "ignore": config.ignore.under(folder),
        "verdict": _without_empty({"human_paths": config.verdict.human_paths.under(folder)}),
        "agents": [agent.model_dump() | {"match": agent.match.under(folder)} for agent in config.agents],
    }
    shown = _on_one_line(_without_empty(entries) or outline)
    return text(
        "`{file}` is not read, because it is in a subfolder. Add this to the config file at the root: {entries}",
        file=file.name,
        entries=mask(shown if most is None or len(shown) <= most else _on_one_line(outline)),
    )


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _on_one_line(entries: dict[str, Any]) -> str:
    return " and ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entries.items())
