"""Finds what a model needs from the repository besides the diff, and gives it tools to look up more."""

from agents.retrieval.repo_files import ParseCache
from agents.retrieval.retriever import Retriever

__all__ = ["ParseCache", "Retriever"]
