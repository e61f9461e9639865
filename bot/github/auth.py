"""The App's own credentials, and the short-lived tokens that it trades them for."""

from datetime import UTC, datetime

from github.Auth import AppAuth

from bot.github.api import Api, Json
from bot.github.expiring import Expiring

TOKEN_MARGIN = 600
"""A token is replaced with this many seconds left, so that one handed to git outlasts the fetch."""


class Renewable(Expiring[str]):
    def token(self) -> str:
        return self.get()

    def reject(self, token: str) -> bool:
        self.discard(token)
        return True


def app_credentials(app_id: str, private_key: str) -> Renewable:
    """Signing costs tens of milliseconds, so a JWT is kept for most of its five minutes."""
    auth = AppAuth(app_id, private_key, jwt_expiry=300)
    return Renewable(lambda: (auth.token, 180))


def installation_credentials(app: Api, installation: int, narrowing: Json) -> Renewable:
    def mint() -> tuple[str, float]:
        grant = app.repeatable("POST", f"/app/installations/{installation}/access_tokens", narrowing)
        life = datetime.fromisoformat(grant["expires_at"]) - datetime.now(UTC)
        return grant["token"], life.total_seconds() - TOKEN_MARGIN

    return Renewable(mint)
