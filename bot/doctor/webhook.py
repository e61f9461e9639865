"""The webhook. Only GitHub can tell whether it gets through, so its log of deliveries is the witness."""

from collections.abc import Generator, Iterator
from urllib.parse import urlsplit

from bot.doctor.result import Diagnosis, ok, problem, warning
from bot.github import App, Delivery, Webhook
from bot.web.setup.forms import is_private
from config.settings import Settings

DELIVERIES = 50
WHERE = "on the App's General page"
AGAIN = 'Then press "Redeliver" on the App\'s Advanced page.'


def configuration(github: App, settings: Settings) -> Generator[Diagnosis, None, None]:
    if not settings.github_webhook_secret:
        remedy = f"Make up a secret, and put it both there and {WHERE}."
        yield problem("webhook", "GITHUB_WEBHOOK_SECRET is not set, so every delivery is refused.", remedy)
    if not (hook := github.webhook()):
        yield problem("webhook", "The App has no webhook.", f'Tick "Active" {WHERE}, and give {_expected(settings)}.')
        return
    yield from list(_faults(hook, settings)) or [ok("webhook", f"GitHub signs and sends to {_shown(hook.url)}.")]


def _faults(hook: Webhook, settings: Settings) -> Iterator[Diagnosis]:
    address, sends = urlsplit(hook.url), f"GitHub sends to {_shown(hook.url)}"
    correct = f"Unless that forwards to diffjury, give {_expected(settings)} {WHERE}."
    if not hook.has_secret:
        remedy = f"Enter the value of GITHUB_WEBHOOK_SECRET {WHERE}."
        yield problem("webhook", "GitHub has no secret to sign with, so every delivery is refused.", remedy)
    if not settings.github_api_url.endswith("/api/v3") and is_private(hook.url):
        remedy = f"Give a public address {WHERE}. docs/setup.md says how to reach a laptop."
        yield problem("webhook", f"{sends}, which it cannot reach from the internet.", remedy)
    elif not address.path.endswith("/webhook"):
        yield warning("webhook", f"{sends}, which does not end in /webhook.", correct)
    elif settings.public_url and address.hostname != urlsplit(settings.public_url).hostname:
        yield warning("webhook", f"{sends}, which is not at DIFFJURY_PUBLIC_URL.", correct)
    if address.scheme != "https" or not hook.verifies_tls:
        remedy = f'Give an https address and enable "SSL verification" {WHERE}.'
        yield warning("webhook", "Deliveries can be read on their way: TLS is off or unverified.", remedy)


def deliveries(github: App) -> Generator[Diagnosis, None, None]:
    """GitHub pings a new App before /setup has been handed the secret, so a refused ping proves nothing."""
    listed = github.latest_deliveries(DELIVERIES)
    if not (latest := [each for each in listed if (each.event, each.status_code) != ("ping", 401)]):
        found = "only a refused ping, which is normal after /setup" if listed else "none"
        remedy = "Open a pull request or comment /review on one, and run the doctor again."
        yield warning("deliveries", f"GitHub lists {found}, so the webhook is untested.", remedy)
        return
    newest, arrived = latest[0], {each.guid for each in latest if each.accepted}
    if not newest.accepted:
        yield problem("deliveries", f"The last one failed: {_told(newest)}.", f"{_remedy(newest)} {AGAIN}")
    elif lost := {each.guid: each for each in reversed(latest) if each.guid not in arrived}:
        found = f"The last one arrived, but {len(lost)} before it did not, such as {_told([*lost.values()][-1])}."
        yield warning("deliveries", found, "A running diffjury asks for them again, unless it answered 400 or 413.")
    else:
        yield ok("deliveries", f"The latest all arrived. The last: {_told(newest)}.")


def _remedy(failed: Delivery) -> str:
    match failed.status_code:
        case 401:
            return f"The secret {WHERE} is not the service's GITHUB_WEBHOOK_SECRET, or a proxy asks for a sign-in."
        case 403 | 407:
            return "A proxy or a firewall turns GitHub away. Let POST /webhook through."
        case 404 | 405:
            return f"The address is wrong. Give one that ends in /webhook {WHERE}."
        case 400:
            return "The delivery could not be read. Its response, on GitHub, says why."
        case 413:
            return "Let your proxy take bodies of up to 25 MB."
        case 503:
            return "The service or its database was down. /readyz says which."
        case status if 300 <= status < 400:
            return f"GitHub follows no redirect. Give the final address {WHERE}."
        case _:
            return "Start diffjury serve, and check the address, its certificate, and the proxy or tunnel in front."


def _told(delivery: Delivery) -> str:
    answer = f"HTTP {delivery.status_code}" if delivery.status_code else delivery.status
    return f"{delivery.event} at {delivery.at:%Y-%m-%d %H:%M %Z} ({answer})"


def _expected(settings: Settings) -> str:
    return f"{settings.public_url or 'https://YOUR-HOST'}/webhook"


def _shown(url: str) -> str:
    """A forwarder's path or query is its password."""
    address = urlsplit(url)
    path = address.path if address.path in ("", "/", "/webhook", "/webhook/") else "/..."
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{path}"
