"""One mistake at a time in the settings of the model, or in its server."""

import pytest

from tests.bot.cli.doctor.healthy import CLOSED_ADDRESS, PASSWORD, other_problems
from tests.fakes.github.hub import Fault
from tests.fakes.model import failure

# The mistake, and the status, topic and words with which it must be named.
MISTAKES = {
    "no model": (lambda s: s.set(OPENAI_API_KEY="", OPENAI_BASE_URL=""), "warning model", "only the analyzers"),
    "a wrong API key": (
        lambda s: setattr(s.model, "intercept", lambda call: failure(401, f"Bad {call.headers['authorization']}")),
        "problem model",
        "refused the API key",
    ),
    "no model server": (
        lambda s: s.set(OPENAI_BASE_URL=f"http://me:{PASSWORD}@{CLOSED_ADDRESS}/v1", DIFFJURY_MODEL_TIMEOUT="0.3"),
        "problem model",
        "could not be reached",
    ),
    "no /v1": (lambda s: s.set(OPENAI_BASE_URL=s.model.url.removesuffix("/v1")), "problem model", "ends in /v1"),
    "a wrong name": (lambda s: setattr(s.model, "models", ["juror-2"]), "problem model", "The server has: juror-2"),
    "a wrong name behind a fallback": (
        lambda s: (setattr(s.model, "models", ["spare"]), s.set(DIFFJURY_FALLBACK_MODEL="spare")),
        "problem model",
        "juror (DIFFJURY_MODEL) gave no answer",
    ),
    "a wrong second model": (
        lambda s: (setattr(s.model, "models", ["juror"]), s.set(DIFFJURY_FAST_MODEL="quick")),
        "problem model",
        "quick (DIFFJURY_FAST_MODEL)",
    ),
    "a wrong fallback model": (
        lambda s: (setattr(s.model, "models", ["juror"]), s.set(DIFFJURY_FALLBACK_MODEL="spare")),
        "problem model",
        "name another (DIFFJURY_FALLBACK_MODEL)",
    ),
    "a wrong embedding model": (
        lambda s: (setattr(s.model, "models", ["juror"]), s.set(DIFFJURY_EMBEDDING_MODEL="near")),
        "problem model",
        "DIFFJURY_EMBEDDING_MODEL",
    ),
    "only prose": (lambda s: s.model.answers.update(doctor="Sure!"), "problem model", "stronger model"),
    "prose at first": (lambda s: s.model.script("Sure!"), "warning answers", "second call"),
    "no tools": (lambda s: s.serve("vllm"), "warning tools", "The server refuses them"),
    "a stated window": (lambda s: s.serve("deepseek", 8192), "problem window", "DIFFJURY_CONTEXT_TOKENS to 8192"),
    "a silent cut": (lambda s: s.serve("plain", 4096), "problem window", "reads 4,096 tokens, not 16,000"),
    "a cut with no count": (lambda s: s.serve("plain", 4096, counts=False), "problem window", "about 3,000 tokens"),
    "a small window": (lambda s: s.set(DIFFJURY_CONTEXT_TOKENS="8000"), "warning window", "no tools"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_each_mistake_is_named_with_its_remedy(setup, name):
    make, expected, words = MISTAKES[name]
    make(setup)
    setup.github.faults.append(Fault("/app$", 403, message="Forbidden"))  # GitHub's part would only take time
    assert other_problems(setup.examine(), expected, words) <= {"App"}


def test_a_stored_key_is_fixed_where_it_is_stored_and_the_variable_redirects_nothing(setup):
    setup.store(model={"openai_base_url": setup.model.url, "openai_api_key": "an old key", "model": "juror"})
    setup.set(OPENAI_BASE_URL="", OPENAI_API_KEY="", DIFFJURY_MODEL="")
    setup.model.intercept = lambda call: failure(401, "Bad key")
    results = setup.examine()
    assert not other_problems(results, "problem model", "check the API key at /setup/model")
    assert "OPENAI_API_KEY" not in str(results)

    setup.set(OPENAI_API_KEY="a new key")
    assert other_problems(setup.examine("--no-model"), "warning settings", "OPENAI_API_KEY is not used") == set()


def test_no_key_is_tried_on_the_default_server_while_the_stored_one_is_unknown(setup, monkeypatch):
    monkeypatch.setattr("agents.llm.transport.base_url", lambda settings: setup.model.url)  # in the default's place
    setup.store(model={"openai_base_url": setup.model.url})
    (setup.folder / "encryption-key").unlink()
    setup.set(OPENAI_BASE_URL="")
    assert ("skipped", "model") in [result[:2] for result in setup.examine()] and not setup.model.calls
