"""What a model is shown of the repository besides the diff, and the tools with which it can ask for more."""

from agents.retrieval.parse_cache import Index
from agents.retrieval.retriever import Library

__all__ = ["Index", "Library"]
