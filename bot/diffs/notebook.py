"""A Jupyter notebook as its cells, which are reviewed, and its outputs, which are only scanned for secrets."""

import json
from collections.abc import Iterator

from agents.types.change import Hunk, Line


def cells(data: bytes) -> str | None:
    """In the `# %%` form that editors use. None if this is no notebook, which is then read as it stands."""
    try:
        return "".join(_cell(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(data)["cells"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def outputs(data: bytes) -> str:
    """The text outside the cells' sources, metadata included and pictures left out. For data that `cells` accepts."""
    document = json.loads(data)
    document["cells"] = [cell | {"source": ""} for cell in document["cells"]]
    return "\n".join(_texts(document))


def output_hunks(old: str, new: str, cell_lines: int) -> tuple[Hunk, ...]:
    """Replaces the old outputs by the new, whose lines are numbered on from the last line of the cells."""
    if not new or new == old:
        return ()
    removed = (Line("-", number, None, line) for number, line in enumerate(old.split("\n"), 1))
    added = (Line("+", None, number, line) for number, line in enumerate(new.split("\n"), cell_lines + 1))
    return (Hunk((*removed, *added)),)


def _texts(document: object) -> Iterator[str]:
    pending: list[tuple[str, object]] = [("", document)]
    while pending:
        key, value = pending.pop()
        if key.startswith(("image/", "audio/", "video/")) and key != "image/svg+xml":
            continue
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list) and all(isinstance(line, str) for line in value):
            yield from (line.removesuffix("\n") for line in value)
        elif isinstance(value, list):
            pending += (("", item) for item in reversed(value))
        elif isinstance(value, str) and value:
            yield f'"{key}": "{value}"' if value.isprintable() and " " not in value else value


def _cell(kind: str, source: str) -> str:
    lines = source.removesuffix("\n").split("\n")
    if kind in ("markdown", "raw"):
        return f"# %% [{kind}]\n" + "".join(f"# {line}\n" for line in lines)
    return "# %%\n" + "".join(f"{line}\n" for line in lines)
