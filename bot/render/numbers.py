"""Formats costs, counts and shares for people."""


def dollars(cost: float | None) -> str:
    """Formats US dollars, so that neither an unknown cost nor a small one looks like zero."""
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(part: float | None, whole: float = 1) -> str:
    """Formats a share, or a dash if it is unknown."""
    return f"{part / whole:.1%}" if part is not None and whole else "-"
