"""Removes comments and strings from source code of any language, without parsing it."""

import re
from pathlib import PurePosixPath

_ANY_STRING = r'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|`[^`\n]*+`|\\.'''
_HASH = r"\#.*"
_HASH_AFTER_SPACE = r"(?<!\S)\#.*"
# A block comment cannot contain `/*`, so a stray opening hides no code and causes no long search.
_BLOCK = r"/\*(?:(?!/\*|\*/)[\s\S])*+\*/"
_SLASHES = rf"//.*|{_BLOCK}"
_MARKUP = r"<!--(?:(?!<!--|-->)[\s\S])*+-->"
_COMMENTS = {
    ".py .pyi .ipynb": rf"{_HASH}|\\\r?$",  # A backslash that continues a line is white space.
    ".rb .rake .toml .r .ex .exs .jl .nix .graphql": _HASH,
    ".js .mjs .cjs .ts .mts .cts .java .go .cs .rs .kt .kts .swift .scala .dart .groovy .gradle": _SLASHES,
    ".c .cc .cpp .cxx .h .hpp .m .mm .proto .sol .zig .scss .less .json .jsonc .json5": _SLASHES,
    ".jsx .tsx": rf"\{{{_BLOCK}\}}|{_SLASHES}",
    ".php .tf .hcl": rf"\#(?!\[).*|{_SLASHES}",
    ".css": _BLOCK,
    ".sql": rf"--.*|{_BLOCK}",
    ".lua .hs .elm": r"--.*",
    ".erl .hrl .tex": r"%.*",
    ".clj .cljs .el .lisp .scm": r";.*",
    ".ini .cfg": r"(?<!\S)[\#;].*",
    ".xml .svg .md .markdown": _MARKUP,
    ".html .htm .vue .svelte .astro": rf"{_MARKUP}|(?<!:)//.*|{_BLOCK}",
}
_BY_SUFFIX = {suffix: comment for suffixes, comment in _COMMENTS.items() for suffix in suffixes.split()}


def without_comments(path: str, source: str) -> str:
    """Removes comments and keeps line numbers. It uses no grammar, so it also works on a few lines of a file.

    An unknown file type is treated as having `#` comments.
    """
    return _tokens(path).sub(
        lambda token: token[0] if token["comment"] is None else "\n" * token[0].count("\n"), source
    )


def bare_code(path: str, source: str) -> str:
    """Removes comments and strings."""
    return _tokens(path).sub(" ", source)


def _tokens(path: str) -> re.Pattern[str]:
    comment = _BY_SUFFIX.get(PurePosixPath(path).suffix.lower(), _HASH_AFTER_SPACE)
    return re.compile(f"(?P<comment>{comment})|{_ANY_STRING}", re.MULTILINE)
