import sqlite3

import pytest

from bot.service.runtime import prepare
from bot.store.backup import back_up
from bot.store.database import database_url
from config.settings import Settings


def test_a_back_up_that_fails_midway_leaves_nothing(tmp_path):
    settings = Settings.model_construct(data_dir=tmp_path / "data")
    prepare(settings)
    for stale in settings.data_dir.glob("diffjury.db-*"):
        stale.unlink()
    (settings.data_dir / "diffjury.db").write_text("damaged" * 1000)
    with pytest.raises(sqlite3.DatabaseError):
        back_up(database_url(settings), tmp_path / "copy")
    assert list((tmp_path / "copy").iterdir()) == []
