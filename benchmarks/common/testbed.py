"""Runs one reviewer against the fake GitHub and the fake model, and times its reviews."""

import hmac
import json
import signal
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import Request

from benchmarks.common import changes
from benchmarks.common.github import Exchange, TimedGitHub
from benchmarks.common.reviewers import Reviewer
from benchmarks.common.sender import PATIENCE, send
from benchmarks.common.server import Server, running
from tests.fakes.github import People, Pull
from tests.fakes.github.webhooks import pull_event
from tests.fakes.model import Call, FakeModel
from tests.fakes.product import reserved_port, wait_for

MODEL_LATENCY = 2
STALLED = 60
QUIET = 1
"""Seconds without a call, after which a reviewer that has finished is taken to have made its last."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    """From the first webhook to the last write."""
    cpu_seconds: float
    acknowledgements: list[float]
    exchanges: list[Exchange]
    calls: list[Call]
    files_read: int

    def __str__(self) -> str:
        waits = f"{self.seconds:.2f} s, of which {self.model_seconds:.2f} s with the model"
        return f"{waits}; {self.cpu_seconds:.2f} CPU seconds; {self.api_calls} GitHub and {len(self.calls)} model calls"

    @property
    def api_calls(self) -> int:
        return sum(exchange.is_api for exchange in self.exchanges)

    @property
    def model_seconds(self) -> float:
        """The time during which at least one model call was in progress."""
        total = reached = 0.0
        for call in sorted(self.calls, key=lambda call: call.started):
            total += max(0, call.ended - max(call.started, reached))
            reached = max(reached, call.ended)
        return total


@dataclass(frozen=True)
class Testbed:
    reviewer: Reviewer
    server: Server
    github: TimedGitHub
    model: FakeModel
    env: dict[str, str]
    folder: Path
    sender: ProcessPoolExecutor

    def repository(self, name: str) -> People:
        return People(self.github, self.github.repository("acme", name, changes.base()))

    def review(self, pulls: Sequence[Pull]) -> Timing:
        """Announces the pull requests and waits for their reviews. One that is not done in full stops the benchmark."""
        requests = [self._webhook(pull) for pull in pulls]
        self.github.exchanges.clear()
        self.model.calls.clear()
        cpu = self.server.cpu_seconds()
        started, acknowledgements = self.sender.submit(send, requests).result()
        for pull in pulls:
            wait_for(partial(self._finished, pull, started), f"the review of #{pull.number}", PATIENCE, pause=0.25)
        wait_for(lambda: time.monotonic() - self.github.exchanges[-1].ended > QUIET, "its last call", pause=0.1)
        exchanges, calls = list(self.github.exchanges), list(self.model.calls)
        passes = [[call.prompt for call in reading] for reading in self.reviewer.readings(calls)]
        return Timing(
            seconds=max(exchange.ended for exchange in exchanges if exchange.is_write) - started,
            cpu_seconds=self.server.cpu_seconds() - cpu,
            acknowledgements=acknowledgements,
            exchanges=exchanges,
            calls=calls,
            files_read=min(map(changes.files_read, passes)),
        )

    def _finished(self, pull: Pull, started: float) -> bool:
        if time.monotonic() - max([started, *(each.ended for each in self.github.exchanges[-1:])]) > STALLED:
            raise SystemExit(f"#{pull.number} was left unfinished:\n{self.server.log.read_text()[-4000:]}")
        if self.github.complaints:
            raise SystemExit("The fake GitHub could not answer:\n" + "\n".join(self.github.complaints))
        return self.reviewer.has_finished(pull)

    def _webhook(self, pull: Pull) -> Request:
        event, payload = pull_event(pull, "opened")
        body = json.dumps(payload).encode()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": "sha256=" + hmac.digest(self.github.secret.encode(), body, "sha256").hex(),
        }
        return Request(self.github.hook_url, body, headers)


@contextmanager
def testbed(reviewer: Reviewer) -> Iterator[Testbed]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is not left running
    with TemporaryDirectory() as scratch, TimedGitHub(Path(scratch, "github")) as github, FakeModel() as model:
        model.latency, model.flaws, port = MODEL_LATENCY, [changes.FLAW], reserved_port()
        github.hook_url = f"http://127.0.0.1:{port}{reviewer.webhook}"
        env = reviewer.connect(github, model)
        with (
            running(reviewer.command(port), env, Path(scratch, "server")) as server,
            ProcessPoolExecutor(1, get_context("spawn")) as sender,
        ):
            server.wait_until_it_answers(f"http://127.0.0.1:{port}{reviewer.health}")
            yield Testbed(reviewer, server, github, model, env, Path(scratch), sender)


def open_pulls(people: People, count: int, size: int) -> list[Pull]:
    first = sum(len(each.pulls) for each in people.repository.installation.repositories.values())
    numbers = range(first, first + count)
    return [people.prepare(changes.change(n, size), title=f"Charge for parcels over {30 + n} kg") for n in numbers]
