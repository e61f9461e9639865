"""Runs every secret detector over a text."""

import re

from agents.secrets.formats import private_keys, tokens
from agents.secrets.passwords import arguments, assignments, connection_strings, phrases
from agents.secrets.secret import Secret

_SETTINGS_FILE = re.compile(
    r"(?:^|/)(?:\.env[^/]*|[^/]*Dockerfile[^/]*|\.\w+rc|credentials)$|\.(?:env|ya?ml|properties|ini|cfg|conf|cnf|sh|bash)$"
)


def find(text: str, path: str = "") -> list[Secret]:
    """Returns the secrets in a text. Where two overlap, the less specific one becomes a `fragment`."""
    lowered = text.encode("ascii", "replace").lower().decode()  # str.lower could change the length.
    bare_values = bool(_SETTINGS_FILE.search(path))
    found = [
        *private_keys(text),
        *tokens(text),
        *connection_strings(text),
        *assignments(text, lowered, bare_values=bare_values),
        *arguments(text, lowered),
        *phrases(text, lowered, path, bare_values=bare_values),
    ]
    if len(found) < 2:
        return found
    claimed = bytearray(len(text))
    kept = []
    for secret in sorted(found, key=lambda secret: secret.kind == "fragment"):
        if any(claimed.find(1, start, end) >= 0 for start, end in secret.spans):
            secret = Secret("fragment", secret.spans)  # It may reach further, so it is still masked.
        for start, end in secret.spans:
            claimed[start:end] = b"\1" * (end - start)
        kept.append(secret)
    return kept
