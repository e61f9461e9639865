"""Reading the settings at start-up, with errors that name the variable and never show its value."""

from io import StringIO
from pathlib import Path

from dotenv.parser import parse_stream
from pydantic import ValidationError

from config.settings import Settings, variable
from config.typed import cause_of, decode


class SettingsError(Exception):
    pass


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = [
            f"{variable(str(problem['loc'][0]))}: {cause_of(problem)}" if problem["loc"] else cause_of(problem)
            for problem in error.errors()
        ]
        raise SettingsError("\n".join(causes)) from None


def read_env_file(path: Path) -> dict[str, str]:
    """Values are taken as they stand: a `$` in a secret expands to nothing else. The last of a name counts."""
    try:
        source = decode(path.read_bytes())
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    values = {}
    for key, value, original, error_ in parse_stream(StringIO(source, newline=None)):
        if error_ or (key and (value is None or not key.isidentifier() or "\0" in value)):
            blank = original.string[: -len(original.string.lstrip())].count("\n")
            hint = "expected NAME=value, with quotes around a value of several lines"
            raise SettingsError(f"{path}, line {original.line + blank}: {hint}")
        if key and value:
            values[key] = value
    return values
