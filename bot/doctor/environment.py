"""The variables: those that cannot be read, those that nothing reads, and those that must not be shown."""

import difflib
import re
from collections.abc import Iterable, Iterator

from pydantic import SecretStr

from agents.secrets import MASK, mask
from bot.doctor.result import Result, problem, skipped, warning
from config.environment import SettingsError
from config.settings import Settings, variable

SHORTEST_SECRET = 8
"""A keyless server is given a word such as "ollama", which would be cut out of every sentence."""


def strays(names: Iterable[str]) -> Iterator[Result]:
    """GitHub's and OpenAI's prefixes are shared with other programs, so only a near miss counts there."""
    known, given = {variable(field) for field in Settings.model_fields}, {name.upper() for name in names}
    for name in sorted(given - known):
        ours = name.startswith("DIFFJURY_")
        nearest = difflib.get_close_matches(name, known if ours else known - given, 1, 0.75 if ours else 0.9)
        if nearest or ours:
            remedy = f"Did you mean {nearest[0]}?" if nearest else "Remove it. docs/configuration.md lists them all."
            yield warning("settings", f"{name} is set, but is not a setting.", remedy)


def refused(error: SettingsError) -> Iterator[Result]:
    for cause in str(error).splitlines():
        yield problem("settings", cause, "Correct the variable: diffjury does not start with it as it is.")
    yield skipped("the rest", "Everything else needs the settings.")


def hide(said: str, settings: Settings) -> str:
    """A server or a driver may quote what it refuses."""
    secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
    for secret in sorted([*secrets, *settings.model_headers.values()], key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            said = said.replace(secret, MASK)
    return mask(re.sub(r"(?<=://)[^\s/]+@", "", said))
