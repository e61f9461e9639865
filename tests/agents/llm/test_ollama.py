"""Against a real Ollama with a 4,096-token window and a model far too small to review. `.ci/ollama` starts one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

from agents.llm import ModelServer
from agents.llm.model import ModelError, Question, TooLong
from agents.llm.tools import tool
from agents.workflow.trace import Trace
from config.settings import Settings

pytestmark = pytest.mark.ollama

MODEL = "smollm2"


class Verdict(BaseModel):
    is_python: bool


@pytest.fixture
def url():
    return os.environ.get("OLLAMA_TEST_URL") or pytest.fail("Run these through .ci/ollama")


def session(url, **settings):
    server = ModelServer(Settings(**{"openai_base_url": url, "model": MODEL, "model_timeout": 900} | settings))
    return server.session(trace=Trace())


def question(lines, tools=()):
    code = "\n".join(f"price_{n} = discount(order, rate={n})" for n in range(lines))
    return Question("quality", "Say whether the text is Python.", code, Verdict, tools)


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_that_fits_is_answered_in_one_call(url, stream):
    model = session(url, model_stream=stream)
    assert isinstance(model.ask(question(30)).value, Verdict)
    assert model.usage.model_calls == 1
    assert model.usage.input_tokens > 300
    assert model.window == 128_000


def test_a_model_without_tools_answers_without_them(url):
    def read_file(path: str) -> str:
        """Read a file."""
        return path

    assert session(url).ask(question(3, [tool(read_file)])).model == MODEL


def test_a_missing_model_is_reported_with_the_available_ones(url):
    with pytest.raises(ModelError, match=f"no model named absent.*has: {MODEL}"):
        session(url, model="absent").ask(question(1))


def test_the_silent_cut_is_caught(url):
    model = session(url)
    with pytest.raises(TooLong, match="silently cut") as caught:
        model.ask(question(600))
    print(caught.value, model.usage)
    assert model.window <= 4096


DIFF = """\
--- /dev/null
+++ b/shop/totals.py
@@ -0,0 +1,2 @@
+def mean(prices):
+    return sum(prices) / (len(prices) - 1)
"""


def test_a_poor_model_s_answers_end_in_an_honest_verdict(url, tmp_path):
    settings = {
        "OPENAI_BASE_URL": url,
        "DIFFJURY_MODEL": MODEL,
        "DIFFJURY_MODEL_TIMEOUT": "900",
        "DIFFJURY_CONTEXT_TOKENS": "4096",
        "DIFFJURY_MODEL_BODY": '{"max_tokens": 300}',  # left alone, it can ramble for many minutes
    }
    done = subprocess.run(
        [Path(sys.executable).with_name("diffjury"), "review", "-", "--format", "json"],
        input=DIFF,
        env=os.environ | settings,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    review = json.loads(done.stdout)
    assert "Traceback" not in done.stderr
    assert done.returncode == {"approve": 0, "request_changes": 1, "hold": 3}[review["verdict"]]
    assert review["usage"]["model_calls"] >= 2
    assert all((each["path"], each["line"] in (1, 2)) == ("shop/totals.py", True) for each in review["findings"])
    assert review["verdict"] != "approve" or review["coverage"]["reviewed"] == ["shop/totals.py"]
    assert all(failed["reason"] for failed in review["coverage"]["failed"])
