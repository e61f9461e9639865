"""Secrets that diffjury makes up for itself, each in a file that only its own user can read."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from config.fields import decode


def read_secret(path: Path) -> str | None:
    try:
        return decode(path.read_bytes()).strip() or None
    except FileNotFoundError:
        return None


def ensure_secret(path: Path) -> str:
    """Processes that start together agree on one, because a link is made whole and never replaces a file."""
    if not path.exists():
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(32), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    if not (secret := read_secret(path)):
        raise OSError(f"{path} is empty. Delete it to have a new one made")
    return secret
