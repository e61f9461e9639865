"""The real jobs in this process, on a queue that the test advances, so that it can stop between any two writes."""

import json
from contextlib import ExitStack, suppress
from itertools import count
from unittest import mock

import sqlalchemy as sa

from bot.github.webhooks import jobs_for
from bot.pulls.context import Services
from bot.service.dispatch import give_up_task, run_task
from bot.service.runtime import Runtime
from bot.store.database import Database
from bot.store.tables import metadata
from bot.tasks import Superseded
from tests.fakes.github import FakeGitHub, People
from tests.fakes.model import FakeModel


class Killed(BaseException):
    """The process died."""


def _count_with_tools(call):
    """A count that looks too low is probed once, and that call would fall to whichever test came first."""
    return call.tokens + len(json.dumps(call.body.get("tools", []))) * 2 // 7


class InProcessBot(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.github, self.model = self.enter_context(FakeGitHub(folder / "github")), self.enter_context(FakeModel())
        self.model.count = _count_with_tools
        model = {"openai_base_url": self.model.url, "openai_api_key": "key", "model": "juror"}
        self.settings = self.github.settings(data_dir=folder / "data", **model)
        Database.open(self.settings).close()
        runtime = Runtime(self.settings)
        self.callback(runtime.close)
        self.services = runtime.services()
        self.github.receive = self._receive
        self._accounts = count(1)
        self.waiting, self.delayed, self._seen, self._cancelled = [], [], set(), []
        self._running = []
        self.at_checkpoint = lambda: None

    def people(self):
        """A new account, with an empty queue and a reset model."""
        self.github.flush()
        self.waiting, self.delayed, self.at_checkpoint = [], [], lambda: None
        self.model.flaws, self.model.calls, self.model.intercept = [], [], lambda call: None
        self.model.forget_script()
        return People(self.github, self.github.repository(f"acme{next(self._accounts)}"))

    def step(self, ordering_key=lambda name: True):
        """Runs the oldest waiting job. One that is killed goes back to the front, as after a restart."""
        job = next((job for job in self.waiting if ordering_key(job.ordering_key)), None)
        if job:
            self.waiting.remove(job)
            self._running.append(job)
            try:
                with suppress(Superseded):
                    run_task(job, InProcessJobControl(self, job), self.services)
            except Killed:
                self.waiting.insert(0, job)
            finally:
                self._running.remove(job)
        return job

    def drain(self):
        while self.step():
            pass

    def let_time_pass(self):
        self.drain()
        while self.delayed:
            self.waiting, self.delayed = self.delayed, []
            self.drain()

    def give_up(self, cause):
        job = self.waiting.pop(0)
        give_up_task(job, InProcessJobControl(self, job), self.services, cause)

    def losing_power(self):
        """While this lasts, a job that is killed stores nothing more about its run, as with SIGKILL."""
        end_run = Services.end_run

        def unless_killed(services, run, failure):
            if not isinstance(failure, Killed):
                end_run(services, run, failure)

        return mock.patch.object(Services, "end_run", unless_killed)

    def lose_database(self):
        with self.services.database.write() as connection:
            for name in ("pulls", "findings", "readings", "allowances", "answers", "memories"):
                connection.execute(sa.delete(metadata.tables[name]))

    def enqueue(self, job, delay=0):
        identity = job.repository.id, job.kind, job.ordering_key, job.delivery, job.attempt
        if identity not in self._seen:
            self._seen.add(identity)
            (self.delayed if delay else self.waiting).append(job)

    def cancel(self, ordering_key, unless):
        cancelled = [
            job
            for job in self.waiting + self.delayed + self._running
            if job.ordering_key == ordering_key and not unless(job)
        ]
        self._cancelled += cancelled
        self.waiting = [job for job in self.waiting if job not in cancelled]
        self.delayed = [job for job in self.delayed if job not in cancelled]

    def _receive(self, event, payload, guid):
        for job in jobs_for(event, payload, guid):
            self.enqueue(job)
        return 202


class InProcessJobControl:
    def __init__(self, in_process, job):
        self.id, self.enqueue, self.cancel = job.delivery, in_process.enqueue, in_process.cancel
        self._bot, self._job = in_process, job

    def checkpoint(self):
        self._bot.at_checkpoint()
        if self._job in self._bot._cancelled:
            raise Superseded
