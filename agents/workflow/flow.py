"""Ways to combine steps: in sequence, in parallel, by condition, in a loop, and with error handling."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import TypeVar

import tenacity

from agents.workflow.step import Key, Scope, ScopedFunction, Step

log = logging.getLogger(__name__)

A = TypeVar("A")
B = TypeVar("B")
Condition = Callable[..., bool]

MAX_THREADS = 32


def concurrently(function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """Maps a function over items on threads that inherit the caller's context, such as its log fields."""
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(MAX_THREADS) as pool:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]


def in_background(function: Callable[[], B]) -> Future[B]:
    """Runs a function on a daemon thread. Unlike in an executor, one that hangs delays neither other work nor exit."""
    future: Future[B] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - the future raises it again
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def sequence(*steps: Step) -> Step:
    def run(scope: Scope) -> None:
        for each in steps:
            each.run(scope)

    reads: frozenset[Key] = frozenset()
    writes: frozenset[Key] = frozenset()
    for each in steps:
        reads |= each.reads - writes
        writes |= each.writes
    return Step(run, reads, writes)


def parallel(*steps: Step) -> Step:
    """Runs steps at the same time. None sees what another writes, and results keep the order given here."""

    def run(scope: Scope) -> None:
        def branch(each: Step) -> Scope:
            each.run(fork := scope.fork())
            return fork

        scope.join(concurrently(branch, steps))

    reads = frozenset(key for each in steps for key in each.reads)
    return Step(run, reads, frozenset(key for each in steps for key in each.writes))


def conditional(*branches: tuple[Condition, Step], otherwise: Step) -> Step:
    """Runs the first branch whose condition holds."""
    tests = [(ScopedFunction(condition), branch) for condition, branch in branches]

    def run(scope: Scope) -> None:
        next((branch for holds, branch in tests if holds(scope)), otherwise).run(scope)

    reads = otherwise.reads.union(*(holds.needs | branch.reads for holds, branch in tests))
    return Step(run, reads, otherwise.writes.intersection(*(branch.writes for _, branch in tests)))


def optional(inner: Step, *, when: Condition) -> Step:
    return conditional((when, inner), otherwise=sequence())


def loop(inner: Step, *, while_: Condition, at_most: int) -> Step:
    return sequence(*[optional(inner, when=while_)] * at_most)


def retry(inner: Step, *, on: type[Exception]) -> Step:
    """Gives the step one more try."""
    expected = tenacity.retry_if_exception_type(on)
    twice = tenacity.retry(retry=expected, stop=tenacity.stop_after_attempt(2), reraise=True)
    return replace(inner, run=twice(inner.run))


def fall_back(inner: Step, *, to: Callable[..., object]) -> Step:
    """If the step raises, writes what `to` returns. `to` may read the `Exception` as well as the scope's keys."""
    recover = ScopedFunction(to)

    def run(scope: Scope) -> None:
        try:
            inner.run(scope)
        except Exception as error:
            log.exception("A step failed and fell back")
            (failed := scope.fork()).write(Exception, error)
            scope.write(recover.returns, recover(failed))

    return Step(run, inner.reads | (recover.needs - {Exception}), inner.writes & {recover.returns})
