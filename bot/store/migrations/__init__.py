"""Alembic's revisions, applied at every start."""

from pathlib import Path

from alembic import command
from alembic.config import Config

from bot.store.database import Database


def migrate(database: Database) -> None:
    with database.changing_schema() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")
