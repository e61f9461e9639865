"""Fixtures for every folder. Their imports wait until a test asks, so that the others start quickly."""

from contextlib import contextmanager

import pytest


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
