"""Reads a change and the code around it from git, GitHub's file list, a diff file or a local repository."""

from bot.diffs.cache import GitCache
from bot.diffs.excerpts import from_listing
from bot.diffs.git.local import from_local, from_staged, local_config
from bot.diffs.patch import from_patch
from bot.diffs.source import ChangeSource, DiffError, GitUnreachable

__all__ = [
    "ChangeSource",
    "DiffError",
    "GitCache",
    "GitUnreachable",
    "from_listing",
    "from_local",
    "from_patch",
    "from_staged",
    "local_config",
]
