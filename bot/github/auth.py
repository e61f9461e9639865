"""The App's JWT, and the short-lived installation tokens that GitHub gives in exchange for it."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from cachetools import TLRUCache
from github.Auth import AppAuth

from bot.github.api import Api, Json

TOKEN_MARGIN = 600
"""A token is replaced when it has this many seconds left, so that it cannot expire during a git fetch."""


class RenewableToken:
    """Caches a token. `fetch` returns a new one and the seconds to keep it. Concurrent callers share one fetch."""

    def __init__(self, fetch: Callable[[], tuple[str, float]]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        # The monotonic clock would stop while a laptop sleeps.
        self._cache: TLRUCache[str, float] = TLRUCache(1, lambda _, seconds, now: now + seconds, timer=time.time)

    def token(self) -> str:
        with self._lock:
            if not (token := next(iter(self._cache), None)):
                token, seconds = self._fetch()
                self._cache[token] = seconds
            return token

    def reject(self, token: str) -> bool:
        with self._lock:
            self._cache.pop(token, None)
        return True


def app_credentials(app_id: str, private_key: str) -> RenewableToken:
    """Signing costs tens of milliseconds, so a JWT is kept for most of its five minutes."""
    auth = AppAuth(app_id, private_key, jwt_expiry=300)
    return RenewableToken(lambda: (auth.token, 180))


def installation_credentials(app: Api, installation: int, scope: Json) -> RenewableToken:
    def fetch() -> tuple[str, float]:
        grant = app.write_with_retry("POST", f"/app/installations/{installation}/access_tokens", scope)
        lifetime = datetime.fromisoformat(grant["expires_at"]) - datetime.now(UTC)
        return grant["token"], lifetime.total_seconds() - TOKEN_MARGIN

    return RenewableToken(fetch)
