"""Backs up the SQLite files. It is safe to do while the service runs."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from bot.store.database import inbox_url


def back_up(url: sa.URL, folder: Path) -> list[Path]:
    """Copies the inbox, then the main file. Jobs move in that direction, so each is in at least one copy."""
    sources = [Path(str(each.database)) for each in (inbox_url(url), url)]
    for source in sources:
        if not source.is_file():
            raise FileNotFoundError(f"There is no database at {source}")
        if (folder / source.name).exists():
            raise FileExistsError(f"{folder / source.name} exists already")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as drafts:  # so that a failed back-up leaves no partial files
        copies = [_copy(source, Path(drafts, source.name)) for source in sources]
        return [copy.rename(folder / copy.name) for copy in copies]


def _copy(source: Path, target: Path) -> Path:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(target)) as copy:
        live.backup(copy)
    return target
