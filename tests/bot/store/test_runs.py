import time

from agents.secrets import MASK
from agents.workflow.trace import Span
from bot.store.database import DAY
from bot.store.retention import forget_expired
from bot.store.runs import RunRecord, Runs
from tests.bot.queue.queues import SHOP, job

TOKEN = "ghp_" + "Zx81KqPw7Lm2Vb9Nc4Rt6Yh3Jd5Fg0SaEu1o"


def run(number=1, **fields):
    given = {"title": "Add prices", "verdict": "approve", "reason": "", "complete": True, "started": time.time()}
    return RunRecord(job=job("opened").model_copy(update={"number": number}), seconds=2.5, **given | fields)


def test_a_run_and_its_trace_come_back_as_they_were(database):
    runs, record = Runs(database), run(title="价格 <b>", input_tokens=3_000_000_000)
    spans = [Span("step", "plan", 0, 0.1), Span("model", "quality", 0.1, None, "Timeout", {"messages": [{"a": 1}]})]
    number = runs.add(record, spans, trace_days=14)
    assert runs.get(number) == record.model_copy(update={"id": number})
    assert runs.trace(number) == spans


def test_a_run_that_was_stored_while_running_is_replaced_when_it_ends(database):
    runs, spans = Runs(database), [Span("step", "publish", 0)]
    number = runs.add(run(verdict="hold"), None, trace_days=14)
    assert runs.trace(number) is None
    ended = run(id=number)
    runs.add(ended, spans, trace_days=14)
    assert (runs.of_pull(SHOP.id, 1), runs.trace(number)) == ([ended], spans)


def test_secrets_are_masked_at_any_depth(database):
    runs = Runs(database)
    span = Span("tool", "read", 0, error=f"no {TOKEN}", data={"rounds": [{"result": f"key\n{TOKEN}\n"}]})
    record = run(title=f"Use {TOKEN}\0").model_copy(update={"job": job("comment", body=f"/review {TOKEN}")})
    number = runs.add(record, [span], trace_days=14)
    stored = repr((runs.get(number), runs.trace(number)))
    assert TOKEN not in stored
    assert stored.count(MASK) == 4


def test_a_trace_expires_before_its_run(database):
    runs, spans = Runs(database), [Span("step", "plan", 0)]
    old = runs.add(run(started=time.time() - 15 * DAY), spans, trace_days=14)
    new, untraced = runs.add(run(), spans, trace_days=14), runs.add(run(), spans, trace_days=0)
    assert [runs.trace(number) for number in (old, new, untraced)] == [None, spans, None]
    forget_expired(database, time.time() + 80 * DAY)
    assert [each.id for each in runs.of_pull(SHOP.id, 1)] == [untraced, new]
    assert runs.trace(new) is None
