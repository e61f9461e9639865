"""What a model is shown of the repository besides the diff, and the tools with which it can ask for more."""

from agents.retrieval.repo_files import ParseCache
from agents.retrieval.retriever import Retriever

__all__ = ["ParseCache", "Retriever"]
