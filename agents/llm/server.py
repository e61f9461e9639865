"""The way in: one `ModelServer` for a process, and one session of it for each review."""

from collections.abc import Callable

from agents.llm.calls import Caller
from agents.llm.endpoint import Endpoint
from agents.llm.meter import Meter
from agents.llm.model import AnswerCache, Budget, Model
from agents.llm.session import Session
from agents.workflow.trace import Trace
from config.settings import Settings


class ModelServer:
    def __init__(self, settings: Settings) -> None:
        self._endpoint = Endpoint(settings)

    def session(
        self,
        *,
        trace: Trace,
        cache: AnswerCache | None = None,
        budget: Budget | None = None,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> Model:
        """For one review. `checkpoint` is called before each paid call, and may raise to end the review."""
        meter = Meter(self._endpoint.slots, budget, checkpoint)
        return Session(Caller(self._endpoint, meter, trace), cache, trace)
