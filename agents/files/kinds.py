"""Tells what kind of file a path names: code, test, sample or document."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath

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
_INTERPRETERS = {
    "python": r"python[\d.]*|pypy3?|jython|uv run",
    "javascript": r"node(?:js)?|zx",
    "typescript": r"ts-node|tsx|deno|bun",
    "ruby": r"j?ruby",
    "php": r"php[\d.]*",
}


def language_of(path: str, source: str = "") -> str | None:
    """The name of ast-grep's grammar for the file, if it has one. A script with no suffix goes by its `#!` line."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix in ("", ".cgi", ".fcgi") and (shebang := re.match(r"\ufeff?#!.{0,200}", source)):
        return next(
            (name for name, program in _INTERPRETERS.items() if re.search(rf"\b(?:{program})\b", shebang[0])), None
        )
    return _LANGUAGES.get(suffix)


_TEST = re.compile(
    r"""
      (?i: (^|/) (tests?|specs?|__tests__|__mocks__|test[-_]?data|fixtures?|e2e|testing|test-d) / )
    | \.Tests?/
    | (^|/) (test_[^/]*|conftest\.py|tests?\.\w+) $
    | [._-] (test|spec)s? (\.\w+)+ $
    | [a-z0-9] (Tests?|IT|Spec) \. (java|kt|cs|php|scala|swift) $
    """,
    re.VERBOSE,
)
_SAMPLE = re.compile(
    r"(^|/)_?(docs?|examples?|samples?|demos?)/|\.(md|mdx|rst|adoc)$|\.(example|sample|template|dist)(\.\w+)?$",
    re.IGNORECASE,
)


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


_VENDORED_FOLDER = re.compile(r"(?:vendor|Pods|(?:[^/]+/)*?(?:node_modules|bower_components|third_party|_vendor))/")


def vendored_folder(path: str) -> str | None:
    """Guesses a vendored folder from the path. This only limits how much a model is sent, and skips no file."""
    found = _VENDORED_FOLDER.match(path)
    return found[0] if found else None


def is_sample(path: str) -> bool:
    """Whether the file is documentation or example code."""
    return bool(_SAMPLE.search(path))


DOCUMENTS = "documents"
DATA = "data"

_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java", "scala": "java"}
_BY_SUFFIX = {
    **dict.fromkeys([".md", ".mdx", ".markdown", ".rst", ".adoc"], DOCUMENTS),
    **dict.fromkeys([".sql", ".proto", ".graphql", ".prisma", ".yml", ".yaml", ".toml", ".tf", ".properties"], DATA),
}
_NOT_ABOUT_THE_CODE = re.compile(
    r"(?i)(?:^|/)(?:change(?:log|s)|history|news|releases?(?:.notes)?|licen[sc]e|code.of.conduct"
    r"|agents|claude|contributing|copilot-instructions)(?:[-_.][^/]*)?$|(?:^|/)(?:\.changeset|changelogs?)/"
    r"|(?:^|/)(?:\.cursor/rules|\.github/instructions)/"
)
_PACKAGE_FILES = {"__init__", "index", "mod"}


def family_of(path: str) -> str | None:
    """Returns the file's group of languages that can use each other's definitions, or `DOCUMENTS` or `DATA`."""
    return _family(path[path.rfind(".") :].lower())


@lru_cache(maxsize=1024)
def _family(suffix: str) -> str | None:
    language = language_of(f"file{suffix}")
    return _FAMILIES.get(language, language) if language else _BY_SUFFIX.get(suffix)


def is_code(path: str) -> bool:
    return family_of(path) not in (None, DOCUMENTS, DATA)


def explains_code(path: str) -> bool:
    """Whether a document may explain the code. Not change logs, licences or guidelines, which are read separately."""
    return _NOT_ABOUT_THE_CODE.search(path) is None


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def module_of(path: str) -> str:
    """Returns the name that another file would use to import this one."""
    stem = posixpath.basename(path).partition(".")[0]
    return posixpath.basename(folder_of(path)) if stem in _PACKAGE_FILES or path.endswith(".go") else stem


def nearest_first(paths: Iterable[str], around: Iterable[str]) -> list[str]:
    """Sorts paths by the deepest folder that they share with any of `around`, then shallow paths first."""
    homes = {folder for path in around for folder in _folders(path)}
    return sorted(paths, key=lambda path: (-len(homes.intersection(_folders(path))), path.count("/"), path))


def _folders(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]
