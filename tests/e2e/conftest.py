from contextlib import closing

import pytest


@pytest.fixture(scope="session")
def in_process(tmp_path_factory):
    from tests.e2e.in_process import InProcessBot

    with InProcessBot(tmp_path_factory.mktemp("in_process")) as in_process:
        yield in_process
    assert not in_process.github.complaints


@pytest.fixture(scope="session")
def dashboard(in_process):
    from tests.e2e.dashboard import Dashboard

    with closing(Dashboard(in_process)) as dashboard:
        yield dashboard


@pytest.fixture
def discussion(in_process):
    from tests.e2e.discussion import Discussion

    return Discussion(in_process)
