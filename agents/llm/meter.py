"""What stands before each paid call, and the count of what was paid."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from agents.llm.model import Budget
from agents.types.review import Usage


@dataclass
class CallUsage:
    """Left empty by a call that cost nothing."""

    input_tokens: int = 0
    output_tokens: int = 0


class Meter:
    def __init__(self, slots: threading.Semaphore, budget: Budget | None, checkpoint: Callable[[], None]) -> None:
        self.usage = Usage()
        self._slots, self._budget, self._checkpoint = slots, budget, checkpoint
        self._lock = threading.Lock()

    @contextmanager
    def call(self, most: int) -> Iterator[CallUsage]:
        """The slot comes first: a review that was superseded while it queued pays nothing."""
        with self._slots:
            self._checkpoint()
            if self._budget:
                self._budget.reserve(most)
            bill = CallUsage()
            try:
                yield bill
            finally:
                self._count(bill)
                if self._budget:
                    self._budget.settle(most, bill.input_tokens + bill.output_tokens)

    def _count(self, bill: CallUsage) -> None:
        if bill.input_tokens:
            with self._lock:
                self.usage = Usage(
                    model_calls=self.usage.model_calls + 1,
                    input_tokens=self.usage.input_tokens + bill.input_tokens,
                    output_tokens=self.usage.output_tokens + bill.output_tokens,
                )
