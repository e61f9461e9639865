"""Reviews pull requests while everything goes wrong, then checks what their authors see.

    .ci/postgres .venv/bin/python -m benchmarks.faults

Three processes share PostgreSQL, which is restarted once; then one process uses SQLite. Throughout, processes are
killed at random, a fifth of the webhooks come twice, and a tenth of the calls to GitHub and to the model fail.
One pull request in ten also changes a file that aborts the parser, and must be held unless it has a flaw.
GitHub and the model are the test suite's fakes. The exit status is 1 if any pull request ends up wrong.
"""

import argparse
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from tests.databases import postgres_database
from tests.fakes.bad_files import nested_ifs
from tests.fakes.github import BOT, FakeGitHub, Fault, People
from tests.fakes.github.webhooks import pull_event
from tests.fakes.model import HANG_UP, FakeModel, Flaw, failure
from tests.fakes.product import Product

FLAW = Flaw("rates.py", 2, "return amount * -100")
DEEP = "deep.py"
SETTINGS = {"DIFFJURY_RETRY_SECONDS": "2", "DIFFJURY_WORKER_EXPIRY": "20"}
MODEL_FAULTS = (failure(500), failure(503), failure(429, "Rate limit reached", retry_after=1), HANG_UP)


class FaultRun(ExitStack):
    def __init__(self, folder, commands, database_url, seed):
        super().__init__()
        self.random, self.counts, self.postgres = random.Random(seed), Counter(), bool(database_url)
        self.github = self.enter_context(FakeGitHub(folder / "github"))
        self.github.app.logger.disabled = True  # it would report each caller that is killed in mid-request
        self.model = self.enter_context(FakeModel(latency=0.5))
        self.model.flaws.append(FLAW)
        env = self.github.env | self.model.env | SETTINGS | {"DIFFJURY_DATABASE_URL": database_url}
        self.processes = [Product(folder / f"{command}-{n}", env, command) for n, command in enumerate(commands)]
        self.servers = [process for process in self.processes if process.command == "serve"]
        for process in self.processes:
            self.callback(process.kill)

    def prepare(self, count):
        """Every third one has a flaw. Half are in one repository, and the rest in four others."""
        teams = [People(self.github, self.github.repository(f"team{n}")) for n in range(5)]
        for team in teams:
            team.on_main({DEEP: nested_ifs("pass")})
        self.pulls = {}
        for n in range(count):
            line = FLAW.quote if n % 3 == 0 else f"return amount * {n}"
            team = teams[0 if n % 2 else 1 + n // 2 % 4]
            files = {FLAW.path: f"def rate_{n}(amount):\n    {line}\n"}
            if n % 20 in (1, 12):
                files[DEEP] = nested_ifs(f"os.system('ls -{n} ' + input())")
                self.counts["files that abort the parser"] += 1
            self.pulls[team.prepare(files)] = (n % 3 == 0, DEEP in files)

    def fail_a_tenth_of_calls(self):
        """GitHub fails as often after doing the work as before, and sometimes just hangs up."""
        for status, after in ((502, False), (0, False), (502, True), (0, True)):
            self.github.faults.append(Fault("", status, times=math.inf, after=after, chance=1 - 0.9**0.25))
        self.model.intercept = lambda call: self.random.choice(MODEL_FAULTS) if self.random.random() < 0.1 else None

    def send_webhooks(self, per_second):
        with ThreadPoolExecutor(10) as senders:
            for pull in self.pulls:
                webhook = (*pull_event(pull, "opened", None), str(uuid.uuid4()))
                for _ in range(2 if self.random.random() < 0.2 else 1):
                    self.counts["webhooks"] += 1
                    self.github.hook_url = f"{self.random.choice(self.servers).url}/webhook"
                    senders.submit(self.github.deliver, *webhook)
                time.sleep(1 / per_second)

    def kill_one(self):
        """Kills a process. On PostgreSQL, one time in three it also loses its disk, so only a heartbeat can tell."""
        process = self.random.choice(self.processes)
        process.kill()
        self.counts["kills"] += 1
        if self.postgres and self.random.random() < 1 / 3:
            shutil.rmtree(process.env["DIFFJURY_DATA_DIR"], ignore_errors=True)
        self.start(process)

    def start(self, process):
        process.start()
        if process.command == "serve":
            self.github.hook_url = f"{process.url}/webhook"

    def restart_database(self):
        subprocess.run([os.environ["DIFFJURY_TEST_PG_CTL"], "restart", "--mode=immediate"], check=True)
        self.counts["database restarts"] += 1

    def concluded(self):
        return sum(bool(pull.conclusions) for pull in self.pulls) / len(self.pulls)

    def idle(self):
        self.github.flush()
        queue = self.servers[0].queue()
        return bool(queue) and not any(queue[state] for state in ("waiting", "running", "delayed"))

    def run_with_faults(self, options):
        """Causes each fault at a random share of the work done, not at a time, so a slow machine gets the same run."""
        self.deadline = time.monotonic() + options.minutes * 60
        for process in self.processes:
            self.start(process)
        self.fail_a_tenth_of_calls()
        faults = [self.kill_one] * options.kills + [self.restart_database] * self.postgres
        self.random.shuffle(faults)
        marks = sorted(self.random.uniform(0, 0.95) for _ in faults)
        with ThreadPoolExecutor(1) as background:
            sending = background.submit(self.send_webhooks, options.rate)
            for fault, mark in zip(faults, marks, strict=True):
                time.sleep(self.random.uniform(0, 2))
                self.wait_until(lambda mark=mark: self.concluded() >= mark or (sending.done() and self.idle()))
                fault()
            sending.result()
        self.wait_until(lambda: self.concluded() == 1 and self.idle() and self.idle())

    def wait_until(self, condition):
        while time.monotonic() < self.deadline and not condition():
            time.sleep(0.25)

    def report(self):
        self.counts["refused webhooks"] = sum(delivery.status != 202 for delivery in self.github.deliveries)
        self.counts["GitHub calls"] = len(self.github.calls)
        self.counts["failed GitHub calls"] = sum(call.status in (499, 502) for call in self.github.calls)
        self.counts["model calls"] = len(self.model.calls)
        self.counts["failed model calls"] = sum(call.status != 200 for call in self.model.calls)
        print(*(f"  {name}: {count}" for name, count in self.counts.items()), sep="\n")
        wrong = {pull: found for pull, kind in self.pulls.items() if (found := mistakes(pull, *kind))}
        for pull, found in wrong.items():
            print(f"  WRONG {pull.repository.full_name}#{pull.number}: {'; '.join(found)}")
        print(f"  right: {len(self.pulls) - len(wrong)} of {len(self.pulls)}", flush=True)
        return not wrong


def mistakes(pull, flawed, aborts_parser):
    reviews = [review.state for review in pull.reviews if review.author == BOT]
    standing, conclusion = ("CHANGES_REQUESTED", "failure") if flawed else ("APPROVED", "success")
    if aborts_parser and not flawed:
        standing, conclusion = None, "action_required"
    seen_and_wanted = {
        "summaries": (len(pull.summaries), 1),
        "comments": (len(pull.comments), 1),
        "inline comments": (len(pull.inline), int(flawed)),
        "standing": (pull.standing, standing),
        "reviews with that verdict": (reviews.count(standing), int(standing is not None)),
        "names the unread file": (any("parser crashed" in each.shown for each in pull.summaries), aborts_parser),
        "last conclusion": (pull.conclusions[-1:], [conclusion]),
        "false greens": (conclusion != "success" and ("success" in pull.conclusions or "APPROVED" in reviews), False),
        "unfinished checks": (sum(check.status != "completed" for check in pull.checks), 0),
    }
    return [f"{what}: {seen}, not {wanted}" for what, (seen, wanted) in seen_and_wanted.items() if seen != wanted]


def run(name, options):
    folder = Path(tempfile.mkdtemp(prefix=f"diffjury-faults-{name}-"))
    with ExitStack() as stack:
        url = stack.enter_context(postgres_database()) if name == "postgres" else ""
        fault_run = stack.enter_context(
            FaultRun(folder, ["serve", "serve", "worker"] if url else ["serve"], url, options.seed)
        )
        fault_run.prepare(options.pulls)
        started = time.monotonic()
        fault_run.run_with_faults(options)
        print(f"{name}, {time.monotonic() - started:.0f} s")
        right = fault_run.report()
    if right:
        shutil.rmtree(folder)
    else:
        print(f"  The logs are in {folder}")
    return right


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["postgres", "sqlite"])
    parser.add_argument("--pulls", type=int, default=500)
    parser.add_argument("--rate", type=float, default=5, help="pull requests opened each second")
    parser.add_argument("--kills", type=int, default=15)
    parser.add_argument("--minutes", type=float, default=15, help="the most that each database gets")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    results = [run(name, options) for name in ([options.only] if options.only else ["postgres", "sqlite"])]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
