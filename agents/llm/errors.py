"""Classifies a model server's errors, and explains them to the author of a pull request."""

import difflib
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from agents.llm.model import ModelError, TooLong
from agents.types.message import Message, text
from config.settings import Settings

_DEFAULT_PAUSE_SECONDS = 10.0
_MAX_PAUSE_SECONDS = 86_400.0


class ErrorKind(Enum):
    OVERFLOW = auto()
    RATE_LIMIT = auto()
    NO_CREDIT = auto()
    WRONG_KEY = auto()
    FORBIDDEN = auto()
    NO_MODEL = auto()
    NOT_AN_API = auto()
    FILTERED = auto()
    REJECTED = auto()
    SERVER = auto()
    GATEWAY_TIMEOUT = auto()
    UNREACHABLE = auto()
    TIMEOUT = auto()
    GARBLED = auto()
    MISCONFIGURED = auto()


TRANSIENT = {
    ErrorKind.RATE_LIMIT,
    ErrorKind.SERVER,
    ErrorKind.GATEWAY_TIMEOUT,
    ErrorKind.UNREACHABLE,
    ErrorKind.TIMEOUT,
    ErrorKind.GARBLED,
}
TIMEOUTS = {ErrorKind.TIMEOUT, ErrorKind.GATEWAY_TIMEOUT}
OVERLOADED = (503, 529)
"""The statuses of a server that is either down or full. Proxies send 503 past their limit on connections."""
POLICY_CODES = r"cyber_policy|bio_policy|policy_violation"
"""OpenAI's codes for a request that its usage policies do not allow."""
MALFORMED_CALL = r"malformed_function_call|unexpected_tool_call|tool_use_failed|error parsing tool call"
"""The model wrote a tool call that the server could not read. Another try usually works."""


@dataclass(eq=False)
class RequestError(Exception):
    """One failed request. `message` is the server's text, which only the code and the operator's trace may see."""

    kind: ErrorKind
    message: str = field(default="", repr=False)
    status: int = 0
    retry_after: float | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    seconds: float = 0
    """The timeout that ran out."""
    wait_helps: bool = False
    """Set by the scheduler if the server is busy but working, so that the call should queue again."""

    def __str__(self) -> str:
        return self.kind.name


# Statuses and error codes differ between servers, so the message is checked first.
_MARKERS = {
    ErrorKind.FILTERED: (
        rf"{POLICY_CODES}|content.filter|(content management|usage) polic|data_?inspection_?failed|invalid_prompt"
        r"|moderation|敏感"
    ),
    ErrorKind.GARBLED: MALFORMED_CALL,
    ErrorKind.OVERFLOW: (
        r"context_length_exceeded|exceeds? (the )?(\w+ )?context|maximum context length|exceed_context_size"
        r"|range of input length|prompt is too long|request.too.large|input token count|context_window_exceeded"
        r"|maximum model length|prompt exceeds max|prompt ?超长|(greater|longer) than the (\S+ )?context"
        r"|context length of only|cannot truncate prompt|input is too long|maximum prompt length|model token limit"
    ),
    ErrorKind.NO_CREDIT: (
        r"arrearage|insufficient.(balance|credits)|credit balance|billing_hard_limit|free allocated quota"
        r"|余额不足|欠费"
    ),
    ErrorKind.WRONG_KEY: (r"invalid.api.key|incorrect api key|api.key.(not valid|invalid|expired)|valid api key"),
    ErrorKind.NO_MODEL: (
        r"model.not.(found|exist)|deploymentnotfound|not a valid model|(invalid|unknown) model|模型不存在"
        r"|\bmodel \S+ (does not exist|not found)"
    ),
}
_STATUSES = {
    401: ErrorKind.WRONG_KEY,
    402: ErrorKind.NO_CREDIT,
    403: ErrorKind.FORBIDDEN,
    404: ErrorKind.NOT_AN_API,
    405: ErrorKind.NOT_AN_API,
    408: ErrorKind.SERVER,
    409: ErrorKind.SERVER,
    413: ErrorKind.OVERFLOW,
    429: ErrorKind.RATE_LIMIT,
    504: ErrorKind.GATEWAY_TIMEOUT,
    524: ErrorKind.GATEWAY_TIMEOUT,
}
_ECHOES = ("input", "body", "failed_generation")
_THROTTLED = r"allocated quota|token-limit|aliyun|alibabacloud|per.min|\b[tr]pm\b"
_STATED_WINDOW = re.compile(
    r"(?:context (?:length|size|window)(?: is| of| of only)?|model length of|prompt length is|token limit|n_ctx|\[1,"
    r"|tokens allowed|limit of|tpm\): limit|tokens >)\W{1,3}(\d{3,8})"
)


def classify(status: int, body: object, headers: Mapping[str, str]) -> RequestError:
    """Builds the error for a response. `body` is decoded JSON, or text.

    An error inside an HTTP 200 may give its real status as its code.
    """
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict):
        error = error.get("error") or error
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if status == 200:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 500
    message = _flatten(error)[:1500]
    pause = _retry_after(headers, message)
    return RequestError(_kind(status, message.lower(), pause), message, status, pause, headers)


def stated_window(error: RequestError) -> int | None:
    """Returns the context window that an overflow error names, if any."""
    found = _STATED_WINDOW.search(error.message.lower())
    return int(found[1]) if found else None


def _flatten(error: object, depth: int = 0) -> str:
    """Turns an error into text, leaving out any echo of our request, which would name every parameter."""
    if isinstance(error, dict) and depth < 6:
        parts = ((key, value) for key, value in error.items() if value is not None and key not in _ECHOES)
        return "; ".join(f"{key}: {_flatten(value, depth + 1)}" for key, value in parts)
    if isinstance(error, list) and depth < 6:
        return ", ".join(_flatten(each, depth + 1) for each in error)
    return str(error)


def _kind(status: int, message: str, pause: float | None) -> ErrorKind:
    for kind, marker in _MARKERS.items():
        if re.search(marker, message):
            return kind
    if "insufficient_quota" in message:  # OpenAI: no credit. DashScope: a per-minute limit.
        return ErrorKind.RATE_LIMIT if pause is not None or re.search(_THROTTLED, message) else ErrorKind.NO_CREDIT
    if re.search(r"rate_limit|maximum pending requests|no slot available", message):  # Ollama and llama.cpp send 503
        return ErrorKind.RATE_LIMIT
    if status == 404 and "model" in message:
        return ErrorKind.NO_MODEL
    return _STATUSES.get(status, ErrorKind.SERVER if status >= 500 else ErrorKind.REJECTED)


def _retry_after(headers: Mapping[str, str], message: str) -> float | None:
    in_body = re.search(r"(?:retryDelay:|try again in|retry after) ([\d.]+) ?s", message)  # Gemini, OpenAI, Azure
    given = headers.get("retry-after") or (in_body[1] if in_body else "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(given).timestamp() - time.time() if ":" in given else float(given)
    except ValueError:
        return None
    return min(max(seconds, 0), _MAX_PAUSE_SECONDS) if math.isfinite(seconds) else None


class ServerError(ModelError):
    """A failure of the server or the model, after which the fallback model is tried. A spent budget is not one."""


def explain(error: RequestError, model: str, settings: Settings, available: Sequence[str] = ()) -> ModelError:
    """Describes an error to a pull request's author, without the server's text, which may hold keys and addresses."""
    cause = _causes(model, error.status, error.seconds, settings)[error.kind]
    if error.kind is ErrorKind.OVERFLOW:
        return TooLong(cause)
    if error.kind is ErrorKind.FILTERED:  # not for the fallback model: working around a refusal can close the account
        return ModelError(cause)
    if available:
        nearest = sorted(available, key=lambda name: -difflib.SequenceMatcher(None, model, name).ratio())
        names = ", ".join(nearest[:20]) + (", …" if len(nearest) > 20 else "")
        cause = text("{cause} The server has: {names}.", cause=cause, names=names)
    return ServerError(cause, (error.retry_after or _DEFAULT_PAUSE_SECONDS) if error.kind in TRANSIENT else None)


def _causes(model: str, status: int, timeout: float, settings: Settings) -> dict[ErrorKind, Message]:
    url, key = settings.place("openai_base_url"), settings.place("openai_api_key")
    named_in = (
        field for field in ("fast_model", "fallback_model", "embedding_model") if getattr(settings, field) == model
    )
    name = settings.place(next(named_in, "model"))
    return {
        ErrorKind.OVERFLOW: text(
            "The text is too long for the model {model}. Make the change smaller, or ask the operator for a model"
            " with a larger context window.",
            model=model,
        ),
        ErrorKind.RATE_LIMIT: text("The model server's rate limit was reached. Try again later."),
        ErrorKind.NO_CREDIT: text("The model account is out of credit or quota. The operator needs to top it up."),
        ErrorKind.WRONG_KEY: text("The model server refused the API key. The operator needs to check {key}.", key=key),
        ErrorKind.FORBIDDEN: text(
            "The model server denied access to {model}. The operator needs to check what the API key may use.",
            model=model,
        ),
        ErrorKind.NO_MODEL: text(
            "The model server has no model named {model}. The operator needs to name another ({name}).",
            model=model,
            name=name,
        ),
        ErrorKind.NOT_AN_API: text(
            "What answered is not a model server's API (HTTP {status}). The operator needs to check {url},"
            " which usually ends in /v1.",
            url=url,
            status=status,
        ),
        ErrorKind.FILTERED: text("The model or its content filter refused this change. A person needs to review it."),
        ErrorKind.REJECTED: text(
            "The model server rejected the request (HTTP {status}). The operator needs to check {name} and"
            " DIFFJURY_MODEL_BODY; the review's trace has the server's words.",
            name=name,
            status=status,
        ),
        ErrorKind.SERVER: text("The model server failed (error {status}). Try again later.", status=status),
        ErrorKind.GATEWAY_TIMEOUT: text(
            "A gateway gave up waiting for the model (HTTP {status}). If this keeps happening, the operator can set"
            " DIFFJURY_MODEL_STREAM=true.",
            status=status,
        ),
        ErrorKind.UNREACHABLE: text(
            "The model server could not be reached. If this lasts, the operator needs to check {url}.", url=url
        ),
        ErrorKind.TIMEOUT: text(
            "The model timed out: it did not answer within {seconds} seconds. If this keeps happening, the operator"
            " can raise DIFFJURY_MODEL_TIMEOUT.",
            seconds=f"{timeout:g}",
        ),
        ErrorKind.GARBLED: text("The model server's answer was broken or incomplete. Try again later."),
        ErrorKind.MISCONFIGURED: text(
            "No request to the model server could be made. The operator needs to check {url},"
            " {key}, DIFFJURY_MODEL_HEADERS, SSL_CERT_FILE and the proxy variables.",
            url=url,
            key=key,
        ),
    }
