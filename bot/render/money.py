"""Formats a cost for people."""


def dollars(cost: float | None) -> str:
    """Formats US dollars, so that neither an unknown cost nor a small one looks like zero."""
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"
