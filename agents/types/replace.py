"""`dataclasses.replace`, for pydantic models too.

mypy checks the field names and types in a call to `replace`. It checks nothing in `model_copy(update={...})`.
"""

import dataclasses
from typing import TYPE_CHECKING

from pydantic import BaseModel

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace
else:

    def replace(value, /, **changes):
        if isinstance(value, BaseModel):
            return value.model_copy(update=changes)
        return dataclasses.replace(value, **changes)
