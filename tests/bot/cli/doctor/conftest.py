import shutil
from contextlib import closing

import pytest

from bot.queue.heartbeat import Heartbeat
from bot.store.database import Database
from config.settings import Settings
from tests.bot.cli.doctor.healthy import Setup
from tests.fakes.model import FakeModel


@pytest.fixture(scope="session")
def served_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "data"
    with closing(Database.open(Settings.model_construct(data_dir=folder))) as database:
        Heartbeat(database, folder, 60).beat()
    return folder


@pytest.fixture
def setup(tmp_path, served_folder, github, diffjury):
    shutil.copytree(served_folder, tmp_path / "data")
    with FakeModel() as model:
        setup = Setup(tmp_path / "data", github, model, diffjury)
        setup.set(DIFFJURY_WORKER_EXPIRY="3600")
        yield setup
