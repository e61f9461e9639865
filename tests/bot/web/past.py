"""Stores past reviews and findings for the dashboard to show."""

import time

from agents.workflow.trace import Span
from bot.store.runs import RunRecord, Runs
from bot.store.tables import findings
from bot.tasks import ReviewPull
from tests.bot.queue.queues import SHOP


def reviewed(database, number=1, spans=(), repository=SHOP, **fields):
    job = ReviewPull(trigger="opened").job(repository, number, f"delivery-{number}")
    usual = {"title": "Unannounced discount", "verdict": "approve", "reason": "", "complete": True, "seconds": 2.5}
    return Runs(database).add(RunRecord(job=job, **usual | {"started": time.time()} | fields), spans, trace_days=14)


def trace_saying(text):
    request = {"system": text, "user": text, "tools": [text]}
    return [
        Span("step", text, 0, 2),
        Span("model", text, 0, 1, text, {"model": text, "request": request, "answer": text}),
        Span("tool", text, 1, 1, None, {"agent": text, "arguments": text, "result": text}),
    ]


def found(database, source, rule=None, **counts):
    """`counts` are by status."""
    owned = {"repository": SHOP.id, "installation": SHOP.installation, "number": 1, "source": source, "rule": rule}
    rows = [
        owned | {"id": f"{source} {rule} {status} {each}", "status": status}
        for status, count in counts.items()
        for each in range(count)
    ]
    with database.write() as connection:
        connection.execute(findings.insert(), rows)
