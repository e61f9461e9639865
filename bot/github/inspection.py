"""What only the doctor asks of GitHub."""

from dataclasses import dataclass, replace

from bot.github.api import Api, Connections
from bot.github.app import READ_ONLY
from bot.github.auth import app_credentials, installation_credentials
from bot.github.errors import NotFound
from config.settings import Settings


@dataclass(frozen=True)
class Webhook:
    url: str
    has_secret: bool
    verifies_tls: bool


def webhook(settings: Settings) -> Webhook | None:
    """None if the App has none. GitHub tells whether there is a secret, and never what it is."""
    try:
        hook = _as_app(settings).get("/app/hook/config")
    except NotFound:
        return None
    if not hook.get("url"):
        return None
    return Webhook(hook["url"], bool(hook.get("secret")), str(hook.get("insecure_ssl")) != "1")


def any_repository(settings: Settings, installation: int) -> tuple[str, str] | None:
    """The full name of one of the installation's repositories, and a token that can only read."""
    app = _as_app(settings)
    reader = replace(app, credentials=installation_credentials(app, installation, READ_ONLY))
    listed = reader.get("/installation/repositories", per_page=1)["repositories"]
    return (listed[0]["full_name"], reader.credentials.token()) if listed else None


def _as_app(settings: Settings) -> Api:
    assert settings.github_app_id and settings.github_private_key
    credentials = app_credentials(settings.github_app_id, settings.github_private_key.get_secret_value())
    return Api(Connections(settings.github_api_url), credentials)
