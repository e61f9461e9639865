"""Finds what a model needs from the repository besides the diff, and gives it tools to look up more.

Definitions, callers and passages of documents are ranked apart, fused by reciprocal rank and cut to a token budget.
An excerpt is shown only where there is evidence that it bears on the change, so the budget is often left unspent.
"""

from agents.retrieval.repo_files import ParseCache
from agents.retrieval.retriever import Retriever, ToolCategory

__all__ = ["ParseCache", "Retriever", "ToolCategory"]
