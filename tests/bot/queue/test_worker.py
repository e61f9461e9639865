import sqlite3
import threading
import time

import pytest
import sqlalchemy as sa
from dbos import DBOS

from bot.queue import retries
from bot.queue.heartbeat import heartbeat_ages
from bot.types import RateLimited
from tests.bot.queue.queues import BLOG, SHOP, eventually, job, settle


def failing(*errors):
    left = list(errors)

    def action(running):
        if left:
            raise left.pop(0)

    return action


def test_jobs_with_one_key_run_in_order_and_each_delivery_once(runtime, script):
    names = ["z", "m", "a", "q", "b"]
    runtime.inbox.put([job("first", held=True)])
    for name in names * 2:
        runtime.inbox.put([job(name)])
    runtime.inbox.put([job("elsewhere", ordering_key="pull-2")])
    eventually(lambda: script.finished == ["elsewhere"] and "first" in script.started)
    assert sorted(script.started) == ["elsewhere", "first"]

    script.gates["first"].set()
    settle(runtime)
    runtime.inbox.put([job("a"), job("last")])
    settle(runtime)
    assert script.finished == ["elsewhere", "first", *names, "last"]


def test_a_delayed_job_blocks_no_other(runtime, script):
    script.actions["now"] = lambda running: (
        running.enqueue(job("tomorrow"), 86_400),
        running.enqueue(job("soon"), 0.1),
    )
    runtime.inbox.put([job("now"), job("next")])
    eventually(lambda: script.finished == ["now", "next", "soon"] and len(runtime.queue.unfinished()) == 1)
    assert [(each.job.delivery, each.state) for each in runtime.queue.unfinished()] == [("tomorrow", "delayed")]


def test_cancelling_stops_running_waiting_and_delayed_jobs_and_starts_the_next_at_once(runtime, script):
    runtime.inbox.put([job("running", held=True), job("waiting"), job("kept"), job("other", "pull-10", held=True)])
    runtime.inbox.put([job("delayed")], delay=3600)
    eventually(lambda: len(script.started) == 2)
    script.actions["push"] = lambda running: running.cancel("pull-1", unless=lambda job: job.delivery == "kept")
    runtime.inbox.put([job("push", ordering_key="pull-1-desk")])
    eventually(lambda: "kept" in script.finished)

    script.gates["running"].set()
    script.gates["other"].set()
    settle(runtime)
    assert sorted(script.finished) == ["kept", "other", "push"]


def test_a_worker_whose_job_was_taken_over_goes_no_further(runtime, script):
    runtime.inbox.put([job("slow", held=True)])
    eventually(lambda: script.started)
    DBOS.recover_workflows(list(runtime.queue.busy_workers()))
    runtime.inbox.wakeup.notify()
    eventually(lambda: len(script.started) == 2)
    script.gates["slow"].set()
    settle(runtime)
    assert script.finished == ["slow"]


def test_a_busy_repository_does_not_keep_another_waiting(runtime, script):
    runtime.inbox.put([job(f"flood-{n}", ordering_key=f"pull-{n}", held=True) for n in range(12)])
    eventually(lambda: len(script.started) == 7)
    runtime.inbox.put([job("quiet", repository=BLOG)])
    eventually(lambda: script.finished == ["quiet"])
    eventually(lambda: runtime.queue.stats().counts == {"running": 7, "waiting": 5, "delayed": 0})

    for n in range(12):
        script.gates[f"flood-{n}"].set()
    settle(runtime)
    assert len(script.finished) == 13


def test_a_crash_is_tried_again_and_a_rate_limit_is_no_crash(runtime, script):
    limits = [RateLimited("slow down", 403, 0.001)] * 5
    script.actions["flaky"] = failing(KeyError(), *limits, KeyError())
    runtime.inbox.put([job("flaky")])
    eventually(lambda: script.finished == ["flaky"])
    assert script.given_up == []


def test_a_job_that_keeps_crashing_says_so_and_waits_for_the_operator(runtime, script):
    script.actions["poison"] = failing(*[ValueError("private source")] * 5)
    runtime.inbox.put([job("poison")])
    [failed] = eventually(runtime.queue.failed)
    assert script.given_up == [("poison", "The review was interrupted 5 times in a row.")]
    assert (failed.job, failed.crashes, failed.error) == (job("poison"), 5, "ValueError")

    runtime.queue.retry(failed.id, failed.job.model_copy(update={"delivery": "again"}))
    eventually(lambda: script.finished)
    assert runtime.queue.failed() == []


def test_a_job_that_cannot_report_its_failure_stops_trying(runtime, script, monkeypatch):
    monkeypatch.setattr(retries, "MAX_RERUNS", 6)
    script.handle = script.give_up = lambda *arguments: 1 / 0
    runtime.inbox.put([job("hopeless")])
    assert [failed.error for failed in eventually(runtime.queue.failed)] == ["ZeroDivisionError"]


def test_a_job_whose_worker_keeps_dying_is_given_up(runtime, script):
    runtime.inbox.put([job("deadly", held=True)])
    for deaths in range(6):
        eventually(lambda: len(script.started) > deaths)  # noqa: B023
        DBOS.recover_workflows(list(runtime.queue.busy_workers()))
        runtime.inbox.wakeup.notify()
    eventually(runtime.queue.failed)
    assert len(script.started) == 6
    assert script.given_up == [("deadly", "The review was interrupted 6 times in a row.")]


def test_the_failure_is_reported_right_after_the_last_crash(runtime, script, monkeypatch):
    monkeypatch.setattr(retries, "crash_pause", lambda crashes, _: 0 if crashes < retries.MAX_CRASHES else 3600)
    script.handle = lambda job, running: 1 / 0
    runtime.inbox.put([job("poison")])
    eventually(lambda: script.given_up, 15)


def test_a_job_that_ends_while_the_disk_is_full_is_recorded_once_there_is_room(runtime, script):
    if not runtime.database.is_sqlite:
        pytest.skip("DBOS itself waits for a PostgreSQL that is full")
    full = sqlite3.OperationalError("database or disk is full")
    full.sqlite_errorcode, room = sqlite3.SQLITE_FULL, threading.Event()

    def refuse(cursor, statement, *_):
        if script.finished and not room.is_set() and "operation_outputs" in statement and "INSERT" in statement:
            room.set()
            raise full

    sa.event.listen(runtime.database.engine, "do_execute", refuse)
    runtime.inbox.put([job("first"), job("next")])
    settle(runtime)
    assert (room.is_set(), script.finished, runtime.queue.failed()) == (True, ["first", "next"], [])


def test_what_a_running_job_stores_after_an_uninstall_is_swept_at_once(runtime, script):
    runtime.inbox.put([job("late", held=True), job("spared", repository=BLOG)])
    eventually(lambda: len(script.started) == 2)
    runtime.queue.forget(SHOP.installation, unless=lambda job: False)
    handled = []
    script.handle = lambda job, running: handled.append((job.kind, job.repository.installation))
    script.gates["late"].set()
    eventually(lambda: handled)
    settle(runtime)
    assert handled == [("uninstall", SHOP.installation)]


def test_jobs_wait_until_there_is_an_app(runtime, script):
    script.is_ready = False
    runtime.inbox.put([job("early")])
    time.sleep(0.1)
    assert [each.state for each in runtime.queue.unfinished()] == ["waiting"]
    script.is_ready = True
    eventually(lambda: script.finished == ["early"])


def test_draining_finishes_what_runs_and_leaves_what_waits(runtime, script):
    runtime.inbox.put([job("running", held=True), job("waiting")])
    eventually(lambda: script.started)
    threading.Timer(0.3, script.gates["running"].set).start()
    script.worker.stop(60)
    assert script.finished == ["running"]
    assert [(each.job.delivery, each.state) for each in runtime.queue.unfinished()] == [("waiting", "waiting")]
    assert heartbeat_ages(runtime.database) == {}


@pytest.mark.parametrize("how", ["forget", "prune"])
def test_history_is_deleted(runtime, script, how):
    runtime.inbox.put([job("shop"), job("blog", repository=BLOG)])
    settle(runtime)
    if how == "forget":
        runtime.queue.forget(SHOP.installation, unless=lambda job: False)
    else:
        runtime.queue.prune(time.time() + 1)

    script.finished.clear()
    runtime.inbox.put([job("shop"), job("blog", repository=BLOG)])
    settle(runtime)
    assert sorted(script.finished) == (["shop"] if how == "forget" else ["blog", "shop"])


def test_an_urgent_job_does_not_wait_for_a_slot(runtime, script):
    backlog = [job(f"shop{n}", f"pull-{n}", held=True) for n in range(7)] + [job("blog", repository=BLOG, held=True)]
    runtime.inbox.put(backlog)
    eventually(lambda: len(script.started) == 8)
    runtime.inbox.put([job("ordinary", "pull-99"), job("urgent", "urgent")])
    eventually(lambda: script.finished)
    assert script.finished == ["urgent"]
