"""What can be set: the operator's `Settings` and a repository's `RepoConfig`."""

from config.repo import RepoConfig
from config.settings import Settings

__all__ = ["RepoConfig", "Settings"]
