"""Runs every secret detector over a text, and over what its base64 decodes to."""

import re
from collections.abc import Iterator
from dataclasses import replace

from agents.secrets.chosen import chosen_passwords
from agents.secrets.formats import is_unlisted_string, is_unlisted_token, private_keys, tokens
from agents.secrets.named import named_values
from agents.secrets.positions import arguments, connection_strings
from agents.secrets.secret import Secret, TextRange, decoded
from agents.secrets.stores import stored_values

# Tokens and base64 are long words. Turning each of their characters into `x` makes those quick to find.
_SHAPES = bytes(ord("x" if re.match(rb"[\w+/=.:-]", bytes([byte])) else " ") for byte in range(256))
_LONG_WORD = re.compile(b"x" * 16 + b"x*")
_LONG_RUN = re.compile(r"(?<![\w+/\\-])[\w+/-]{24,}+={0,2}", re.ASCII)
_CODE = re.compile(r"\w\(|\$\(|[`|]|&&|^#!")


def find(text: str, path: str = "") -> list[Secret]:
    """Returns the secrets in a text. Where two overlap, the less specific one becomes a `fragment`."""
    lowered = text.replace("İ", "I").lower()  # The only letter whose lower case is longer.
    shapes = text.encode("ascii", "replace").translate(_SHAPES)
    long_words = [word.span() for word in _LONG_WORD.finditer(shapes)]
    found = [
        *private_keys(text),
        *tokens(text, long_words),
        *connection_strings(text),
        *_in_long_runs(text, long_words),
        *stored_values(text, path),
        *named_values(text, lowered, path),
        *arguments(text, lowered),
        *chosen_passwords(text, path),
        *(Secret("fragment", (word,)) for word in long_words if is_unlisted_string(text, *word)),
    ]
    if len(found) < 2:
        return found
    claimed = bytearray(len(text))
    kept = []
    for secret in sorted(found, key=lambda secret: secret.kind == "fragment"):
        if all(claimed.find(0, start, end) < 0 for start, end in secret.spans):
            continue
        if any(claimed.find(1, start, end) >= 0 for start, end in secret.spans):
            secret = Secret("fragment", secret.spans)  # It reaches further, so it is still masked.
        for start, end in secret.spans:
            claimed[start:end] = b"\1" * (end - start)
        kept.append(secret)
    return kept


def _in_long_runs(text: str, long_words: list[TextRange]) -> Iterator[Secret]:
    for run in (run for start, end in long_words if end - start >= 24 for run in _LONG_RUN.finditer(text, start, end)):
        word = run.end() - len(run[0].lstrip("-")), run.end()  # A dash may be syntax, as in `${NAME:-word}`.
        if plain := decoded(run[0]):
            # Encoded code must stay readable, so there only the characters that hold the secret are masked.
            is_code = _CODE.search(plain)
            for inner in find(plain, "decoded.conf"):
                spans = [_encoded_span(plain, span, run) for span in inner.spans] if is_code else [run.span()]
                yield replace(inner, spans=tuple(spans))
        elif is_unlisted_token(text, *word):
            yield Secret("fragment", (word,))


def _encoded_span(plain: str, span: TextRange, run: re.Match[str]) -> TextRange:
    start, end = (len(plain[:position].encode()) for position in span)
    return run.start() + start * 4 // 3, run.start() + (end * 4 + 2) // 3
