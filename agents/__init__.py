"""Change + Workspace + RepoConfig + History → Review. Knows nothing of GitHub, Flask or the database."""

from agents.pipeline import reconsider, review_change
from agents.types.change import Change
from agents.types.history import History
from agents.types.review import Review
from agents.types.workspace import Workspace

__all__ = ["Change", "History", "Review", "Workspace", "reconsider", "review_change"]
