"""What a pull request's author is told of a fault. A server's own words can hold keys and addresses, so never those."""

import difflib
from collections.abc import Sequence

from agents.llm.faults import TRANSIENT, ErrorKind, RequestError
from agents.llm.model import ModelError
from agents.types.message import Message, text

DEFAULT_PAUSE = 10.0


class ServerError(ModelError):
    """The server's or the model's failure, which another model may not share. A spent budget is not one."""


def explain(fault: RequestError, model: str, timeout: float, available: Sequence[str] = ()) -> ServerError:
    cause = _causes(model, fault.status, timeout)[fault.kind]
    if available:
        nearest = sorted(available, key=lambda name: -difflib.SequenceMatcher(None, model, name).ratio())
        names = ", ".join(nearest[:20]) + (", …" if len(nearest) > 20 else "")
        cause = text("{cause} The server has: {names}.", cause=cause, names=names)
    return ServerError(cause, (fault.retry_after or DEFAULT_PAUSE) if fault.kind in TRANSIENT else None)


def _causes(model: str, status: int, timeout: float) -> dict[ErrorKind, Message]:
    return {
        ErrorKind.OVERFLOW: text(
            "The text is too long for the model {model}. Make the change smaller, or ask the operator for a model"
            " with a larger context window.",
            model=model,
        ),
        ErrorKind.RATE_LIMIT: text("The model server's rate limit was reached. Try again later."),
        ErrorKind.NO_CREDIT: text("The model account is out of credit or quota. The operator needs to top it up."),
        ErrorKind.WRONG_KEY: text("The model server refused the API key. The operator needs to check OPENAI_API_KEY."),
        ErrorKind.FORBIDDEN: text(
            "The model server denied access to {model}. The operator needs to check what the API key may use.",
            model=model,
        ),
        ErrorKind.NO_MODEL: text(
            "The model server has no model named {model}. The operator needs to name another (DIFFJURY_MODEL).",
            model=model,
        ),
        ErrorKind.NOT_AN_API: text(
            "What answered is not a model server's API (HTTP {status}). The operator needs to check OPENAI_BASE_URL,"
            " which usually ends in /v1.",
            status=status,
        ),
        ErrorKind.FILTERED: text("The model or its content filter refused this change. A person needs to review it."),
        ErrorKind.REJECTED: text(
            "The model server rejected the request (HTTP {status}). The operator needs to check DIFFJURY_MODEL and"
            " DIFFJURY_MODEL_BODY; the review's trace has the server's words.",
            status=status,
        ),
        ErrorKind.SERVER: text("The model server failed (error {status}). Try again later.", status=status),
        ErrorKind.GATEWAY_TIMEOUT: text(
            "A gateway gave up waiting for the model (HTTP {status}). If this keeps happening, the operator can set"
            " DIFFJURY_MODEL_STREAM=true.",
            status=status,
        ),
        ErrorKind.UNREACHABLE: text(
            "The model server could not be reached. If this lasts, the operator needs to check OPENAI_BASE_URL."
        ),
        ErrorKind.TIMEOUT: text(
            "The model timed out: it did not answer within {seconds} seconds. If this keeps happening, the operator"
            " can raise DIFFJURY_MODEL_TIMEOUT.",
            seconds=f"{timeout:g}",
        ),
        ErrorKind.GARBLED: text("The model server's answer was broken or incomplete. Try again later."),
        ErrorKind.MISCONFIGURED: text(
            "No request to the model server could be made. The operator needs to check OPENAI_BASE_URL,"
            " OPENAI_API_KEY and DIFFJURY_MODEL_HEADERS for stray characters."
        ),
    }
