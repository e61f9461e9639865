"""Sends webhooks as GitHub does. It runs in a process of its own, so that the fakes' work delays no measurement."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, Request, build_opener

AT_A_TIME = 10
PATIENCE = 900

_OPENER = build_opener(ProxyHandler({}))


def send(webhooks: Sequence[Request]) -> tuple[float, list[float]]:
    """Sends the webhooks. Returns the start time, and the seconds that each waited for its acknowledgement."""
    started = time.monotonic()
    with ThreadPoolExecutor(AT_A_TIME) as pool:
        return started, list(pool.map(_acknowledged_in, webhooks))


def _acknowledged_in(webhook: Request) -> float:
    """GitHub would give up after ten seconds. This waits, so that a late answer costs a reviewer no review."""
    started = time.monotonic()
    with _OPENER.open(webhook, timeout=PATIENCE):
        return time.monotonic() - started
