from dataclasses import dataclass


@dataclass
class Page:
    items: list
    number: int


def paginate(items, number, size=20):
    """Pages are numbered from 1."""
    if number < 1 or size < 1:
        raise ValueError("number and size must be positive")
    start = (number - 1) * size
    return Page(items[start : start + size], number)
