import pytest

from agents.llm import scheduler
from tests.fakes.model import FakeModel


@pytest.fixture
def fake():
    with FakeModel() as fake:
        yield fake


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(scheduler, "FIRST_PAUSE", 0.002)
