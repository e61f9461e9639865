"""Third-party linters, limited to the rules that indicate a bug."""

from agents.analyzers.linters.linter import Linter
from agents.analyzers.linters.ruff import RUFF
from agents.analyzers.linters.shellcheck import SHELLCHECK
from agents.analyzers.linters.zizmor import ZIZMOR

LINTERS = (RUFF, ZIZMOR, SHELLCHECK)

__all__ = ["LINTERS", "Linter"]
