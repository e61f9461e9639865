"""Estimates the number of tokens in a text, without the model's tokenizer.

Tokenizers split where the kind of character changes, so this counts those places. It works for indented code, minified
code, hashes and Chinese, where a fixed number of bytes per token is wrong by half or more.
"""


def _kind(byte: int) -> str:
    if byte >= 0x80:  # the first byte of a UTF-8 character tells its length
        return "4" if byte >= 0xF0 else "3" if byte >= 0xE0 else "2" if byte >= 0xC0 else "-"
    character = chr(byte)
    if character.isalpha():
        return "a" if character.islower() else "A"
    if character.isspace():
        return "n" if character == "\n" else " "
    return "0" if character.isdigit() else "."


_KINDS = "".join(map(_kind, range(256))).encode()

# Tokens for each occurrence: fitted to the mean of o200k, cl100k and Qwen's tokenizer, then rounded.
_COSTS = {
    b"a": 0.07,
    b"A": 0.4,
    b"0": 0.6,
    b".": 1.0,
    b"..": -0.8,
    b"n": 0.8,
    b" a": 0.65,
    b" 0": 1.0,
    b"aA": 0.6,
    b"0a": 1.2,
    b"0A": 2.0,
    b"a" * 16: 7.5,  # no word is that long
    b" " * 32: 1.0,
    b"2": 0.4,
    b"3": 0.85,
    b"4": 2.0,
}


def estimate(text: str) -> int:
    kinds = text.encode(errors="replace").translate(_KINDS)
    return int(sum(kinds.count(pattern) * cost for pattern, cost in _COSTS.items())) + 1


def clip(text: str, tokens: int, marker: str) -> str:
    """Returns the start of `text` that fits in `tokens`, followed by `marker` if any was left out."""
    kept = text
    while kept and (size := estimate(kept)) > tokens:
        kept = kept[: len(kept) * max(tokens, 0) // (size + 1)]
    return text if kept == text else kept + marker
