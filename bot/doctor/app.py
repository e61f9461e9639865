"""The App: its key, what it asks for, and what each account has agreed to."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence

from agents.types.message import listing
from bot.doctor.result import Diagnosis, ok, problem, warning
from bot.github import App, AppInfo, Installation
from bot.github.manifest import EVENTS, PERMISSIONS
from bot.types import GitHubError, RateLimited, Unavailable
from config.settings import Settings

LEVELS = {"read": 1, "write": 2, "admin": 3}
MERGE_QUEUES = {"merge_queues", "merge_group"}
"""Only a repository with a merge queue misses these."""
AUTOMATIC = {"check_run", "check_suite"}
"""GitHub sends these to any App that may write checks."""
WHERE = 'the App\'s settings on GitHub, under "Permissions & events"'


def sign_in(settings: Settings) -> Generator[Diagnosis, None, App | None]:
    needed = {"GITHUB_APP_ID": settings.github_app_id, "GITHUB_PRIVATE_KEY_PATH": settings.github_private_key}
    missing = [name for name, value in needed.items() if not value]
    if len(missing) == len(needed):
        remedy = "Run diffjury serve and open the link that it prints. If a file holds your settings, pass --env-file."
        yield problem("App", "No GitHub App is set up.", remedy)
        return None
    if missing:
        yield problem("App", f"{missing[0]} is not set.", "The ID and the private keys are on the App's General page.")
        return None
    github = App(settings)
    try:
        info = github.info
    except GitHubError as error:
        yield problem("App", f"{error}.", _why_not(error, settings))
        return None
    yield ok("App", f"GitHub takes the key of {info.slug} (App {info.id}).")
    return github


def _why_not(error: GitHubError, settings: Settings) -> str:
    if isinstance(error, RateLimited):
        return f"Run the doctor again in {error.retry_after:.0f} seconds."
    if isinstance(error, Unavailable):
        return (
            f"Check that GITHUB_API_URL ({settings.github_api_url}) is right, and HTTPS_PROXY and REQUESTS_CA_BUNDLE."
        )
    if re.search(r"'(iat|exp)'", str(error)):
        return "This machine's clock is wrong. Synchronise it."
    if error.status == 401:
        return (
            f"The private key is not one of App {settings.github_app_id}'s. Compare GITHUB_APP_ID with the App's"
            " General page, or generate a new key there."
        )
    if error.status == 403:
        return "A proxy or an IP allow list turns this machine away. Have its address allowed."
    return (
        f"{settings.github_web_url} knows no App {settings.github_app_id}. Set GITHUB_APP_ID to the App ID on its"
        " General page, and for Enterprise Server set GITHUB_API_URL."
    )


def permissions(info: AppInfo) -> Iterator[Diagnosis]:
    if lacking := _lacking(info.permissions, PERMISSIONS):
        remedy = f"Grant that in {WHERE}. Each installation must then accept it."
        yield _shortfall("permissions", f"The App lacks {_named(lacking)}.", list(lacking), remedy)
    elif info.permissions["contents"] == "read":
        yield ok("permissions", "Complete. Contents is read-only, so gate merges on the check, not on approvals.")
    else:
        yield ok("permissions", "Complete. Contents is writable, so the App can resolve its threads.")
    if spare := _lacking(PERMISSIONS | {"contents": "write"}, info.permissions):
        yield warning("permissions", f"The App has no use for {_named(spare)}.", f"Take that away in {WHERE}.")


def events(info: AppInfo) -> Iterator[Diagnosis]:
    if lacking := sorted(set(EVENTS) - AUTOMATIC - set(info.events)):
        found = f"The App is not subscribed to {', '.join(lacking)}."
        if "push" in lacking:  # reviews work without it
            found += " A forced push to a base branch can go unnoticed."
        needed = [event for event in lacking if event != "push"]
        yield _shortfall("events", found, needed, f"Tick each in {WHERE}. An event is listed once its permission is.")
    else:
        yield ok("events", "The App is subscribed to all that diffjury acts on.")


def installations(github: App, settings: Settings) -> Generator[Diagnosis, None, list[Installation]]:
    """Returns those whose pull requests are reviewed."""
    if not (every := github.installations()):
        yield problem(
            "installations", "The App is not installed anywhere.", f"Open {github.info.url}/installations/new"
        )
        return []
    allowed = [each for each in every if settings.serves(each.account)]
    if shut_out := [each for each in every if not settings.serves(each.account)]:
        found = f"{_accounts(shut_out)}: not in DIFFJURY_ALLOWED_OWNERS, so ignored."
        yield (warning if allowed else problem)("installations", found, "Add each that is yours to that variable.")
    if suspended := [each for each in allowed if each.suspended]:
        remedy = 'Press "Unsuspend" on the installation, in the account\'s settings.'
        yield problem("installations", f"{_accounts(suspended)}: suspended.", remedy)
    serving = [each for each in allowed if not each.suspended]
    yield from _consent(serving, github.info)
    return serving


def _consent(serving: Sequence[Installation], info: AppInfo) -> Iterator[Diagnosis]:
    """A permission that is added to an App waits for each account's owner."""
    asked = {name: level for name, level in info.permissions.items() if name in PERMISSIONS}
    alike: dict[tuple[tuple[str, str], ...], list[Installation]] = defaultdict(list)
    for each in serving:
        alike[tuple(_lacking(each.permissions, asked).items())].append(each)
    for waiting, group in alike.items():
        if waiting:
            yield _shortfall(
                "installations",
                f"{_accounts(group)}: has not accepted {_named(dict(waiting))}.",
                list(_lacking(group[0].permissions, {name: PERMISSIONS[name] for name, _ in waiting})),
                'An owner of the account must press "Review request" under its installed GitHub Apps.',
            )
        else:
            yield ok("installations", f"{_accounts(group)}: installed, with all that the App asks for.")


def _shortfall(topic: str, found: str, needed: Sequence[str], remedy: str) -> Diagnosis:
    if not set(needed) <= MERGE_QUEUES:
        return problem(topic, found, remedy)
    return warning(topic, found + (" A merge queue would wait for the check in vain." if needed else ""), remedy)


def _lacking(held: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    return {name: level for name, level in wanted.items() if LEVELS.get(held.get(name, ""), 0) < LEVELS.get(level, 0)}


def _named(levels: Mapping[str, str]) -> str:
    return ", ".join(f"{name.replace('_', ' ').capitalize()}: {level}" for name, level in levels.items())


def _accounts(group: Sequence[Installation]) -> str:
    return str(listing([each.account for each in group], most=10))
