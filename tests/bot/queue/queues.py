"""A real queue and worker in this process, doing work that a test scripts."""

import threading
import time
from collections import defaultdict

import pytest

from bot.queue.worker import Worker
from bot.service.runtime import Runtime
from bot.service.uninstall import repeated_uninstall_job
from bot.tasks import Job
from bot.types import Repository
from tests.databases import prepare_quickly

SHOP = Repository(installation=7, id=3_000_000_001, owner="acme", name="shop")
BLOG = Repository(installation=77, id=3_000_000_002, owner="umbrella", name="blog")


def job(delivery, ordering_key="pull-1", repository=SHOP, **details):
    return Job(
        kind="review", delivery=delivery, repository=repository, number=1, ordering_key=ordering_key, details=details
    )


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


class Script:
    """Jobs are known by their delivery. One with the detail `held` waits for its gate, then passes a checkpoint."""

    def __init__(self):
        self.started, self.finished, self.given_up = [], [], []
        self.gates = defaultdict(threading.Event)
        self.actions = {}
        self.is_ready = True

    def ready(self):
        return self.is_ready

    def handle(self, job, running):
        self.started.append(job.delivery)
        self.actions.get(job.delivery, lambda running: None)(running)
        if job.details.get("held"):
            assert self.gates.setdefault(job.delivery, threading.Event()).wait(60)
        running.checkpoint()
        self.finished.append(job.delivery)

    def give_up(self, job, running, cause):
        self.given_up.append((job.delivery, str(cause)))

    def after_deletion(self, job, running):
        running.enqueue(repeated_uninstall_job(job.repository.installation))


@pytest.fixture
def runtime(stored_settings):
    settings = stored_settings.model_copy(update={"worker_concurrency": 8, "retry_seconds": 0.001})
    prepare_quickly(settings)
    runtime = Runtime(settings)
    yield runtime
    runtime.close()


@pytest.fixture
def script(runtime):
    script = Script()
    script.worker = Worker(runtime.settings(), runtime.database, runtime.queue, runtime.metrics, script)
    script.worker.start()
    yield script
    for gate in list(script.gates.values()):
        gate.set()
    eventually(lambda: not runtime.queue.busy_workers())
    script.worker.stop(0)
    # A start that lost its job lingers until it has read the outcome, and would retry a dropped database for ever.
    eventually(lambda: not any(thread.name.startswith("dbos-executor") for thread in threading.enumerate()))


def settle(runtime):
    eventually(lambda: not runtime.queue.unfinished() and not runtime.queue.unfinished())
