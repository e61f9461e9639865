from bot.queue.retries import review_pause


def test_pauses_grow_and_then_end():
    assert [review_pause(0, retries, 60) for retries in range(7)] == [60, 120, 240, 480, 960, 1920, None]


def test_a_permanent_error_is_not_retried():
    assert review_pause(None, 0, 60) is None


def test_a_spent_budget_is_waited_for_however_many_tries_came_before():
    assert review_pause(50_000, 0, 60) == review_pause(50_000, 30, 60) == 50_000
