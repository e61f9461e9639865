"""Any OpenAI-compatible server, behind the interface in `model`."""

from agents.llm.server import ModelServer

__all__ = ["ModelServer"]
