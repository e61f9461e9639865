import pytest

from agents.llm.model import ModelError
from agents.types.message import text
from bot.service.runtime import Runtime
from bot.store.database import Database
from bot.store.runs import Runs
from bot.types import Unavailable
from tests.bot.queue.queues import job


@pytest.fixture
def runtime(github, tmp_path):
    settings = github.settings(data_dir=tmp_path, database_url=None, openai_api_key=None, openai_base_url=None)
    Database.open(settings).close()
    runtime = Runtime(settings)
    yield runtime
    runtime.close()


def test_a_run_that_fails_still_leaves_its_trace(runtime):
    services, runs = runtime.services(), Runs(runtime.database)
    with pytest.raises(Unavailable), services.open_run(job("opened"), None, title="Prices", person="ada") as run:  # noqa: SIM117
        with run.trace.span("step", "publish"):
            raise Unavailable("GitHub answered 502")
    record = runs.get(run.id)
    assert (record.verdict, record.complete, record.error) == (None, False, "Unavailable: GitHub answered 502")
    assert [(span.name, span.error) for span in runs.trace(record.id)] == [("publish", "Unavailable")]


def test_a_run_that_fails_in_the_model_says_why(runtime):
    with pytest.raises(ModelError), runtime.services().open_run(job("opened"), None, title="Prices", person="ada"):
        raise ModelError(text("The key was refused."))
    assert Runs(runtime.database).get(1).error == "The key was refused."


def test_services_follow_the_settings(runtime, monkeypatch):
    before = runtime.services()
    assert runtime.services() is before and before.models is None
    changed = runtime.settings().model_copy(update={"openai_base_url": f"{runtime.settings().github_api_url}/v1"})
    monkeypatch.setattr(runtime.live, "now", lambda: changed)
    assert runtime.services().models is not None
    assert runtime.services().parse_cache is before.parse_cache
