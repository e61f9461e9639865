import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bot.store.database import Database, upsert
from bot.store.retention import forget_expired, forget_installation
from bot.store.tables import metadata, workers
from tests.databases import postgres_database


def fill(database, table, *values):
    """A row for each value, which every number and string in that row takes."""
    with database.write() as connection:
        for value in values:
            samples = {sa.Boolean: True, sa.LargeBinary: b"x", sa.JSON: {}, sa.String: str(value), object: value}
            row = {c.name: next(v for kind, v in samples.items() if isinstance(c.type, kind)) for c in table.c}
            connection.execute(table.insert(), row)


def column(database, which):
    with database.read() as connection:
        return sorted(connection.scalars(sa.select(which)))


def test_the_migrations_build_the_tables_that_the_code_declares(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_upsert_sets_only_the_columns_given(database):
    with database.write() as connection:
        upsert(connection, workers, {"id": "a", "seen": 1}, {"id": "b", "seen": 2})
        upsert(connection, workers, {"id": "a", "seen": 3})
        upsert(connection, workers)
    assert column(database, workers.c.seen) == [2, 3]


def test_a_transaction_that_fails_leaves_nothing_even_after_a_lone_statement(database):
    assert database.execute(workers.insert().values(id="kept", seen=1)) == 1
    with pytest.raises(KeyError), database.write() as connection:
        upsert(connection, workers, {"id": "lost", "seen": 1})
        raise KeyError
    assert column(database, workers.c.id) == ["kept"]


@pytest.mark.postgres
def test_a_read_is_retried_when_its_connection_is_lost():
    with (
        postgres_database() as url,
        closing(Database(sa.make_url(url).set(drivername="postgresql+psycopg"))) as database,
    ):
        database.execute(sa.text("CREATE SEQUENCE tries"))
        dies_once = "SELECT CASE WHEN nextval('tries') = 1 THEN pg_terminate_backend(pg_backend_pid()) END, 'read'"
        assert database.rows(sa.text(dies_once)) == [(None, "read")]


def test_many_threads_can_write(database):
    with ThreadPoolExecutor(30) as pool:
        list(pool.map(lambda number: fill(database, workers, number), range(60)))
    assert column(database, workers.c.seen) == list(range(60))


def test_the_clock_of_the_database_is_in_epoch_seconds(database):
    with database.read() as connection:
        assert connection.scalar(sa.select(database.now())) == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(("name", "forget"), [("installation", forget_installation), ("expires", forget_expired)])
def test_every_table_with_the_column_is_swept(database, name, forget):
    swept = [table for table in metadata.sorted_tables if name in table.c]
    for table in swept:
        fill(database, table, 5, 9)
    forget(database, 5 if name == "installation" else 6)
    assert {"answers", "runs", "traces"} < {table.name for table in swept}
    assert {table.name: column(database, table.c[name]) for table in swept} == {table.name: [9] for table in swept}


def test_whatever_is_kept_about_a_repository_can_be_uninstalled():
    assert [
        name for name, table in metadata.tables.items() if "repository" in table.c and "installation" not in table.c
    ] == []


def test_another_applications_table_is_never_swept(database):
    database.execute(sa.text("CREATE TABLE coupons (installation INT, expires INT)"))
    database.execute(sa.text("INSERT INTO coupons VALUES (5, 5)"))
    forget_installation(database, 5)
    forget_expired(database, 6)
    assert database.rows(sa.text("SELECT * FROM coupons")) == [(5, 5)]
