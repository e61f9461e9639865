"""What a change does to one dependency."""

from typing import Literal

from pydantic import BaseModel


class PackageChange(BaseModel, frozen=True):
    path: str
    ecosystem: str
    name: str
    kind: Literal["added", "removed", "raised", "lowered", "changed"]
    """`changed` is for versions that have no order, such as commits."""
    old: str = ""
    new: str = ""
    major: bool = False
    """The first number that is not zero differs, which by convention may break callers."""
