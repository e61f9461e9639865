"""The ways a call to GitHub fails, sorted by what the caller can do about them."""

import time
from collections.abc import Mapping
from typing import Any

from bot.types import GitHubError, NotFound, NotPermitted, RateLimited, Refused, Unavailable

DEFAULT_WAIT = 60.0
"""GitHub asks for at least a minute when it names no time."""


def rest_error(status: int, headers: Mapping[str, str], body: Any) -> GitHubError:
    said = _said(body)
    message = f"GitHub answered {status}: {said}" if said else f"GitHub answered {status}"
    exhausted = status == 403 and ("retry-after" in headers or headers.get("x-ratelimit-remaining") == "0")
    if status == 429 or exhausted or (status in (403, 422) and _too_fast(said)):
        return RateLimited(message, status, _wait(headers))
    if status >= 500 or status == 408:
        return Unavailable(message, status)
    kinds = {401: NotPermitted, 403: NotPermitted, 404: NotFound, 410: NotFound}
    return kinds.get(status, Refused)(message, status)


def graphql_error(headers: Mapping[str, str], errors: list[dict[str, Any]]) -> GitHubError:
    """GraphQL answers 200 whatever went wrong."""
    said, kinds = _said({"errors": errors}), {error.get("type") for error in errors}
    message = f"GitHub answered: {said}"
    if kinds & {"RATE_LIMITED", "RATE_LIMIT"} or _too_fast(said):
        return RateLimited(message, None, _wait(headers))
    if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"} or "not accessible by" in said:
        return NotPermitted(message)
    if "NOT_FOUND" in kinds or said.startswith("Could not resolve to "):
        return NotFound(message)
    return Refused(message) if "UNPROCESSABLE" in kinds else Unavailable(message)


def _said(body: Any) -> str:
    """GitHub's own words. A proxy's error page has none, and `errors` holds strings or objects."""
    if not isinstance(body, dict):
        return ""
    errors = body.get("errors") or []
    parts = [body.get("message"), *map(_detail, errors if isinstance(errors, list) else [errors])]
    return "; ".join(str(part) for part in parts if part)[:500]


def _detail(error: Any) -> Any:
    if not isinstance(error, dict):
        return error
    return error.get("message") or " ".join(str(error[key]) for key in ("field", "code") if key in error)


def _too_fast(said: str) -> bool:
    return any(sign in said.lower() for sign in ("rate limit", "abuse detection", "submitted too quickly"))


def _wait(headers: Mapping[str, str]) -> float:
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if after.isdecimal():
        return float(after)
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return DEFAULT_WAIT
