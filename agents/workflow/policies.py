"""What happens when a step raises. With no policy, the workflow fails."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from agents.workflow.scope import Reader, Scope
from agents.workflow.step import Step

log = logging.getLogger(__name__)


def retry(inner: Step, *, on: type[Exception]) -> Step:
    """Gives the step one more try."""

    def run(scope: Scope) -> None:
        with suppress(on):
            return inner.run(scope)
        return inner.run(scope)

    return replace(inner, run=run)


def fall_back(inner: Step, *, to: Callable[..., object]) -> Step:
    """Writes what `to` returns instead. Besides the scope's keys, `to` may read the `Exception`."""
    recover = Reader(to)

    def run(scope: Scope) -> None:
        try:
            inner.run(scope)
        except Exception as error:
            log.exception("A step failed and fell back")
            (failed := scope.fork()).write(Exception, error)
            scope.write(recover.returns, recover(failed))

    return Step(run, inner.reads | (recover.needs - {Exception}), inner.writes & {recover.returns})
