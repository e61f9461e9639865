"""Checks the GitHub App: its key, permissions, events, installations and webhook."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from urllib.parse import urlsplit

from agents.types.message import listing
from bot.doctor.result import Button, Diagnosis, Link, ok, problem, warning
from bot.github import App, AppInfo, Delivery, Installation, Webhook
from bot.github.manifest import EVENTS, PERMISSIONS
from bot.types import GitHubError, RateLimited, Unavailable
from config.settings import Settings, is_enterprise_server, is_private

LEVELS = {"read": 1, "write": 2, "admin": 3}
MERGE_QUEUES = {"merge_queues", "merge_group"}
"""The permission and event that only a repository with a merge queue needs."""
AUTOMATIC_EVENTS = {"check_run", "check_suite"}
"""GitHub sends these to any App that may write checks."""
PERMISSIONS_PAGE = 'the App\'s settings on GitHub, under "Permissions & events"'
NOT_INSTALLED = "The App is not installed anywhere."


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
        yield problem("App", f"{error}.", *_authentication_remedy(error, settings))
        return None
    yield ok("App", f"GitHub accepts the key of {info.slug} (App {info.id}), which belongs to {info.owner}.")
    return github


def _authentication_remedy(error: GitHubError, settings: Settings) -> tuple[str, Button | None]:
    app, is_stored = f"App {settings.github_app_id}", settings.is_stored("github_private_key")
    if isinstance(error, RateLimited):
        return f"Check again in {error.retry_after:.0f} seconds.", None
    if isinstance(error, Unavailable):
        address = f"{settings.place('github_api_url')} ({settings.github_api_url})"
        return f"Check that {address} is right, and HTTPS_PROXY and REQUESTS_CA_BUNDLE.", None
    if re.search(r"'(iat|exp)'", str(error)):
        return "This machine's clock is wrong. Synchronise it.", None
    if error.status == 403:
        return "A proxy or an IP allow list blocks this machine. Allow its address.", None
    if error.status == 401 and is_stored:
        remedy = f"The key that /setup stored was deleted on GitHub, or {app} was. Create another App at /setup/app."
        return remedy, "replace_app"
    if error.status == 401:
        remedy = "Compare GITHUB_APP_ID with the App's General page, or generate a new key there."
        return f"The private key is not one of {app}'s. {remedy}", None
    if is_stored:
        return f"{settings.github_web_url} no longer has {app}. Create another at /setup/app.", "replace_app"
    remedy = "Set GITHUB_APP_ID to the App ID on its General page, and for Enterprise Server set GITHUB_API_URL."
    return f"{settings.github_web_url} has no {app}. {remedy}", None


def permissions(info: AppInfo) -> Iterator[Diagnosis]:
    if missing := _missing(info.permissions, PERMISSIONS):
        remedy = f"Grant that in {PERMISSIONS_PAGE}. Each installation must then accept it."
        message = f"The App lacks {_describe_permissions(missing)}."
        yield _report_missing("permissions", message, list(missing), remedy, _permissions_link(info))
    elif info.permissions["contents"] == "read":
        yield ok("permissions", "Complete. Contents is read-only, so gate merges on the check, not on approvals.")
    else:
        yield ok("permissions", "Complete. Contents is writable, so the App can resolve its threads.")
    if unused := _missing(PERMISSIONS | {"contents": "write"}, info.permissions):
        yield warning(
            "permissions",
            f"The App does not need {_describe_permissions(unused)}.",
            f"Remove it in {PERMISSIONS_PAGE}.",
            _permissions_link(info),
        )


def events(info: AppInfo) -> Iterator[Diagnosis]:
    if missing := sorted(set(EVENTS) - AUTOMATIC_EVENTS - set(info.events)):
        message = f"The App is not subscribed to {', '.join(missing)}."
        if "push" in missing:  # reviews work without it
            message += " A forced push to a base branch can go unnoticed."
        needed = [event for event in missing if event != "push"]
        remedy = f"Tick each in {PERMISSIONS_PAGE}. An event is listed once its permission is."
        yield _report_missing("events", message, needed, remedy, _permissions_link(info))
    else:
        yield ok("events", "The App is subscribed to every event that diffjury uses.")


def _permissions_link(info: AppInfo) -> Link:
    return Link("Edit on GitHub", f"{info.settings_url}/permissions")


def installations(github: App, settings: Settings) -> Generator[Diagnosis, None, list[Installation]]:
    """Checks the installations, and returns those whose pull requests are reviewed."""
    if not (installed := github.installations()):
        link = Link("Install on GitHub", f"{github.info.url}/installations/new")
        yield problem("installations", NOT_INSTALLED, "Choose its repositories on GitHub.", link)
        return []
    allowed = [each for each in installed if settings.serves(each.account)]
    if ignored := [each for each in installed if not settings.serves(each.account)]:
        message = f"{_accounts(ignored)}: not in DIFFJURY_ALLOWED_OWNERS, so ignored."
        yield (warning if allowed else problem)("installations", message, "Add your accounts to that variable.")
    if suspended := [each for each in allowed if each.suspended]:
        remedy = 'Press "Unsuspend" on the installation, in the account\'s settings.'
        yield problem(
            "installations", f"{_accounts(suspended)}: suspended.", remedy, Link("Open on GitHub", suspended[0].url)
        )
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
                Link("Review on GitHub", group[0].url),
            )
        else:
            yield ok("installations", f"{_accounts(group)}: installed, with every permission accepted.")


def _report_missing(topic: str, message: str, needed: Sequence[str], remedy: str, link: Link) -> Diagnosis:
    """Reports a problem, or a warning if ordinary reviews work without what is missing."""
    if not set(needed) <= MERGE_QUEUES:
        return problem(topic, message, remedy, link)
    return warning(topic, message + (" A merge queue would never get the check." if needed else ""), remedy, link)


def _missing(granted: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    return {
        name: level for name, level in wanted.items() if LEVELS.get(granted.get(name, ""), 0) < LEVELS.get(level, 0)
    }


def _describe_permissions(levels: Mapping[str, str]) -> str:
    return ", ".join(f"{name.replace('_', ' ').capitalize()}: {level}" for name, level in levels.items())


def _accounts(group: Sequence[Installation]) -> str:
    return str(listing([each.account for each in group], limit=10))


MAX_DELIVERIES = 50
ON_GENERAL_PAGE = "on the App's General page"
REDELIVER = "Then have GitHub deliver it again."


def webhook(github: App, settings: Settings) -> Generator[Diagnosis, None, None]:
    if not settings.github_webhook_secret:
        remedy = f"Generate a secret, and set it in that variable and {ON_GENERAL_PAGE}."
        yield problem("webhook", "GITHUB_WEBHOOK_SECRET is not set, so every delivery is refused.", remedy)
    if not (hook := github.webhook()):
        yield problem(
            "webhook",
            "The App has no webhook.",
            f'Tick "Active" {ON_GENERAL_PAGE}, and give {_expected_url(settings)}.',
            Link("Edit on GitHub", github.info.settings_url),
        )
        return
    yield from list(_webhook_problems(hook, settings)) or [
        ok("webhook", f"GitHub signs and sends to {_redacted(hook.url)}.")
    ]


def _webhook_problems(hook: Webhook, settings: Settings) -> Iterator[Diagnosis]:
    address, destination = urlsplit(hook.url), f"GitHub sends to {_redacted(hook.url)}"
    fix_url = f"Unless that forwards to diffjury, give {_expected_url(settings)} {ON_GENERAL_PAGE}."
    if not hook.has_secret:
        remedy = f"Give GitHub {settings.place('github_webhook_secret')}."
        yield problem(
            "webhook", "GitHub has no secret to sign with, so every delivery is refused.", remedy, "send_secret"
        )
    if not is_enterprise_server(settings.github_api_url) and is_private(hook.url):
        remedy = f"Give a public address {ON_GENERAL_PAGE}. docs/setup.md says how to reach a laptop."
        yield problem("webhook", f"{destination}, which it cannot reach from the internet.", remedy, "change_address")
    elif not address.path.endswith("/webhook"):
        yield warning("webhook", f"{destination}, which does not end in /webhook.", fix_url, "change_address")
    elif settings.public_url and address.hostname != urlsplit(settings.public_url).hostname:
        yield warning("webhook", f"{destination}, which is not at DIFFJURY_PUBLIC_URL.", fix_url, "change_address")
    if address.scheme != "https" or not hook.verifies_tls:
        remedy = f'Give an https address and enable "SSL verification" {ON_GENERAL_PAGE}.'
        yield warning(
            "webhook",
            "Deliveries can be read in transit: TLS is off or unverified.",
            remedy,
            None if address.scheme == "https" else "change_address",
        )


def deliveries(github: App, settings: Settings) -> Generator[Diagnosis, None, None]:
    """Checks GitHub's log of deliveries."""
    listed = github.latest_deliveries(MAX_DELIVERIES)
    if not (latest := [each for each in listed if not _is_refused_ping(each)]):
        message = "only a refused ping, which is normal after /setup" if listed else "none"
        remedy = "Open a pull request or comment /review on one, and check again."
        yield warning("deliveries", f"GitHub lists {message}, so the webhook is untested.", remedy)
        return
    newest = latest[0]
    if not newest.accepted:
        remedy, button = _remedy(newest, settings)
        yield problem("deliveries", f"The last one failed: {_describe(newest)}.", f"{remedy} {REDELIVER}", button)
    elif lost := undelivered(latest):
        message = f"The last one arrived, but {len(lost)} before it did not, such as {_describe(lost[-1])}."
        remedy = "A running diffjury asks for them again, unless it answered 400 or 413."
        yield warning("deliveries", message, remedy, "redeliver")
    else:
        yield ok("deliveries", f"The latest all arrived. The last: {_describe(newest)}.")


def undelivered(listed: Sequence[Delivery]) -> list[Delivery]:
    """Returns the last attempt at each event that never arrived, oldest first. `listed` has the newest first."""
    arrived = {each.guid for each in listed if each.accepted or _is_refused_ping(each)}
    return list({each.guid: each for each in reversed(listed) if each.guid not in arrived}.values())


def _is_refused_ping(delivery: Delivery) -> bool:
    """Whether it is a refused ping, which is normal: GitHub sends one before /setup has received the secret."""
    return (delivery.event, delivery.status_code) == ("ping", 401)


def _remedy(failed: Delivery, settings: Settings) -> tuple[str, Button | None]:
    match failed.status_code:
        case 401:
            secret = settings.place("github_webhook_secret")
            return (
                f"GitHub does not sign with {secret}, or a proxy wants a login. Give GitHub that secret.",
                "send_secret",
            )
        case 403 | 407:
            return "A proxy or a firewall blocks GitHub. Allow POST /webhook.", "redeliver"
        case 404 | 405:
            return "The address is wrong. Give the App one that ends in /webhook.", "change_address"
        case 400:
            return "The delivery could not be read. Its response, on GitHub, says why.", "redeliver"
        case 413:
            return "Let your proxy accept bodies of up to 25 MB.", "redeliver"
        case 503:
            return "The service or its database was down. /readyz says which.", "redeliver"
        case status if 300 <= status < 400:
            return "GitHub follows no redirect. Give the App the final address.", "change_address"
        case _:
            remedy = "Check the address, its certificate, the proxy or tunnel, and that diffjury serve is running."
            return remedy, "change_address"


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
