"""Change + Workspace + RepoConfig + History → Review. Knows nothing of GitHub, Flask or the database."""

from typing import TYPE_CHECKING, Any

from agents.types.change import Change
from agents.types.history import History
from agents.types.review import Review
from agents.types.workspace import Workspace

if TYPE_CHECKING:
    from agents.pipeline import reconsider, review_change

__all__ = ["Change", "History", "Review", "Workspace", "reconsider", "review_change"]


def __getattr__(name: str) -> Any:
    """Imports the pipeline and its parsers on first use, because the webhook receiver needs only the types."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agents import pipeline

    return getattr(pipeline, name)
