"""The field's own linters, kept to their rules that mean a bug."""

from agents.analyzers.tools.ruff import RUFF
from agents.analyzers.tools.shellcheck import SHELLCHECK
from agents.analyzers.tools.tool import Tool
from agents.analyzers.tools.zizmor import ZIZMOR

TOOLS = (RUFF, ZIZMOR, SHELLCHECK)

__all__ = ["TOOLS", "Tool"]
