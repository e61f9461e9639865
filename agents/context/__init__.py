"""What a model is shown of the repository besides the diff, and the tools with which it can ask for more."""

from agents.context.index import Index
from agents.context.library import Library

__all__ = ["Index", "Library"]
