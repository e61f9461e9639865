from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from bot.store import migrations
from bot.store.database import Database, database_url
from bot.store.model_seen import had_model

RUN = """INSERT INTO runs (installation, repository, complete, started, seconds, model_calls, input_tokens,
    output_tokens, expires, title, reason, job) VALUES (1, 1, true, 0, 0, {}, 0, 0, 0, '', '',
    '{{"repository": {{"id": 1, "installation": 1, "owner": "acme", "name": "shop"}}}}')"""
PULL = """INSERT INTO pulls (repository, number, installation, record) VALUES (1, 1, 1, '{{"analyzers_only"\\:{}}}')"""


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (RUN.format(2), True),
        (RUN.format(0), False),
        (PULL.format("false"), True),
        (PULL.format("true"), False),
        ("INSERT INTO vault VALUES ('model', 'sealed')", True),
        ("INSERT INTO vault VALUES ('app', 'sealed')", False),
    ],
)
def test_an_older_database_shows_whether_it_had_a_model(stored_settings, row, expected):
    stored_settings.data_dir.mkdir()
    with closing(Database(database_url(stored_settings))) as old, old.changing_schema() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrations.__file__).parent))
        command.upgrade(config, "0005")
        connection.execute(sa.text(row))
    with closing(Database.open(stored_settings)) as upgraded:
        assert had_model(upgraded) is expected
