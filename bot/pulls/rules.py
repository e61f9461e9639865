"""Turns config files into the rules of a review.

A local `diffjury review` uses this too, so it must not import the GitHub client, which is slow to load.
"""

from dataclasses import dataclass

from agents.types.message import Message, text
from agents.types.review import UnreviewedPart
from config.loader import ConfigFile, Problem, parse_config
from config.repo import Mode, RepoConfig


@dataclass(frozen=True)
class Rules:
    """The config for one review. An error in it holds the verdict, and a warning becomes a note."""

    config: RepoConfig
    unreviewed: tuple[UnreviewedPart, ...]
    notes: tuple[Message, ...]


def rules_from(default_mode: Mode, *files: ConfigFile | None) -> Rules:
    """Parses config files, the organisation's first. A file that is not valid holds the verdict."""
    parsed = parse_config(*filter(None, files), default_mode=default_mode)
    unreviewed = []
    if parsed.error:
        cause = text("The config is broken. Fix it on the default branch. {problem}", problem=_describe(parsed.error))
        unreviewed.append(UnreviewedPart(cause=cause))
    return Rules(parsed.config, tuple(unreviewed), tuple(map(_describe, parsed.warnings)))


def _describe(problem: Problem) -> Message:
    return text("`{file}`, line {line}: {cause}", file=problem.file, line=problem.line, cause=problem.cause)
