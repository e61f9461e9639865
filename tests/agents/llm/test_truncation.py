import base64
import hashlib

import pytest

from agents.llm import ModelServer
from agents.llm.model import TooLong
from agents.llm.tokens import clip, estimate
from agents.workflow.trace import Trace
from tests.agents.llm.asking import READ, Cache, code, error_of, question, session
from tests.fakes.model import FakeModel, use

CHINESE = "如果订单已经付款，就不能再修改收货地址。请先检查用户是否有权限，再写入数据库。\n" * 200
MINIFIED = 'function(e,t){var n=e.length,r=0;for(;r<n;r++)if(t(e[r],r)===!1)return{k:r,v:e[r]||"x"};return null},' * 80
PYTHON = '''\
class Basket:
    def total(self, currency: str) -> Decimal:
        """The sum of all lines, less any discount."""
        if not self.lines:
            raise EmptyBasket(f"nothing to pay for in {self.id}")
        return sum(line.price(currency) for line in self.lines) - self.discount

'''
NOISE = hashlib.shake_128(b"seed").digest(3000)
SAMPLES = {
    "python": (PYTHON * 30, 1950),
    "numbered": (code(200), 3200),
    "chinese": (CHINESE, 4800),
    "minified": (MINIFIED, 3440),
    "base64": (base64.b64encode(NOISE).decode(), 2690),
    "hex": (NOISE.hex(), 3431),
}


@pytest.mark.parametrize(("text", "o200k"), SAMPLES.values(), ids=SAMPLES)
def test_the_estimate_is_near_a_real_tokenizer_s_count(text, o200k):
    """The counts are those of tiktoken's o200k_base."""
    assert 0.85 <= estimate(text) / o200k <= 1.45


def test_clipping_counts_tokens_and_says_so():
    clipped = clip(CHINESE, 100, "…")
    assert clipped.endswith("…")
    assert 90 <= estimate(clipped[:-1]) <= 100
    assert clip("short", 100, "…") == "short"


def test_a_question_beyond_the_known_window_costs_no_call(fake):
    assert isinstance(error_of(session(fake, context_tokens=4000), question(CHINESE)), TooLong)
    assert not fake.calls


@pytest.mark.parametrize(
    ("window", "text"), [(4096, code(2000)), (4096, code(220)), (5500, code(500)), (3300, CHINESE)], ids=range(4)
)
def test_a_silent_cut_is_caught_and_its_size_remembered_for_other_reviews(fake, window, text):
    fake.window, cache = window, Cache()
    server = ModelServer(fake.settings())
    error = error_of(server.session(trace=Trace(), cache=cache), question(text))
    assert isinstance(error, TooLong)
    assert f"silently cut the prompt to {window} tokens" in str(error)
    assert not cache.stored
    assert server.session(trace=Trace()).window == window


def test_a_cut_is_caught_when_the_server_counts_only_uncached_tokens(fake):
    fake.count = lambda call: 4096 if call.agent == "probe" else 1500
    assert isinstance(error_of(session(fake), question(code(1000))), TooLong)


def test_a_question_that_the_server_dropped_for_a_tool_s_result_is_caught(fake):
    fake.count = lambda call: 300 + len(call.messages[0]["content"]) // 4 if call.results else call.tokens
    fake.script(use("read_file", path="a.py"))
    assert isinstance(error_of(session(fake), question(code(200), READ)), TooLong)


def uncached(fake):
    def count(call):
        warm = any(other.messages[0] == call.messages[0] for other in fake.calls[:-1])
        return call.tokens // 5 if warm else call.tokens

    return count


COUNTS = {
    "thrifty": lambda fake: lambda call: call.tokens // 2,
    "lavish": lambda fake: lambda call: call.tokens * 2,
    "by characters": lambda fake: lambda call: len(call.prompt) // 4,
    "no usage": lambda fake: lambda call: None,
    "zero": lambda fake: lambda call: 0,
    "made up": lambda fake: lambda call: 1234,
    "uncached only": uncached,
}


@pytest.mark.parametrize("text", [code(400), CHINESE, MINIFIED], ids=["code", "chinese", "minified"])
@pytest.mark.parametrize("count", COUNTS.values(), ids=COUNTS)
def test_a_low_count_without_a_cut_is_probed_once(fake, count, text):
    fake.count = count(fake)
    model = session(fake)
    for _ in range(4):
        assert model.ask(question(text)).value.score == 9
    assert model.window == 128_000
    assert len(fake.of("probe")) <= 3


@pytest.mark.parametrize("count", [None, 0, 1234], ids=["no usage", "zero", "made up"])
def test_a_cut_is_caught_on_a_server_that_counts_nothing(fake, count):
    fake.window, fake.count, cache = 4096, lambda call: count, Cache()
    model = session(fake, cache=cache)
    error = error_of(model, question(code(400)))
    assert isinstance(error, TooLong) and "did not see all" in str(error)
    assert not cache.stored
    assert model.ask(question(code(150))).value.score == 9


def test_an_ordinary_count_is_not_probed(fake):
    session(fake).ask(question(code(400)))
    assert len(fake.calls) == 1


def test_an_inferred_window_applies_to_one_review():
    with FakeModel("azure", window=8192) as fake:
        server = ModelServer(fake.settings())
        model = server.session(trace=Trace())
        error_of(model, question(code(500)))
    assert model.window < 8192
    assert server.session(trace=Trace()).window == 128_000
