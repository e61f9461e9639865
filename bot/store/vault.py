"""The settings that the set-up page stores, encrypted with a key that is not in the database, and key files."""

import base64
import hashlib
import json
import os
import secrets
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, Literal

from cryptography.fernet import Fernet, InvalidToken

from bot.store.database import Database, insert, upsert
from bot.store.tables import vault
from config.fields import decode
from config.settings import Settings

Group = Literal["app", "model", "choices"]
VaultValues = dict[str, Any]
"""The keys are field names of `Settings`."""

KEY_FILE = "encryption-key"


class CannotDecrypt(Exception):
    """The database holds settings that this process cannot decrypt."""


class Vault:
    def __init__(self, database: Database, environment: Settings) -> None:
        self._database = database
        self._given_key = environment.encryption_key and environment.encryption_key.get_secret_value()
        self._key_file = environment.data_dir / KEY_FILE

    def read(self) -> dict[Group, VaultValues]:
        with self._database.read() as connection:
            rows = connection.execute(vault.select()).all()
        return {row.name: self._decrypt(row.sealed) for row in rows}

    def write(self, group: Group, values: VaultValues) -> None:
        row = {"name": group, "sealed": self._encrypt(values)}
        with self._database.write() as connection:
            upsert(connection, vault, row)

    def add(self, group: Group, values: VaultValues) -> bool:
        """Stores the group unless it exists, and returns whether it was stored."""
        row = insert(self._database.engine, vault).values(name=group, sealed=self._encrypt(values))
        return bool(self._database.execute(row.on_conflict_do_nothing()))

    def forget(self, group: Group) -> None:
        self._database.execute(vault.delete().filter_by(name=group))

    def ensure_key(self) -> str:
        """Returns the key, and creates one if needed. Raises `CannotDecrypt` if stored rows need a different key."""
        self.read()
        return self._given_key or ensure_secret(self._key_file)

    def seal(self, secret: str) -> str:
        """Encrypts a secret that a form must carry to its next try."""
        return self._encrypt({"typed": secret})

    def unseal(self, sealed: str) -> str | None:
        """Returns what `seal` was given, or None for any other text."""
        with suppress(CannotDecrypt, ValueError):
            return self._decrypt(sealed).get("typed")
        return None

    def _encrypt(self, values: VaultValues) -> str:
        return _cipher(self.ensure_key()).encrypt(json.dumps(values).encode()).decode()

    def _decrypt(self, sealed: str) -> VaultValues:
        if key := self._given_key or read_secret(self._key_file):
            try:
                values: VaultValues = json.loads(_cipher(key).decrypt(sealed))
            except InvalidToken:
                cause = f"{'DIFFJURY_ENCRYPTION_KEY' if self._given_key else self._key_file} holds another key"
            else:
                return values
        else:
            cause = f"DIFFJURY_ENCRYPTION_KEY is not set and there is no {self._key_file}"
        raise CannotDecrypt(
            f"The settings in the database cannot be decrypted: {cause}. Set DIFFJURY_ENCRYPTION_KEY to the key that"
            " /setup stored them under. If that is lost, run DELETE FROM vault in the database and set up again."
        )


@lru_cache(4)
def _cipher(key: str) -> Fernet:
    """Derives a cipher from any text. It uses PBKDF2, because the text may be a weak password."""
    return Fernet(base64.urlsafe_b64encode(hashlib.pbkdf2_hmac("sha256", key.encode(), b"diffjury vault", 200_000)))


def read_secret(path: Path) -> str | None:
    try:
        return decode(path.read_bytes()).strip() or None
    except FileNotFoundError:
        return None


def ensure_secret(path: Path) -> str:
    """Reads the secret in a file, first creating a random one that only this user can read.

    Processes that start together get the same secret, because `os.link` is atomic and never replaces a file.
    """
    if not path.exists():
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    if not (secret := read_secret(path)):
        raise OSError(f"{path} is empty. Delete it to have a new one made")
    return secret
