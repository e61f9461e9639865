"""Fixtures for every folder. Their imports wait until a test asks, so that the others start quickly."""

import gc
from contextlib import contextmanager
from functools import cache

import pytest

SLOW_FIRST = ("tests/bot/test_service.py", "tests/e2e/")


def pytest_configure():
    gc.disable()  # until the tests are collected: nearly all that imports make is kept


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def pytest_collection_modifyitems(items):
    """Those that wait for a real server go first, while there are others to keep the cores busy."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW_FIRST))


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since at most times one is waiting."""
    return (yield) + 1


@pytest.fixture(scope="session", autouse=True)
def _keys_are_checked_once():
    """PyJWT checks the App's RSA key for each token that it signs, which takes longer than most tests."""
    from jwt import algorithms

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(algorithms, "load_pem_private_key", cache(algorithms.load_pem_private_key))
        yield


@pytest.fixture
def github(tmp_path):
    """A fake GitHub with no server behind its webhook."""
    from tests.fakes.github import FakeGitHub

    with FakeGitHub(tmp_path / "github") as fake:
        yield fake
    assert not fake.complaints


@pytest.fixture
def people(github):
    """People at work in its repository acme/shop."""
    from tests.fakes.github import People

    return People(github, github.repository("acme"))


@pytest.fixture(scope="session")
def shared_stage(tmp_path_factory):
    from tests.fakes.world import Stage

    with Stage(tmp_path_factory.mktemp("stage"), DIFFJURY_RETRY_SECONDS="1") as stage:
        yield stage


@pytest.fixture
def world(shared_stage):
    """A repository of its own on a server that tests share, since one takes seconds to start."""
    with _watched(shared_stage) as world:
        yield world
        world.leave()


@pytest.fixture
def own_world(tmp_path):
    """With a server of its own: set `own_world.server.env` before the first act, kill it, start it again."""
    from tests.fakes.world import Stage

    with Stage(tmp_path) as stage, _watched(stage) as world:
        yield world


@contextmanager
def _watched(stage):
    """Prints what a failed test needs, and fails one in which the product broke GitHub's schemas."""
    logged = len(stage.server.log)
    stage.github.complaints.clear()
    with stage.world() as world:
        try:
            yield world
        finally:
            print(stage.server.log[logged:][-6000:], *world.repository.installation.calls[-30:], sep="\n")
    assert not stage.github.complaints
