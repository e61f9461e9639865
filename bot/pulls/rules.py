"""Turns config files into the rules of a review, and points out those that are not read.

A local `diffjury review` uses this too, so it must not import the GitHub client, which is slow to load.
"""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from agents.secrets import mask
from agents.types.change import Change
from agents.types.message import Message, text
from agents.types.replace import replace
from agents.types.review import UnreviewedPart
from agents.types.workspace import Revision, Workspace, WorkspaceError
from bot.types import NotPermitted, Refused
from config.fields import Patterns
from config.loader import CONFIG_PATHS, OTHER_BOTS_PATHS, ConfigFile, Problem, parse_config
from config.repo import Mode, RepoConfig

MAX_NOTES, MAX_SHOWN_CHARACTERS = 3, 1_000

ConfigReader = Callable[[], ConfigFile | None]


@dataclass(frozen=True)
class Rules:
    """The config for one review. An error in it holds the verdict, and a warning becomes a note."""

    config: RepoConfig
    unreviewed: tuple[UnreviewedPart, ...]
    notes: tuple[Message, ...]
    files: tuple[str, ...]


def rules_from(default_mode: Mode, *files: ConfigFile | None) -> Rules:
    """Parses config files, the organisation's first. A file that is not valid holds the verdict."""
    parsed = parse_config(*filter(None, files), default_mode=default_mode)
    unreviewed = []
    if parsed.error:
        cause = text("The config is broken. Fix it on the default branch. {problem}", problem=_describe(parsed.error))
        unreviewed.append(UnreviewedPart(cause=cause))
    names = tuple(file.name for file in files if file)
    return Rules(parsed.config, tuple(unreviewed), tuple(map(_describe, parsed.warnings)), names)


def read_rules(default_mode: Mode, *readers: ConfigReader) -> Rules:
    """Reads and parses config files. A file that cannot be read holds the verdict."""
    files, unreviewed = [], []
    for read in readers:
        try:
            files.append(read())
        except (NotPermitted, Refused) as error:
            cause = text("The config could not be read. Check the App's permissions. {error}", error=str(error))
            unreviewed.append(UnreviewedPart(cause=cause))
    rules = rules_from(default_mode, *files)
    return replace(rules, unreviewed=(*unreviewed, *rules.unreviewed))


def _describe(problem: Problem) -> Message:
    return text("`{file}`, line {line}: {cause}", file=problem.file, line=problem.line, cause=problem.cause)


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


def subfolder_note(file: ConfigFile, folder: str, max_length: int | None = None) -> Message:
    """Says what to add to the root's config file instead. If that is over `max_length`, it shows only an outline."""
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
        entries=mask(shown if max_length is None or len(shown) <= max_length else _on_one_line(outline)),
    )


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _on_one_line(entries: dict[str, Any]) -> str:
    return " and ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in entries.items())
