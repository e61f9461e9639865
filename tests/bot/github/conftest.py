import pytest

from bot.github import App


@pytest.fixture
def app(github):
    return App(github.settings())


@pytest.fixture
def repo(app, people):
    return app.repo(people.repository.address)


@pytest.fixture
def pull(people):
    return people.prepare({"rates.py": "LOW = 1\nHIGH = 2\nTOP = 3\n"})
