import time
from contextlib import closing

import pytest
from pydantic import SecretStr

from bot.service.maintenance import Maintenance
from bot.service.runtime import Runtime
from bot.service.uninstall import uninstall, uninstall_job
from bot.store.answers import StoredAnswers
from bot.store.database import DAY
from bot.store.runs import Runs
from bot.types import Unavailable
from tests.bot.queue.queues import BLOG, SHOP, job
from tests.bot.web.past import reviewed, trace_saying
from tests.databases import prepare_quickly
from tests.fakes.github import Fault


@pytest.fixture
def runtime(stored_settings, github):
    settings = github.settings(data_dir=stored_settings.data_dir, database_url=stored_settings.database_url)
    prepare_quickly(settings)
    runtime = Runtime(settings)
    yield runtime
    runtime.close()


class Hook:
    """A fake receiver that answers with a given status."""

    def __init__(self, github):
        self.github, self.status, self.heard, self.now = github, 202, [], time.time()
        github.receive = lambda event, payload, guid: self.heard.append(guid) or self.status

    def delivered(self, guid, *statuses):
        for self.status in statuses:
            self.github.deliver("ping", {}, guid)

    def hears(self, maintenance, after=0, answering=202):
        self.heard, self.status, self.now = [], answering, self.now + after
        maintenance.recover_deliveries()
        self.github.flush()
        return sorted(self.heard)


def test_a_missed_delivery_is_asked_for_at_start_and_then_on_a_schedule(runtime, github):
    hook = Hook(github)
    for guid, *statuses in [("fine", 202), ("down", 0, 0), ("full", 503), ("mended", 0, 202), ("malformed", 400)]:
        hook.delivered(guid, *statuses)
    maintenance = Maintenance(runtime, lambda: hook.now)
    assert hook.hears(maintenance) == ["down", "full"]

    hook.delivered("later", 502)
    assert hook.hears(maintenance, after=60) == []
    assert hook.hears(maintenance, after=241) == ["later"]
    assert hook.hears(maintenance, after=301) == []


def test_a_delivery_that_keeps_failing_is_asked_for_less_and_less_until_a_restart(runtime, github):
    hook = Hook(github)
    hook.delivered("lost", 0)
    maintenance = Maintenance(runtime, lambda: hook.now)
    asked = [len(hook.hears(maintenance, after=301, answering=0)) for _ in range(8)]
    assert asked == [1, 1, 0, 1, 0, 0, 0, 1]
    assert hook.hears(Maintenance(runtime, lambda: hook.now)) == ["lost"]


def test_recovery_that_github_interrupts_is_tried_again(runtime, github):
    hook = Hook(github)
    hook.delivered("lost", 0)
    hook.delivered("lost too", 0)
    maintenance = Maintenance(runtime, lambda: hook.now)
    github.faults.append(Fault("GET .*/hook/deliveries", times=100))
    with pytest.raises(Unavailable):
        hook.hears(maintenance)
    github.faults[:] = [Fault(f"POST .*/{github.deliveries[0].id}/attempts", times=100)]
    assert hook.hears(maintenance, after=15) == ["lost too"]
    github.faults.clear()
    assert hook.hears(maintenance, after=15) == ["lost"]


def test_what_has_expired_is_deleted(runtime):
    cache = StoredAnswers(runtime.database, job("opened"))
    cache.put("request", "answer")
    Maintenance(runtime, lambda: time.time() + 6 * DAY).expire()
    assert cache.get("request") == "answer"
    Maintenance(runtime, lambda: time.time() + 8 * DAY).expire()
    assert cache.get("request") is None


def test_a_shorter_time_for_traces_applies_to_those_already_stored(runtime):
    old, new = (reviewed(runtime.database, 1, trace_saying("x"), started=time.time() - age * DAY) for age in (3, 1))
    with closing(Runtime(runtime.settings().model_copy(update={"trace_days": 2}))) as stricter:
        Maintenance(stricter).expire()
    runs = Runs(runtime.database)
    assert runs.trace(old) is None and runs.get(old) and runs.trace(new)


def test_a_review_that_a_budget_held_is_queued_once_when_the_budgets_change(runtime):
    for number, budgets in enumerate([(5, None), runtime.settings().budgets, None], 1):
        reviewed(runtime.database, number, verdict="hold", complete=False, stopped_at_budgets=budgets)
    for _ in range(2):
        Maintenance(runtime).resume_after_budget_change()
    assert [each.job.number for each in runtime.queue.unfinished()] == [1]


class Enqueuing:
    def __init__(self, runtime):
        self.enqueue = lambda job, delay: runtime.inbox.put([job], delay)


def test_every_machine_deletes_its_git_cache_of_what_was_uninstalled(runtime, people, tmp_path):
    url = SecretStr(runtime.database.engine.url.render_as_string(hide_password=False))
    elsewhere = Runtime(runtime.settings().model_copy(update={"data_dir": tmp_path / "elsewhere", "database_url": url}))
    pull, address = people.prepare({"rates.py": "RATE = 1\n"}), people.repository.address
    wanted = {"number": pull.number, "head": pull.head, "base_ref": "main", "default_branch": "main"}
    token = people.github.grant(people.repository.installation)
    with elsewhere.git.open(f"{address.installation}/{address.id}", f"{people.repository.page}.git", token, **wanted):
        assert list(tmp_path.glob("elsewhere/git/*"))

    uninstall(uninstall_job(address.installation, "goodbye"), Enqueuing(runtime), runtime)
    Maintenance(elsewhere).expire()
    elsewhere.close()
    assert list(tmp_path.glob("elsewhere/git/*")) == []


def test_uninstalling_spares_other_installations_and_sweeps_again_later(runtime):
    jobs = [job("shop"), job("blog", repository=BLOG)]
    runtime.inbox.put(jobs)
    runtime.queue.advance(slots=1)
    runtime.inbox.put([job("shop-later")], delay=60)
    caches = [StoredAnswers(runtime.database, each) for each in jobs]
    for cache in caches:
        cache.put("request", "answer")

    uninstall(uninstall_job(SHOP.installation, "goodbye"), Enqueuing(runtime), runtime)
    assert [cache.get("request") for cache in caches] == [None, "answer"]
    left = [(each.job.delivery, each.state) for each in runtime.queue.unfinished()]
    assert left == [("blog", "waiting"), ("goodbye", "delayed")]
