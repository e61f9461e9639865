"""How many tokens a text takes, without the model's tokenizer."""


def estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // 3 + 1
