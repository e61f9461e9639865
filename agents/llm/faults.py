"""What went wrong, from whatever a server said."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum, auto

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


class RequestError(Exception):
    """One failed request. `said` is for the code and the operator's trace."""

    def __init__(self, kind: ErrorKind, said: str = "", status: int = 0, retry_after: float | None = None) -> None:
        super().__init__(kind.name)
        self.kind, self.said, self.status, self.retry_after = kind, said, status, retry_after


# Servers agree on neither statuses nor codes, so their words come first.
_MARKERS = {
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
    ErrorKind.FILTERED: (
        r"content.filter|content management policy|data_?inspection_?failed|invalid_prompt|moderation|敏感"
    ),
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
_THROTTLED = r"allocated quota|token-limit|aliyun|alibabacloud|per.min|\b[tr]pm\b"
_STATED_WINDOW = re.compile(
    r"(?:context (?:length|size|window)(?: is| of| of only)?|model length of|prompt length is|token limit|n_ctx|\[1,"
    r"|tokens allowed|limit of|tpm\): limit|tokens >)\W{1,3}(\d{3,8})"
)


def from_answer(status: int, body: object, headers: Mapping[str, str]) -> RequestError:
    """`body` is decoded JSON, or text. An error inside an HTTP 200 may give its real status as its code."""
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict):
        error = error.get("error") or error
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if status == 200:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 500
    said = _words(error)[:1500]
    pause = _retry_after(headers, said)
    return RequestError(_kind(status, said.lower(), pause), said, status, pause)


def stated_window(fault: RequestError) -> int | None:
    found = _STATED_WINDOW.search(fault.said.lower())
    return int(found[1]) if found else None


def _words(error: object, depth: int = 0) -> str:
    """All that an error says, less its echo of our request: that would name every parameter."""
    if isinstance(error, dict) and depth < 6:
        parts = ((key, value) for key, value in error.items() if value is not None and key not in ("input", "body"))
        return "; ".join(f"{key}: {_words(value, depth + 1)}" for key, value in parts)
    if isinstance(error, list) and depth < 6:
        return ", ".join(_words(each, depth + 1) for each in error)
    return str(error)


def _kind(status: int, said: str, pause: float | None) -> ErrorKind:
    for kind, marker in _MARKERS.items():
        if re.search(marker, said):
            return kind
    if "insufficient_quota" in said:  # OpenAI's empty account, but also DashScope's limit for one minute
        return ErrorKind.RATE_LIMIT if pause is not None or re.search(_THROTTLED, said) else ErrorKind.NO_CREDIT
    if "rate_limit" in said:
        return ErrorKind.RATE_LIMIT
    if status == 404 and "model" in said:
        return ErrorKind.NO_MODEL
    return _STATUSES.get(status, ErrorKind.SERVER if status >= 500 else ErrorKind.REJECTED)


def _retry_after(headers: Mapping[str, str], said: str) -> float | None:
    in_body = re.search(r"(?:retryDelay:|try again in) ([\d.]+) ?s", said)  # Gemini; OpenAI and its imitators
    given = headers.get("retry-after") or (in_body[1] if in_body else "")
    try:
        if "retry-after-ms" in headers:
            seconds = float(headers["retry-after-ms"]) / 1000
        else:
            seconds = parsedate_to_datetime(given).timestamp() - time.time() if ":" in given else float(given)
    except ValueError:
        return None
    return min(max(seconds, 0), _MAX_PAUSE_SECONDS) if math.isfinite(seconds) else None
