"""Repeats a function in a background thread."""

import logging
import threading
from collections.abc import Callable

log = logging.getLogger(__name__)

PAUSE_AFTER_ERROR = 1.0


def repeat(action: Callable[[], object], seconds: float, until: threading.Event) -> threading.Thread:
    """Calls `action` now, and again `seconds` after each call ends. An error is logged and does not stop it."""

    def loop() -> None:
        pause = 0.0
        while not until.wait(pause):
            try:
                action()
                pause = seconds
            except Exception:
                log.warning("A background task failed: %s", action.__qualname__, exc_info=True)
                pause = max(seconds, PAUSE_AFTER_ERROR)

    thread = threading.Thread(target=loop, name=action.__qualname__, daemon=True)
    thread.start()
    return thread
