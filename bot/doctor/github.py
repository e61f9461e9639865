"""Checks the GitHub App: its key, permissions, events, installations and webhook."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from agents.types.message import listing
from bot.doctor.result import Diagnosis, ok, problem, warning
from bot.github import App, AppInfo, Delivery, Installation, Webhook
from bot.github.manifest import EVENTS, PERMISSIONS
from bot.types import GitHubError, RateLimited, Unavailable
from bot.web.setup.forms import is_private
from config.settings import Settings

LEVELS = {"read": 1, "write": 2, "admin": 3}
MERGE_QUEUES = {"merge_queues", "merge_group"}
"""The permission and event that only a repository with a merge queue needs."""
AUTOMATIC_EVENTS = {"check_run", "check_suite"}
"""GitHub sends these to any App that may write checks."""
PERMISSIONS_PAGE = 'the App\'s settings on GitHub, under "Permissions & events"'


def authenticate(settings: Settings) -> Generator[Diagnosis, None, App | None]:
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
        yield problem("App", f"{error}.", _authentication_remedy(error, settings))
        return None
    yield ok("App", f"GitHub accepts the key of {info.slug} (App {info.id}).")
    return github


def _authentication_remedy(error: GitHubError, settings: Settings) -> str:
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
        return "A proxy or an IP allow list blocks this machine. Allow its address."
    return (
        f"{settings.github_web_url} has no App {settings.github_app_id}. Set GITHUB_APP_ID to the App ID on its"
        " General page, and for Enterprise Server set GITHUB_API_URL."
    )


def permissions(info: AppInfo) -> Iterator[Diagnosis]:
    if missing := _missing(info.permissions, PERMISSIONS):
        remedy = f"Grant that in {PERMISSIONS_PAGE}. Each installation must then accept it."
        yield _report_missing("permissions", f"The App lacks {_describe_permissions(missing)}.", list(missing), remedy)
    elif info.permissions["contents"] == "read":
        yield ok("permissions", "Complete. Contents is read-only, so gate merges on the check, not on approvals.")
    else:
        yield ok("permissions", "Complete. Contents is writable, so the App can resolve its threads.")
    if unused := _missing(PERMISSIONS | {"contents": "write"}, info.permissions):
        yield warning(
            "permissions",
            f"The App does not need {_describe_permissions(unused)}.",
            f"Remove it in {PERMISSIONS_PAGE}.",
        )


def events(info: AppInfo) -> Iterator[Diagnosis]:
    if missing := sorted(set(EVENTS) - AUTOMATIC_EVENTS - set(info.events)):
        message = f"The App is not subscribed to {', '.join(missing)}."
        if "push" in missing:  # reviews work without it
            message += " A forced push to a base branch can go unnoticed."
        needed = [event for event in missing if event != "push"]
        yield _report_missing(
            "events", message, needed, f"Tick each in {PERMISSIONS_PAGE}. An event is listed once its permission is."
        )
    else:
        yield ok("events", "The App is subscribed to every event that diffjury uses.")


def installations(github: App, settings: Settings) -> Generator[Diagnosis, None, list[Installation]]:
    """Checks the installations, and returns those whose pull requests are reviewed."""
    if not (installed := github.installations()):
        yield problem(
            "installations", "The App is not installed anywhere.", f"Open {github.info.url}/installations/new"
        )
        return []
    allowed = [each for each in installed if settings.serves(each.account)]
    if ignored := [each for each in installed if not settings.serves(each.account)]:
        message = f"{_accounts(ignored)}: not in DIFFJURY_ALLOWED_OWNERS, so ignored."
        yield (warning if allowed else problem)("installations", message, "Add your accounts to that variable.")
    if suspended := [each for each in allowed if each.suspended]:
        remedy = 'Press "Unsuspend" on the installation, in the account\'s settings.'
        yield problem("installations", f"{_accounts(suspended)}: suspended.", remedy)
    active = [each for each in allowed if not each.suspended]
    yield from _pending_permissions(active, github.info)
    return active


def _pending_permissions(active: Sequence[Installation], info: AppInfo) -> Iterator[Diagnosis]:
    """Reports permissions that were added to the App, and that an account's owner has not yet accepted."""
    asked = {name: level for name, level in info.permissions.items() if name in PERMISSIONS}
    by_pending: dict[tuple[tuple[str, str], ...], list[Installation]] = defaultdict(list)
    for each in active:
        by_pending[tuple(_missing(each.permissions, asked).items())].append(each)
    for waiting, group in by_pending.items():
        if waiting:
            yield _report_missing(
                "installations",
                f"{_accounts(group)}: has not accepted {_describe_permissions(dict(waiting))}.",
                list(_missing(group[0].permissions, {name: PERMISSIONS[name] for name, _ in waiting})),
                'An owner of the account must press "Review request" under its installed GitHub Apps.',
            )
        else:
            yield ok("installations", f"{_accounts(group)}: installed, with every permission accepted.")


def _report_missing(topic: str, message: str, needed: Sequence[str], remedy: str) -> Diagnosis:
    """Reports a problem, or a warning if ordinary reviews work without what is missing."""
    if not set(needed) <= MERGE_QUEUES:
        return problem(topic, message, remedy)
    return warning(topic, message + (" A merge queue would never get the check." if needed else ""), remedy)


def _missing(granted: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    return {
        name: level for name, level in wanted.items() if LEVELS.get(granted.get(name, ""), 0) < LEVELS.get(level, 0)
    }


def _describe_permissions(levels: Mapping[str, str]) -> str:
    return ", ".join(f"{name.replace('_', ' ').capitalize()}: {level}" for name, level in levels.items())


def _accounts(group: Sequence[Installation]) -> str:
    return str(listing([each.account for each in group], most=10))


MAX_DELIVERIES = 50
ON_GENERAL_PAGE = "on the App's General page"
REDELIVER = 'Then press "Redeliver" on the App\'s Advanced page.'


def webhook(github: App, settings: Settings) -> Generator[Diagnosis, None, None]:
    if not settings.github_webhook_secret:
        remedy = f"Generate a secret, and set it in that variable and {ON_GENERAL_PAGE}."
        yield problem("webhook", "GITHUB_WEBHOOK_SECRET is not set, so every delivery is refused.", remedy)
    if not (hook := github.webhook()):
        yield problem(
            "webhook",
            "The App has no webhook.",
            f'Tick "Active" {ON_GENERAL_PAGE}, and give {_expected_url(settings)}.',
        )
        return
    yield from list(_webhook_problems(hook, settings)) or [
        ok("webhook", f"GitHub signs and sends to {_redacted(hook.url)}.")
    ]


def _webhook_problems(hook: Webhook, settings: Settings) -> Iterator[Diagnosis]:
    address, destination = urlsplit(hook.url), f"GitHub sends to {_redacted(hook.url)}"
    fix_url = f"Unless that forwards to diffjury, give {_expected_url(settings)} {ON_GENERAL_PAGE}."
    if not hook.has_secret:
        remedy = f"Enter the value of GITHUB_WEBHOOK_SECRET {ON_GENERAL_PAGE}."
        yield problem("webhook", "GitHub has no secret to sign with, so every delivery is refused.", remedy)
    if not settings.github_api_url.endswith("/api/v3") and is_private(hook.url):
        remedy = f"Give a public address {ON_GENERAL_PAGE}. docs/setup.md says how to reach a laptop."
        yield problem("webhook", f"{destination}, which it cannot reach from the internet.", remedy)
    elif not address.path.endswith("/webhook"):
        yield warning("webhook", f"{destination}, which does not end in /webhook.", fix_url)
    elif settings.public_url and address.hostname != urlsplit(settings.public_url).hostname:
        yield warning("webhook", f"{destination}, which is not at DIFFJURY_PUBLIC_URL.", fix_url)
    if address.scheme != "https" or not hook.verifies_tls:
        remedy = f'Give an https address and enable "SSL verification" {ON_GENERAL_PAGE}.'
        yield warning("webhook", "Deliveries can be read in transit: TLS is off or unverified.", remedy)


def deliveries(github: App) -> Generator[Diagnosis, None, None]:
    """Checks GitHub's log of deliveries.

    A refused ping is ignored, because GitHub pings a new App before /setup has received the secret.
    """
    listed = github.latest_deliveries(MAX_DELIVERIES)
    if not (latest := [each for each in listed if (each.event, each.status_code) != ("ping", 401)]):
        message = "only a refused ping, which is normal after /setup" if listed else "none"
        remedy = "Open a pull request or comment /review on one, and run the doctor again."
        yield warning("deliveries", f"GitHub lists {message}, so the webhook is untested.", remedy)
        return
    newest, arrived = latest[0], {each.guid for each in latest if each.accepted}
    if not newest.accepted:
        yield problem("deliveries", f"The last one failed: {_describe(newest)}.", f"{_remedy(newest)} {REDELIVER}")
    elif lost := {each.guid: each for each in reversed(latest) if each.guid not in arrived}:
        message = f"The last one arrived, but {len(lost)} before it did not, such as {_describe([*lost.values()][-1])}."
        yield warning("deliveries", message, "A running diffjury asks for them again, unless it answered 400 or 413.")
    else:
        yield ok("deliveries", f"The latest all arrived. The last: {_describe(newest)}.")


def _remedy(failed: Delivery) -> str:
    match failed.status_code:
        case 401:
            return f"The secret {ON_GENERAL_PAGE} is not the service's GITHUB_WEBHOOK_SECRET, or a proxy wants a login."
        case 403 | 407:
            return "A proxy or a firewall blocks GitHub. Allow POST /webhook."
        case 404 | 405:
            return f"The address is wrong. Give one that ends in /webhook {ON_GENERAL_PAGE}."
        case 400:
            return "The delivery could not be read. Its response, on GitHub, says why."
        case 413:
            return "Let your proxy accept bodies of up to 25 MB."
        case 503:
            return "The service or its database was down. /readyz says which."
        case status if 300 <= status < 400:
            return f"GitHub follows no redirect. Give the final address {ON_GENERAL_PAGE}."
        case _:
            return "Start diffjury serve, and check the address, its certificate, and the proxy or tunnel in front."


def _describe(delivery: Delivery) -> str:
    answer = f"HTTP {delivery.status_code}" if delivery.status_code else delivery.status
    return f"{delivery.event} at {delivery.at:%Y-%m-%d %H:%M %Z} ({answer})"


def _expected_url(settings: Settings) -> str:
    return f"{settings.public_url or 'https://YOUR-HOST'}/webhook"


def _redacted(url: str) -> str:
    """Hides the URL's credentials, path and query. A forwarding service uses its path as a password."""
    address = urlsplit(url)
    path = address.path if address.path in ("", "/", "/webhook", "/webhook/") else "/..."
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{path}"
