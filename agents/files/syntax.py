"""Syntax trees, for whichever languages ast-grep's wheel knows."""

from pathlib import PurePosixPath

from ast_grep_py import SgNode, SgRoot

_SUFFIXES = {
    "python": ".py .pyi",
    "javascript": ".js .jsx .mjs .cjs",
    "typescript": ".ts .mts .cts",
    "tsx": ".tsx",
    "java": ".java",
    "go": ".go",
    "ruby": ".rb .rake",
    "php": ".php",
    "csharp": ".cs",
    "rust": ".rs",
    "kotlin": ".kt .kts",
    "swift": ".swift",
    "scala": ".scala",
    "c": ".c",
    "cpp": ".cc .cpp .cxx .h .hpp",
    "bash": ".sh .bash",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


def parse(path: str, source: str) -> SgNode | None:
    language = language_of(path)
    return SgRoot(source, language).root() if language else None
