"""One JSON object a line, with the delivery that it belongs to, and no source code or secret."""

import json
import logging
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import SecretStr

from agents.secrets import MASK, mask
from bot.types import GitHubError
from config.settings import Settings

SHORTEST_SECRET = 8
"""Anything shorter is a placeholder, like the key of a local model server, and would blot out ordinary words."""

_context: ContextVar[dict[str, object]] = ContextVar("log context")


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Every line logged inside carries these fields."""
    token = _context.set(_context.get({}) | fields)
    try:
        yield
    finally:
        _context.reset(token)


def describe(error: BaseException) -> str:
    """An exception's message can quote whatever was being read, so only kinds that are known not to are quoted."""
    name = type(error).__name__
    if isinstance(error, sa.exc.OperationalError):
        return f"{name}: {str(error.orig).partition(chr(10))[0]}"
    return f"{name}: {error}" if isinstance(error, GitHubError | OSError | sa.exc.TimeoutError) else name


def hide(said: str, settings: Settings) -> str:
    """Our own secrets, and anything that looks like one. A server or a driver may quote what it refuses."""
    secrets = [value.get_secret_value() for _, value in settings if isinstance(value, SecretStr)]
    for secret in sorted([*secrets, *settings.model_headers.values()], key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            said = said.replace(secret, MASK)
    return mask(re.sub(r"(?<=://)[^\s/]+@", "", said))


class JsonLines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": hide(record.getMessage(), self._settings),
            **_context.get({}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.walk_tb(error.__traceback__)
            line["error"] = hide(describe(error), self._settings)
            line["stack"] = [f"{frame.f_globals.get('__name__')}:{at} {frame.f_code.co_name}" for frame, at in frames]
        return json.dumps(line, default=str)


def configure(settings: Settings) -> None:
    """The level is ours alone: below a warning, libraries log the bodies of requests."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines(settings))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("bot", "agents"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    for name in ("dbos", "github", "gunicorn.error"):  # each would otherwise write in a format of its own
        retriever = logging.getLogger(name)
        retriever.handlers, retriever.propagate = [handler], False
        retriever.setLevel(logging.WARNING)
    threading.excepthook = lambda raised: logging.error("A thread died", exc_info=raised.exc_value)
