"""Whether a value that stands in a password's place is one."""

import re

from agents.secrets.secret import MASK, encodes_code, is_counted_out, is_filler, looks_random
from config.fields import Severity

_REFERENCE = re.compile(
    r"""
      ^[$%@!*&] (?!(?:.*\d[A-Za-z]){2}) \{? [A-Za-z_][\w.:-]* [%@}]? $                                      # variables
    | \$\{ | \{\{ | \#\{ | \{\w*\} | ^%[(\w] | ^<.*>$ | ^\[.*\]$                                            # templates
    | ^[a-z][a-z0-9+]*:// | ^(?:arn|vault|env|file|urn|secret|classpath): | ^ENC[(\[]                       # pointers
    | ^[~.]{0,2}/[a-z_.-]+(?:/|$) | ^[\w./-]+\.[a-z]{2,5}$                                                   # files
    | ^[~^<>=v]*\d+\.\d | ^0x[0-9a-fA-F]{1,40}$                                                # versions and addresses
    | ^\$(?:2[aby]|argon2\w*|pbkdf2[\w-]*|[156y])\$ | ^pbkdf2[_:] | ^sha\d+[-:]                              # hashes
    | ^(?:pk_live|pk_test|phc)_                                                              # keys made to be published
    | ^\^ .* \$$ | \[\^?\w-\w | \\[dswux] | \(\?                                                             # patterns
    """,
    re.VERBOSE,
)
_SAYS_WHAT_IT_IS = re.compile(r"(?:^|[\W_])(?:test|fake|mock|todo|not)(?:[\W_]|$)|^(?:my)?(?:pass(?:word)?|secret)\d?$")


def strength(password: str) -> Severity | None:
    """How sure it is that this is a password, and not a label, a field's name or a mode."""
    if not password.isascii() or not re.search(r"[A-Za-z]", password):
        return None
    if looks_random(password) and not is_counted_out(password):
        return Severity.HIGH
    if not re.search(r"\d|[!@#$%^&*+=?].", password) or re.fullmatch(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+", password):
        return None
    kinds = sum(bool(re.search(kind, password)) for kind in (r"[a-z]", r"[A-Z]", r"\d", r"[^\w.-]"))
    return Severity.HIGH if kinds >= 3 and len(password) >= 8 else Severity.MEDIUM


def is_no_secret(value: str) -> bool:
    start = value[:200]
    stands_in = MASK in value or is_filler(value) or _REFERENCE.search(start) or _SAYS_WHAT_IT_IS.search(start.lower())
    return bool(stands_in) or encodes_code(value)
