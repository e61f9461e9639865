import pytest


@pytest.fixture(scope="session")
def backstage(tmp_path_factory):
    from tests.e2e.backstage import Backstage

    with Backstage(tmp_path_factory.mktemp("backstage")) as backstage:
        yield backstage
    assert not backstage.github.complaints


@pytest.fixture
def table(backstage):
    from tests.e2e.talking import Table

    return Table(backstage)
