"""Numbers and times as the templates show them."""

import json
import time
from datetime import UTC, datetime

UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def compact(number: float) -> str:
    """Three figures at most: 950, 12.4k, 1.25M."""
    for suffix in ("", "k", "M"):
        if number < 999.5:
            return f"{number:.3g}{suffix}"
        number /= 1000
    return f"{number:,.1f}B"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def relative(moment: float) -> str:
    """A page without scripts does not know its reader's time zone, and this needs none."""
    ahead = moment - time.time()
    for unit, seconds in UNITS:
        if count := int(abs(ahead) // seconds):
            return f"in {count} {unit}" if ahead > 0 else f"{count} {unit} ago"
    return "just now"


def utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S}Z"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def indented(text: str) -> str:
    """JSON is laid out for reading, and anything else is left as it is."""
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
    except (ValueError, RecursionError):
        return text


FILTERS = (compact, duration, relative, utc, counted, indented)
