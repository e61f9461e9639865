import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.llm.model import ModelError
from bot.store.budgets import DailyBudget, ReviewBudget
from bot.store.database import DAY, Database
from bot.store.tables import spending

NOON = 20_000.5 * DAY


def daily(database, installation=7, at=NOON):
    return DailyBudget(database, installation, 1000, lambda: at)


def refusal(budget, tokens):
    with pytest.raises(ModelError) as raised:
        budget.reserve(tokens)
    return raised.value


def spend(budget, tokens):
    budget.reserve(tokens)
    budget.settle(tokens, tokens)


def test_a_review_is_charged_what_it_spent_and_stopped_before_it_overspends():
    budget = ReviewBudget(1000)
    budget.reserve(900)
    budget.settle(900, 300)
    spend(budget, 700)
    error = refusal(budget, 1)
    assert "budget of 1,000 tokens" in str(error)
    assert error.retry_after is None


def test_a_call_waits_for_those_in_flight_rather_than_failing():
    budget, order = ReviewBudget(1000), []
    budget.reserve(900)
    threading.Timer(0.05, lambda: (order.append("settled"), budget.settle(900, 100))).start()
    budget.reserve(900)
    assert order == ["settled"]


def test_a_call_waits_for_the_review_s_own_calls_to_free_the_daily_budget(database):
    budget = ReviewBudget(10_000, daily(database))
    budget.reserve(900)
    threading.Timer(0.05, budget.settle, (900, 100)).start()
    budget.reserve(900)
    assert not budget.refused


def test_a_call_that_the_daily_budget_refuses_costs_the_review_nothing(database):
    spend(daily(database), 600)
    budget = ReviewBudget(500, daily(database))
    refusal(budget, 500)
    spend(budget, 400)
    assert "daily budget" in str(refusal(budget, 100))


def test_the_daily_budget_is_per_installation_and_resets_at_midnight(database):
    spend(daily(database), 1000)
    assert refusal(daily(database), 1).retry_after == DAY / 2 + 1
    spend(daily(database, installation=8), 1000)
    spend(daily(database, at=NOON + DAY / 2), 1000)


def test_reserved_tokens_may_come_back_soon_unless_their_process_died(database):
    daily(database).reserve(900)
    assert refusal(daily(database), 200).retry_after == 30
    assert refusal(daily(database, at=NOON + 3600), 200).retry_after == 11 * 3600 + 1


def test_a_call_larger_than_the_daily_budget_is_not_tried_again(database):
    assert refusal(daily(database), 1001).retry_after is None


def test_processes_together_never_exceed_the_daily_budget(database):
    processes = [Database(database.engine.url) for _ in range(4)]

    def granted(number):
        try:
            daily(processes[number % 4]).reserve(30)
        except ModelError:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(granted, range(60))) == 33
    for each in processes:
        each.close()


def test_no_call_is_made_when_the_budget_cannot_be_read(database):
    spending.drop(database.engine)
    assert refusal(daily(database), 1).retry_after == 30
