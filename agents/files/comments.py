"""Removes comments from source code. It reads no grammar, so it also works on a few lines cut from a file."""

import re
from functools import cache
from pathlib import PurePosixPath

_STRING = r'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|`[^`\n]*+`|\\.'''
_HASH = r"\#.*"
_HASH_AFTER_SPACE = r"(?<!\S)\#.*"
# A block ends at the latest where the next begins, so that a stray opening hides no code and costs no long search.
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
    """Every line keeps its number. A file of any other kind is read like shell, YAML or a Dockerfile."""
    tokens = _tokens(_BY_SUFFIX.get(PurePosixPath(path).suffix.lower(), _HASH_AFTER_SPACE))
    return tokens.sub(lambda token: token[0] if token["comment"] is None else "\n" * token[0].count("\n"), source)


@cache
def _tokens(comment: str) -> re.Pattern[str]:
    return re.compile(f"(?P<comment>{comment})|{_STRING}", re.MULTILINE)
