"""Records that this service has had a model, so that lost settings are not mistaken for a choice to use none.

It is kept outside the vault, so that it survives the loss of the stored settings too.
"""

from bot.store.database import Database, insert
from bot.store.tables import model_seen
from config.settings import Settings


def remember_model(database: Database) -> None:
    database.execute(insert(database.engine, model_seen).values(id=1).on_conflict_do_nothing())


def forget_model(database: Database) -> None:
    database.execute(model_seen.delete())


def had_model(database: Database) -> bool:
    return bool(database.rows(model_seen.select()))


def has_lost_model(database: Database, settings: Settings) -> bool:
    """Whether the service had a model, has none now, and the operator has not allowed that."""
    return not (settings.has_model or settings.allow_no_model) and had_model(database)
