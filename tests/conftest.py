"""Fixtures for every folder. Their imports wait until a test asks, so that the others start quickly."""

import gc
from contextlib import contextmanager
from functools import cache

import pytest


def pytest_configure():
    gc.disable()  # until the tests are collected: nearly all that imports make is kept


def pytest_collection_finish():
    from agents.files import parser_process

    parser_process.start()  # before any test starts a thread
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


def pytest_sessionfinish():
    gc.freeze()  # or the process goes through all its objects several times more as it ends


def pytest_collection_modifyitems(items):
    """Tests of the shared server are slow, so they go first; and together, so that few workers have to start one."""
    items.sort(key=lambda item: "shared_deployment" not in item.fixturenames)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since at most times one is waiting."""
    return (yield) + 1


@pytest.fixture(scope="session", autouse=True)
def _keys_and_certificates_are_read_once():
    """Each new App checks its RSA key, and each new model client loads the CAs: longer than most tests take."""
    import httpcore2
    from jwt import algorithms

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(algorithms, "load_pem_private_key", cache(algorithms.load_pem_private_key))
        patch.setattr(httpcore2, "default_ssl_context", cache(httpcore2.default_ssl_context))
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
def shared_deployment(tmp_path_factory):
    from tests.fakes.scenario import Deployment

    with Deployment(tmp_path_factory.mktemp("deployment"), DIFFJURY_RETRY_SECONDS="1") as deployment:
        yield deployment


@pytest.fixture
def scenario(shared_deployment):
    """A repository of its own on a server that tests share, since one takes seconds to start."""
    with _watched(shared_deployment) as scenario:
        yield scenario
        scenario.finish()


@pytest.fixture
def own_scenario(tmp_path):
    """With a server of its own: set `own_scenario.server.env` before the first act, kill it, start it again."""
    from tests.fakes.scenario import Deployment

    with Deployment(tmp_path) as deployment, _watched(deployment) as scenario:
        yield scenario


@contextmanager
def _watched(deployment):
    """Prints what a failed test needs, and fails one in which the product broke GitHub's schemas."""
    logged = len(deployment.server.log)
    deployment.github.complaints.clear()
    with deployment.scenario() as scenario:
        try:
            yield scenario
        finally:
            print(deployment.server.log[logged:][-6000:], *scenario.repository.installation.calls[-30:], sep="\n")
    assert not deployment.github.complaints
