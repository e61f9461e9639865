from bot.store.answers import StoredAnswers
from bot.store.tables import answers
from tests.bot.queue.queues import BLOG, job


def test_an_answer_is_kept_for_its_installation_alone(database):
    StoredAnswers(database, job("first")).put("request", "答案")
    assert StoredAnswers(database, job("second")).get("request") == "答案"
    assert StoredAnswers(database, job("second")).get("another request") is None
    assert StoredAnswers(database, job("third", repository=BLOG)).get("request") is None


def test_a_fresh_review_asks_again_but_not_after_a_crash_of_its_own(database):
    StoredAnswers(database, job("opened")).put("request", "old")
    fresh = StoredAnswers(database, job("full"), fresh=True)
    assert fresh.get("request") is None
    fresh.put("request", "new")
    assert StoredAnswers(database, job("full"), fresh=True).get("request") == "new"


def test_a_broken_cache_is_an_empty_one(database):
    answers.drop(database.engine)
    cache = StoredAnswers(database, job("opened"))
    cache.put("request", "lost")
    assert cache.get("request") is None
