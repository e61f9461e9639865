"""Reviews a pull request against model servers that queue, limit tokens or think, with no setting made for them.

    python -m benchmarks.model_servers [--speed-up N] [SERVER...]

Each server gets a newly started service, which knows nothing about it. A review is timed from its webhook to its check,
and compared with the least time in which that server could answer the calls that the review needs.
"""

import argparse
import json
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fakes.github import Pull
from tests.fakes.model import Call, Flaw
from tests.fakes.model.limits import TokenLimit, queueing, thinking
from tests.fakes.scenario import Deployment, Scenario

CALL_SECONDS = 45
TOKENS_A_MINUTE = 30_000
FUNCTIONS_IN_A_BATCH = 150
PATIENCE = 3600
FLAW = Flaw("billing/refunds.py", 2, "    return paid + fee", title="The fee is added to the refund")
REFUNDS = f"def refund(paid, fee):\n{FLAW.quote}\n"


@dataclass(frozen=True)
class Outcome:
    right: bool
    seconds: float
    least_seconds: float
    calls: Sequence[Call]

    def __str__(self) -> str:
        wasted = len(self.calls) - len(useful(self.calls))
        return (
            f"{'right' if self.right else 'WRONG'} | {self.seconds:.0f} s | {self.least_seconds:.0f} s | "
            f"{self.seconds / self.least_seconds:.2f} | {wasted} of {len(self.calls)}"
        )


def useful(calls: Sequence[Call]) -> list[Call]:
    """One answered call for each question. Refusals, repeats and probes are wasted."""
    return list({call.prompt: call for call in calls if call.status == 200 and call.agent != "probe"}.values())


def change(files: int, functions: int = FUNCTIONS_IN_A_BATCH) -> dict[str, str]:
    def function(zone: int, n: int) -> str:
        return (
            f"def charge_{zone}_{n}(weight, distance):\n    base = weight * {n + 2} + distance / {zone + 2}\n"
            f"    return round(max(base, {n + zone}), 2)\n"
        )

    sources = ("\n\n".join(function(zone, n) for n in range(functions)) for zone in range(files))
    return {f"billing/zone_{zone}.py": source for zone, source in enumerate(sources)} | {FLAW.path: REFUNDS}


@contextmanager
def service(**env: str) -> Iterator[Scenario]:
    with TemporaryDirectory() as folder, Deployment(Path(folder), **env) as deployment, deployment.scenario() as people:
        people.model.flaws = [FLAW]
        people.model.count = lambda call: call.tokens + len(json.dumps(call.body.get("tools", []))) * 2 // 7
        people.start()
        yield people


def review(people: Scenario, files: dict[str, str], least: Callable[[Sequence[Call]], float]) -> Outcome:
    """A verdict is right if it blocks the planted flaw, and both agents had an answer about every file."""
    pull = people.prepare(files)
    seconds, calls = timed(people, pull), people.model.calls
    read = all(
        any(source.splitlines()[0] in call.prompt for call in useful(calls) if call.agent == agent)
        for source in files.values()
        for agent in ("quality", "security")
    )
    return Outcome(read and pull.conclusions == ["failure"], seconds, least(useful(calls)), calls)


def timed(people: Scenario, pull: Pull) -> float:
    started = time.monotonic()
    people.announce(pull)
    people.conclusion(pull, seconds=PATIENCE)
    return time.monotonic() - started


def one_at_a_time(speed_up: float) -> Outcome:
    seconds = CALL_SECONDS / speed_up
    with service() as people:
        people.model.intercept = queueing(seconds)
        return review(people, change(10), lambda calls: len(calls) * seconds)


def small_behind_large(speed_up: float, **env: str) -> Outcome:
    """Another account's one-line change arrives halfway through a call, which it has to wait for."""
    seconds = CALL_SECONDS / speed_up
    with service(**env) as people:
        people.model.intercept = queueing(seconds)
        other = Scenario(people.deployment, people.github.repository("other"), people.model)
        small = other.prepare({"limits.py": "MAX_PARCELS = 12\n"}, title="Allow twelve parcels")
        people.open(change(10))
        people.model.wait_for_calls(1, PATIENCE)
        time.sleep(6.5 * seconds)
        waited = timed(other, small)
        calls = [call for call in people.model.calls if "Allow twelve parcels" in call.prompt]
        return Outcome(small.conclusions == ["success"], waited, (len(useful(calls)) + 0.5) * seconds, calls)


def token_limit(speed_up: float) -> Outcome:
    """The last agent's call cannot start until the allowance has covered them all. One more round follows it."""
    seconds, minute = CALL_SECONDS / speed_up, 60 / speed_up

    def least(calls: Sequence[Call]) -> float:
        tokens = sum(call.tokens for call in calls if call.agent in ("quality", "security"))
        return (tokens / TOKENS_A_MINUTE - 1) * minute + 2 * seconds

    with service() as people:
        people.model.latency, people.model.intercept = seconds, TokenLimit(TOKENS_A_MINUTE, minute)
        return review(people, change(17), least)


def slow_reasoning(speed_up: float) -> Outcome:
    """Never sped up, as the service's timeout is not. A review is two rounds of calls."""
    with service() as people:
        people.model.latency = 150
        return review(people, change(1, functions=60), lambda calls: 2 * 150)


def long_thinking(speed_up: float) -> Outcome:
    seconds = CALL_SECONDS / speed_up
    with service() as people:
        people.model.latency, people.model.intercept = seconds, thinking(20_000)
        return review(people, change(1, functions=60), lambda calls: 2 * seconds)


SERVERS: dict[str, Callable[[float], Outcome]] = {
    "one-at-a-time": one_at_a_time,
    "small-behind-large": lambda speed_up: small_behind_large(speed_up, DIFFJURY_MODEL_CONCURRENCY="1"),
    "small-behind-large-unset": small_behind_large,
    "token-limit": token_limit,
    "slow-reasoning": slow_reasoning,
    "long-thinking": long_thinking,
}


def row(name: str, speed_up: float) -> str:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the service is not left running
    return f"| {name} | {SERVERS[name](speed_up)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("servers", nargs="*", metavar="SERVER", help=f"any of {', '.join(SERVERS)}; by default all")
    parser.add_argument("--speed-up", type=float, default=1, help="divides the server's times, but not the service's")
    options = parser.parse_args()
    names = options.servers or list(SERVERS)
    if unknown := set(names) - SERVERS.keys():
        parser.error(f"unknown server: {', '.join(sorted(unknown))}")
    print("| Server | First verdict | Time | Least time | Ratio | Calls wasted |\n|---|---|---|---|---|---|")
    with ProcessPoolExecutor(len(names)) as pool:
        for done in as_completed(pool.submit(row, name, options.speed_up) for name in names):
            print(done.result(), flush=True)


if __name__ == "__main__":
    main()
