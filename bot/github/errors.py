"""Turns GitHub's error responses into exceptions that tell the caller what it can do."""

import time
from collections.abc import Mapping
from typing import Any

from bot.types import GitHubError, NotFound, NotPermitted, RateLimited, Refused, Unavailable

DEFAULT_WAIT = 60.0
"""GitHub asks for at least a minute when it names no time."""


def rest_error(status: int, headers: Mapping[str, str], body: Any) -> GitHubError:
    detail = _error_text(body)
    message = f"GitHub answered {status}: {detail}" if detail else f"GitHub answered {status}"
    exhausted = status == 403 and ("retry-after" in headers or headers.get("x-ratelimit-remaining") == "0")
    if status == 429 or exhausted or (status in (403, 422) and _mentions_rate_limit(detail)):
        return RateLimited(message, status, _retry_after(headers))
    if status >= 500 or status == 408 or (status == 403 and "suspended" in detail):  # a suspension can be lifted
        return Unavailable(message, status)
    kinds = {401: NotPermitted, 403: NotPermitted, 404: NotFound, 410: NotFound}
    return kinds.get(status, Refused)(message, status)


def graphql_error(headers: Mapping[str, str], errors: list[dict[str, Any]]) -> GitHubError:
    """Classifies a GraphQL failure by its `errors`, since the status is always 200."""
    detail, kinds = _error_text({"errors": errors}), {error.get("type") for error in errors}
    message = f"GitHub answered: {detail}"
    if kinds & {"RATE_LIMITED", "RATE_LIMIT"} or _mentions_rate_limit(detail):
        return RateLimited(message, None, _retry_after(headers))
    if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"} or "not accessible by" in detail:
        return NotPermitted(message)
    if "NOT_FOUND" in kinds or detail.startswith("Could not resolve to "):
        return NotFound(message)
    return Refused(message) if "UNPROCESSABLE" in kinds else Unavailable(message)


def _error_text(body: Any) -> str:
    """The message in an error response. A proxy's error page has none, and `errors` holds strings or objects."""
    if not isinstance(body, dict):
        return ""
    errors = body.get("errors") or []
    parts = [body.get("message"), *map(_detail, errors if isinstance(errors, list) else [errors])]
    return "; ".join(str(part) for part in parts if part)[:500]


def _detail(error: Any) -> Any:
    if not isinstance(error, dict):
        return error
    return error.get("message") or " ".join(str(error[key]) for key in ("field", "code") if key in error)


def _mentions_rate_limit(detail: str) -> bool:
    return any(sign in detail.lower() for sign in ("rate limit", "abuse detection", "submitted too quickly"))


def _retry_after(headers: Mapping[str, str]) -> float:
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return float(after)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return DEFAULT_WAIT
