"""How many tokens a text takes, without the model's tokenizer."""


def estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // 3 + 1


def clip(text: str, tokens: int, marker: str) -> str:
    """The start of `text` that fits, ending with `marker` if any was left out."""
    kept = text
    while kept and (size := estimate(kept)) > tokens:
        kept = kept[: len(kept) * max(tokens, 0) // (size + 1)]
    return text if kept == text else kept + marker
