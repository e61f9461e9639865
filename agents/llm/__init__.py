"""The client for any OpenAI-compatible server. Agents use the interface in `model`; `client` implements it."""

from agents.llm.client import ModelServer

__all__ = ["ModelServer"]
