"""Change + Workspace + RepoConfig + History → Review. Knows nothing of GitHub, Flask or the database."""

from typing import TYPE_CHECKING, Any

from agents.change import Change
from agents.history import History
from agents.review import Review
from agents.workspace import Workspace

if TYPE_CHECKING:
    from agents.api import reconsider, review_change

__all__ = ["Change", "History", "Review", "Workspace", "reconsider", "review_change"]


def __getattr__(name: str) -> Any:
    """The pipeline and its grammars load on first use: the receiver needs only the types."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agents import api

    return getattr(api, name)
