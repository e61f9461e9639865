"""Which conventions a reviewer is shown."""

from dataclasses import replace

from agents.retrieval.conventions import MAX_SHOWN, ProposedConvention
from tests.fakes.branch import Branch
from tests.fakes.model import FakeModel


def convention(words, pattern=""):
    return ProposedConvention.of(words, pattern).signed("writer", "")


def test_a_review_gets_the_relevant_conventions_and_a_new_one_invalidates_its_cache():
    oldest = convention("A retry limit is never above three."), convention("Money is whole cents.", "billing\\")
    others = [convention(f"Widget number {number} is blue.") for number in range(2 * MAX_SHOWN)]
    with FakeModel() as model:
        branch = Branch(model)
        branch.review({"billing/charge.py": "RETRY_LIMIT = 5\n"})
        branch.history = replace(
            branch.history, conventions=(*oldest, *others, convention("Retry limits are free.", "web/"))
        )
        branch.review()
        [call] = model.of("quality")
    assert all(each.text in call.prompt for each in (*oldest, others[-1])) and "are free" not in call.prompt
    assert call.prompt.count("Widget number") == MAX_SHOWN - 2
