"""Whether this service has had a model, which tells lost settings from a choice to run with none.

It is kept outside the vault, so that it outlasts the stored settings as well as the environment's.
"""

from bot.store.database import Database, insert
from bot.store.tables import model_seen


def remember_model(database: Database) -> None:
    database.execute(insert(database.engine, model_seen).values(id=1).on_conflict_do_nothing())


def forget_model(database: Database) -> None:
    database.execute(model_seen.delete())


def had_model(database: Database) -> bool:
    return bool(database.rows(model_seen.select()))
