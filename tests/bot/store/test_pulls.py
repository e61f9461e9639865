import pytest

from agents.types.history import CachedFileReview, Dismissal
from bot.store.pull_state import PullState, StoredReview
from bot.store.pulls import PullStore
from bot.types import Repository
from tests.fakes.branch import Branch

INJECTABLE = 'def find(db, name):\n    return db.execute("SELECT * FROM users WHERE name = \'" + name + "\'")\n'


@pytest.fixture
def stores(database):
    return [PullStore(database, Repository(installation=1, id=2**33 + n, owner="acme", name="shop")) for n in (0, 1)]


def test_a_state_comes_back_whole_and_is_found_by_commit_and_by_content(stores):
    ours, theirs = stores
    branch = Branch()
    review = branch.review({"users.py": INJECTABLE})
    where = {"head": "abc", "base_ref": "main"}
    last = StoredReview(review=review, config=branch.rules, author="author", repository_url="", **where)
    state = PullState(last=last, conclusion="failure", **where)
    ours.save(7, state)
    assert ours.load(7) == state and theirs.load(7) == PullState()
    assert ours.conclusions_at("abc") == {7: "failure"} and not theirs.conclusions_at("abc")
    assert ours.pulls_with_open_findings(review.files["users.py"]) == {7}

    dismissal = Dismissal(finding=review.findings[0], by="writer", reason="It is \0 escaped")
    state.add_dismissals([dismissal])
    state.open = False
    ours.save(7, state)
    assert ours.dismissals_in(review.files.values()) == [dismissal] and not theirs.dismissals_in(review.files.values())
    assert not ours.conclusions_at("abc")


def test_more_cached_reviews_are_recalled_than_fit_in_one_query(stores):
    cached = {f"key{n}": CachedFileReview(model="juror", score=9, note=str(n)) for n in range(5_100)}
    stores[0].remember(cached)
    assert stores[0].recall([*cached, "unknown"]) == cached and not stores[1].recall(["key0"])


def test_a_second_review_of_a_change_keeps_the_findings_of_the_first(stores):
    findings = Branch().review({"users.py": INJECTABLE}).findings
    for found in (findings, findings, ()):
        stores[0].remember({"key": CachedFileReview(model="juror", findings=found)})
        assert stores[0].recall(["key"])["key"].findings == findings != ()


def test_a_rate_limit_counts_a_repeated_use_once_and_expires(stores):
    store = stores[0]
    assert [store.allow("paid", use, limit=2, seconds=600) for use in "aabca"] == [True, True, True, False, True]
    assert all(store.allow("brief", use, limit=1, seconds=-1) for use in "ab")


def test_nothing_is_recalled_while_the_database_is_down(stores):
    store = stores[0]
    store.remember({"key": CachedFileReview(model="juror", score=9, note="")})
    with store.database.write() as connection:
        connection.exec_driver_sql("DROP TABLE readings")
    assert store.recall(["key"]) == {}
