"""The variables: those that cannot be read, those that nothing reads, and a token that is too short."""

import difflib
from collections.abc import Iterable, Iterator

from bot.doctor.result import Diagnosis, problem, skipped, warning
from bot.web.auth import LONG_TOKEN
from config.settings import Settings, SettingsError, variable


def strays(names: Iterable[str]) -> Iterator[Diagnosis]:
    """GitHub's and OpenAI's prefixes are shared with other programs, so only a near miss counts there."""
    known, given = {variable(field) for field in Settings.model_fields}, {name.upper() for name in names}
    for name in sorted(given - known):
        ours = name.startswith("DIFFJURY_")
        nearest = difflib.get_close_matches(name, known if ours else known - given, 1, 0.75 if ours else 0.9)
        if nearest or ours:
            remedy = f"Did you mean {nearest[0]}?" if nearest else "Remove it. docs/configuration.md lists them all."
            yield warning("settings", f"{name} is set, but is not a setting.", remedy)


def refused(error: SettingsError) -> Iterator[Diagnosis]:
    for cause in str(error).splitlines():
        yield problem("settings", cause, "Correct the variable: diffjury does not start with it as it is.")
    yield skipped("the rest", "Everything else needs the settings.")


def sign_in(settings: Settings) -> Iterator[Diagnosis]:
    if settings.admin_token and len(settings.admin_token.get_secret_value()) < LONG_TOKEN:
        found = "DIFFJURY_ADMIN_TOKEN is short, so ten wrong guesses by anyone shut the sign-in for a minute."
        yield warning("settings", found, f"Use {LONG_TOKEN} random characters or more: openssl rand -hex 32")
