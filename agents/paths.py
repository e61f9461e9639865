"""What a file's name says about its purpose."""

import re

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


def is_sample(path: str) -> bool:
    """Documentation, or code that is there to be read and copied."""
    return bool(_SAMPLE.search(path))
