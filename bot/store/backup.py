"""A copy of the SQLite files, safe to take while the service runs."""

import sqlite3
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa

from bot.jobs.inbox import inbox_url


def back_up(url: sa.URL, folder: Path) -> list[Path]:
    """A job moves from the inbox to the main file, so copying in that order finds it in at least one."""
    sources = [Path(str(each.database)) for each in (inbox_url(url), url)]
    for source in sources:
        if not source.is_file():
            raise FileNotFoundError(f"There is no database at {source}")
        if (folder / source.name).exists():
            raise FileExistsError(f"{folder / source.name} exists already")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return [_copy(source, folder / source.name) for source in sources]


def _copy(source: Path, target: Path) -> Path:
    partial = target.with_name(f"{target.name}.partial")
    partial.touch(mode=0o600)
    with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(partial)) as copy:
        live.backup(copy)
    return partial.rename(target)
