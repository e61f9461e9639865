"""A scripted model server on loopback. It shows plumbing, never the quality of a review.

with FakeModel() as model:
    model.flaws.append(Flaw("shop/prices.py", 3, "total - tax"))  # reported whenever the quote is in the prompt
    model.answers["reporter"] = {"overview": "Hi."}               # an agent's standing answer
    model.script(failure(503), use("read_file", path="a.py"), agent="quality")  # its next answers, once each
    model.intercept = lambda call: failure(401, "Bad key")        # for any call; None lets it through
    ...                                                           # point the product at model.env or model.settings()
    assert model.of("quality")[0].prompt

An answer is a dict (sent as JSON), a str (sent as it is), a `Says`, an `Http`, or a function from the `Call` to one.
"""

from tests.fakes.model.script import HANG_UP, Call, Flaw, Http, Says, failure, use
from tests.fakes.model.server import FakeModel

__all__ = ["HANG_UP", "Call", "FakeModel", "Flaw", "Http", "Says", "failure", "use"]
