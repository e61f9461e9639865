"""Lists of gitignore patterns."""

from functools import cached_property

from pathspec import GitIgnoreSpec
from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema


class Patterns(tuple[str, ...]):
    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self)

    def matches(self, path: str) -> bool:
        return self._spec.match_file(path)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, handler(tuple[str, ...]))
