"""Which untracked files a local review may read."""

import re

# Programs only. Formats that hold data or settings as often as code, such as SQL, HTML and YAML, are not here.
_SOURCE_CODE = re.compile(
    r"""(\.(
        asm|astro|bash|bat|c|cc|cjs|clj|cljs|cmake|cmd|cpp|cs|css|cts|cu|cxx|dart|elm|erb|erl|ex|exs|f90|fish|fs|go
        |gradle|groovy|h|hh|hpp|hs|java|jl|js|jsx|kt|kts|less|lua|m|mjs|mk|ml|mm|mts|nim|php|pl|pm|proto|ps1|psm1|py
        |pyi|pyw|pyx|r|rake|rb|rs|scala|scss|sh|sol|svelte|swift|tf|ts|tsx|vb|vue|zig|zsh
    )|(^|/)(dockerfile|gemfile|jenkinsfile|makefile|rakefile))\Z""",
    re.IGNORECASE | re.VERBOSE,
)


def is_source_code(path: str) -> bool:
    return bool(_SOURCE_CODE.search(path))
