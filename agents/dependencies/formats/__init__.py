"""Picks the parser for a file by its name."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pydantic import ValidationError

from agents.dependencies.formats import javascript, others, python
from agents.dependencies.package import Ecosystem, Package


@dataclass(frozen=True)
class LockFormat:
    pattern: str
    """Matches the end of a path, from the start of a folder's or file's name."""
    ecosystem: Ecosystem
    parser: Callable[[str], Iterable[Package]]
    by_line: bool = False
    """Each line stands alone, so the hunks of a diff can be parsed without the rest of the file."""

    def parse(self, source: str) -> tuple[Package, ...]:
        """Returns the file's distinct packages. Raises `ValueError` with the cause if it is not in this format."""
        try:
            return tuple(dict.fromkeys(self.parser(source.removeprefix("\ufeff"))))
        except (AttributeError, LookupError, TypeError, RecursionError, ValidationError):
            raise ValueError("an entry lacks a field, or has one of the wrong type") from None


GO_MOD = LockFormat(r"go\.mod", "go", others.go_mod)
GO_SUM = LockFormat(r"go(\.work)?\.sum", "go", others.go_sum)
REQUIREMENTS = LockFormat(
    r"([^/]*[-_.])?(requirements|constraints)([-_.][^/]*)?\.txt|requirements/[^/]+\.txt|requirements([-_.][^/]*)?\.lock",
    "pip",
    python.requirements,
    by_line=True,
)
WORKFLOW = LockFormat(r"\.github/workflows/[^/]+\.ya?ml|action\.ya?ml", "actions", others.workflow, by_line=True)
FORMATS = (
    LockFormat(r"package-lock\.json|npm-shrinkwrap\.json", "npm", javascript.npm),
    LockFormat(r"yarn\.lock", "npm", javascript.yarn),
    LockFormat(r"pnpm-lock\.yaml", "npm", javascript.pnpm),
    LockFormat(r"bun\.lock", "npm", javascript.bun),
    LockFormat(r"uv\.lock", "pip", python.uv),
    LockFormat(r"poetry\.lock", "pip", python.poetry),
    LockFormat(r"pdm\.lock", "pip", python.pdm),
    LockFormat(r"Pipfile\.lock", "pip", python.pipenv),
    LockFormat(r"pylock(\.[^/.]+)?\.toml", "pip", python.pylock),
    REQUIREMENTS,
    LockFormat(r"Cargo\.lock", "rust", others.cargo),
    GO_MOD,
    GO_SUM,
    LockFormat(r"Gemfile\.lock|gems\.locked", "rubygems", others.bundler),
    LockFormat(r"composer\.lock", "composer", others.composer),
    LockFormat(r"packages\.lock\.json", "nuget", others.nuget),
    LockFormat(r"[^/]+\.lockfile", "maven", others.gradle),
    WORKFLOW,
)


def format_of(path: str) -> LockFormat | None:
    return next((each for each in FORMATS if re.search(rf"(?:^|/)(?:{each.pattern})\Z", path)), None)
