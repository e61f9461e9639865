import pytest

from tests.fakes.branch import Branch
from tests.fakes.model import FakeModel


@pytest.fixture
def model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def branch(model):
    return Branch(model)
