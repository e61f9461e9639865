"""From config files to the rules of one review, with what is wrong with them put as a review puts it."""

from dataclasses import dataclass

from agents.types.message import Message, text
from agents.types.review import UnreviewedPart
from config.loader import ConfigFile, Problem, parse_config
from config.repo import Mode, RepoConfig


@dataclass(frozen=True)
class Rules:
    config: RepoConfig
    gaps: tuple[UnreviewedPart, ...]
    notes: tuple[Message, ...]


def rules_from(default_mode: Mode, *files: ConfigFile | None) -> Rules:
    """The organisation's file comes first. One that cannot be understood holds the verdict."""
    parsed = parse_config(*filter(None, files), default_mode=default_mode)
    gaps = []
    if parsed.error:
        cause = text("The config is broken. Mend it on the default branch. {problem}", problem=_told(parsed.error))
        gaps.append(UnreviewedPart(cause=cause))
    return Rules(parsed.config, tuple(gaps), tuple(map(_told, parsed.warnings)))


def _told(problem: Problem) -> Message:
    return text("`{file}`, line {line}: {cause}", file=problem.file, line=problem.line, cause=problem.cause)
