"""A Jupyter notebook as its cells. Outputs and metadata are noise to a reviewer, and most of the bytes."""

import json


def cells(data: bytes) -> str | None:
    """In the `# %%` form that editors use. None if this is no notebook, which is then read as it stands."""
    try:
        return "".join(_cell(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(data)["cells"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _cell(kind: str, source: str) -> str:
    lines = source.removesuffix("\n").split("\n")
    if kind in ("markdown", "raw"):
        return f"# %% [{kind}]\n" + "".join(f"# {line}\n" for line in lines)
    return "# %%\n" + "".join(f"{line}\n" for line in lines)
