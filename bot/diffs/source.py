"""What every reader of changes returns, and how it fails."""

from dataclasses import dataclass

from agents.types.change import Change
from agents.types.workspace import Workspace
from config.loader import ConfigFile


@dataclass(frozen=True)
class ChangeSource:
    change: Change
    workspace: Workspace
    config_file: ConfigFile | None = None
    """The default branch's. Always None when the workspace is only a diff."""
    base: str | None = None
    """The merge base, where git gave it."""
    left_out: tuple[str, ...] = ()
    """Untracked files that are in neither the change nor the workspace, so that nothing can show them to a model."""


class DiffError(Exception):
    """The input names no change that can be read. The message says why."""


class GitUnreachable(Exception):
    """The commits could not be fetched. The message holds no token."""
