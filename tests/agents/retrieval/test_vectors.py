import pytest

from agents.llm import ModelServer
from agents.retrieval import ParseCache
from agents.workflow.trace import Trace
from tests.fakes.model import FakeModel, Http, failure

DOCUMENTS = {
    "docs/accounts.md": "# Accounts\n\nAfter too many wrong passwords a user is locked out and cannot sign in.\n",
    "docs/billing.md": "# Billing\n\nCustomers get their money back within five days of returning a purchase.\n",
    "docs/theme.md": "# Theme\n\nButtons are blue, and headings use a serif typeface.\n",
}
LOGIN = {"a.py": "def throttle_login(attempts):\n    if attempts.failed > 5:\n        deny_authentication()\n"}


@pytest.fixture
def server():
    with FakeModel() as fake:
        yield fake


def session(server):
    return ModelServer(server.settings(embedding_model="all-MiniLM-L6-v2")).session(trace=Trace())


def serve(server, embed):
    def answer(call):
        return Http(200, {"data": [{"index": n, "embedding": embed(t)} for n, t in enumerate(call.body["input"])]})

    server.intercept = answer


def by_topic(text):
    """Everything is alike, as with models whose similarities are all high, but one topic more so."""
    return [3.0, 1.0, 0.0] if "login" in text or "passwords" in text else [3.0, 0.0, 1.0]


def test_documents_are_embedded_once_and_only_close_ones_are_shown(pull, server):
    serve(server, by_topic)
    parse_cache = ParseCache()
    for _ in range(2):
        assert pull(DOCUMENTS, LOGIN, parse_cache=parse_cache, model=session(server)).paths() == ["docs/accounts.md"]
    assert sum("serif" in text for call in server.calls for text in call.body["input"]) == 1


def test_after_an_embedding_failure_other_searches_work_and_it_is_not_retried(pull, server):
    server.intercept = lambda call: failure(404, "No such model", "model_not_found")
    base = {**DOCUMENTS, "tax.py": "def levy():\n    return 1\n"}
    made = pull(base, {"a.py": "import tax\ntax.levy()\n"}, model=session(server))
    assert made.paths() == made.paths() == ["tax.py"]
    assert len(server.calls) == 1


@pytest.fixture(scope="module")
def minilm():
    import numpy
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.padding = None
    encoder = tokenizer.compile()
    network = InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))

    def embed(text):
        ids = numpy.array([encoder.encode(text).ids], dtype="int64")
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        return network.run(None, inputs)[0][0].mean(axis=0).tolist()

    return embed


@pytest.mark.embeddings
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (LOGIN, ["docs/accounts.md"]),
        ({"a.py": "def refund_order(order):\n    order.buyer.reimburse(order.price)\n"}, ["docs/billing.md"]),
        ({"a.py": "def transpose_matrix(rows):\n    return list(zip(*rows))\n"}, []),
    ],
)
def test_the_real_model_finds_by_meaning_what_keywords_cannot(pull, server, minilm, change, expected):
    serve(server, minilm)
    assert pull(DOCUMENTS, change).paths() == []
    assert pull(DOCUMENTS, change, model=session(server)).paths() == expected
