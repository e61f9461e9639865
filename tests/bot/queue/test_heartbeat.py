import pytest

from bot.queue import heartbeat
from bot.queue.heartbeat import Heartbeat, heartbeat_ages
from bot.store.tables import workers


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(heartbeat, "monotonic", lambda: now[0])
    return now


def started(database, folder):
    worker = Heartbeat(database, folder, expiry=60)
    worker.start()
    return worker


def machines(database, folder):
    """Two workers whose file locks show nothing, so that only their heartbeats count."""
    return started(database, folder / "here"), started(database, folder / ("here" if database.is_sqlite else "there"))


def beat_for(worker, clock, seconds):
    for _ in range(seconds // 5):
        clock[0] += 5
        worker.beat()


def silence(database, worker, seconds):
    database.execute(workers.update().filter_by(id=worker.id).values(seen=database.now() - seconds))


def test_a_worker_on_another_machine_is_dead_once_it_has_been_silent_too_long(database, tmp_path, clock):
    ours, theirs = machines(database, tmp_path)
    beat_for(ours, clock, 60)
    silence(database, theirs, 30)
    assert ours.dead_workers([theirs.id], heartbeat_ages(database)) == set()
    silence(database, theirs, 61)
    assert ours.dead_workers([theirs.id], heartbeat_ages(database)) == {theirs.id}


def test_after_an_outage_the_others_get_time_to_report(database, tmp_path, clock):
    ours, theirs = machines(database, tmp_path)
    beat_for(ours, clock, 60)
    clock[0] += 300
    silence(database, theirs, 300)
    assert ours.dead_workers([], heartbeat_ages(database)) == set()
    beat_for(ours, clock, 25)
    assert ours.dead_workers([], heartbeat_ages(database)) == set()
    beat_for(ours, clock, 15)
    assert ours.dead_workers([], heartbeat_ages(database)) == {theirs.id}


def test_a_stopped_worker_is_dead_at_once_and_a_running_one_is_not(database, tmp_path):
    ours, neighbour, leaver = (started(database, tmp_path / "here") for _ in range(3))
    leaver.stop()
    assert ours.dead_workers([ours.id, neighbour.id, leaver.id], heartbeat_ages(database)) == {leaver.id}
