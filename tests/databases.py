"""Fixtures that run a test once on SQLite and once, marked `postgres`, on a fresh database of a real server."""

import os
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import sqlalchemy as sa
from pydantic import SecretStr

from bot.service.runtime import prepare
from bot.store.database import Database
from config.settings import Settings


@contextmanager
def postgres_database():
    """The URL of an empty database, which is dropped afterwards."""
    assert "DIFFJURY_TEST_DATABASE_URL" in os.environ, "There is no PostgreSQL: run this under .ci/postgres"
    url, name = sa.make_url(os.environ["DIFFJURY_TEST_DATABASE_URL"]), f"test_{uuid.uuid4().hex}"
    server = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    server = server.execution_options(isolation_level="AUTOCOMMIT")
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with server.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@cache
def _prepared_files():
    with TemporaryDirectory() as folder:
        prepare(Settings.model_construct(data_dir=Path(folder)))
        return {path.name: path.read_bytes() for path in Path(folder).glob("*.db*")}


def prepare_quickly(settings):
    """As `prepare`, but a new SQLite database starts as a copy of one that has been through the migrations."""
    if settings.database_url is None and not settings.data_dir.exists():
        settings.data_dir.mkdir(mode=0o700)
        for name, content in _prepared_files().items():
            (settings.data_dir / name).write_bytes(content)
    prepare(settings)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def stored_settings(request, tmp_path):
    """Defaults but for the storage, whatever the environment holds."""
    settings = Settings.model_construct(data_dir=tmp_path / "data")
    if request.param == "sqlite":
        yield settings
    else:
        with postgres_database() as url:
            yield settings.model_copy(update={"database_url": SecretStr(url)})


@pytest.fixture
def database(stored_settings):
    database = Database.open(stored_settings)
    yield database
    database.close()
