"""Logs one JSON object a line. A line names its delivery, and holds no source code or secret."""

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

MIN_SECRET_LENGTH = 8
"""A shorter one is a placeholder, such as a local model server's key. Masking it would hide ordinary words."""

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
    """The error's class name, with its message only for classes whose messages never quote source code."""
    name = type(error).__name__
    if isinstance(error, sa.exc.OperationalError):
        return f"{name}: {str(error.orig).partition(chr(10))[0]}"
    return f"{name}: {error}" if isinstance(error, GitHubError | OSError | sa.exc.TimeoutError) else name


def hide(message: str, *known: Settings) -> str:
    """Masks the configured secrets and anything that looks like one. Errors from servers can quote them."""
    secrets = [value.get_secret_value() for settings in known for _, value in settings if isinstance(value, SecretStr)]
    headers = [value for settings in known for value in settings.model_headers.values()]
    for secret in sorted([*secrets, *headers], key=len, reverse=True):
        if len(secret) >= MIN_SECRET_LENGTH:
            message = message.replace(secret, MASK)
    return mask(re.sub(r"(?<=://)[^\s/]+@", "", message))


class JsonLines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.known = [settings]

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": hide(record.getMessage(), *self.known),
            **_context.get({}),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.walk_tb(error.__traceback__)
            line["error"] = hide(describe(error), *self.known)
            line["stack"] = [f"{frame.f_globals.get('__name__')}:{at} {frame.f_code.co_name}" for frame, at in frames]
        return json.dumps(line, default=str)


def also_hide(settings: Settings) -> None:
    """Masks these settings' secrets in every later line. Earlier ones stay masked, as a running job may use them."""
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, JsonLines):
            handler.formatter.known.append(settings)


def configure(settings: Settings) -> None:
    """Sets up logging. Libraries stay at WARNING, because below that they log the bodies of requests."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines(settings))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("bot", "agents"):
        logging.getLogger(name).setLevel(settings.log_level.upper())
    for name in ("dbos", "github", "gunicorn.error"):  # each would otherwise write in a format of its own
        library = logging.getLogger(name)
        library.handlers, library.propagate = [handler], False
        library.setLevel(logging.WARNING)
    threading.excepthook = lambda raised: logging.error("A thread died", exc_info=raised.exc_value)
