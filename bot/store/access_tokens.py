"""Expiring tokens for browsers. Only digests are stored, so a copy of the database does not give access."""

import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from bot.store.database import DAY, Database, insert
from bot.store.tables import access_tokens, cookie_key

TokenKind = Literal["link", "session", "state"]
LIFETIMES: dict[TokenKind, float] = {"link": DAY, "session": 7 * DAY, "state": 2 * 3600}
LONG_TOKEN = 20
"""An admin token with this many characters cannot be guessed, so sign-in attempts need no limit."""


def ensure_cookie_key(database: Database) -> str:
    """Returns the random key that all machines sign cookies with. Knowing it is not enough to sign in."""
    row = insert(database.engine, cookie_key).values(id=1, key=secrets.token_urlsafe(32))
    if not (rows := database.rows(cookie_key.select())):
        database.execute(row.on_conflict_do_nothing())
        rows = database.rows(cookie_key.select())
    return str(rows[0].key)


@dataclass(frozen=True)
class AccessTokens:
    database: Database
    kind: TokenKind
    bound_to: str = ""
    """A second secret. If it changes, the tokens issued with it stop working."""

    def issue(self, **note: Any) -> str:
        secret = secrets.token_urlsafe(32)
        row = {"digest": self._digest(secret), "kind": self.kind, "expires": time.time() + LIFETIMES[self.kind]}
        self.database.execute(access_tokens.insert().values(**row, note=note))
        return secret

    def note(self, secret: str) -> dict[str, Any] | None:
        """The note that the token was issued with, or None if the token is unknown or expired."""
        with self.database.read() as connection:
            note: dict[str, Any] | None = connection.scalar(
                sa.select(access_tokens.c.note).where(self._matches(secret))
            )
        return note

    def spend(self, secret: str) -> bool:
        """Deletes the token, and returns whether it was valid. Only one caller gets true."""
        return bool(self.database.execute(access_tokens.delete().where(self._matches(secret))))

    def revoke_all(self) -> None:
        self.database.execute(access_tokens.delete().filter_by(kind=self.kind))

    def _matches(self, secret: str) -> sa.ColumnElement[bool]:
        return (access_tokens.c.digest == self._digest(secret)) & (access_tokens.c.expires > time.time())

    def _digest(self, secret: str) -> str:
        return hmac.digest(self.bound_to.encode(), f"{self.kind} {secret}".encode(), "sha256").hex()
