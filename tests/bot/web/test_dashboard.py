import re
import time
from contextvars import copy_context

import pytest

from agents.types.history import Convention
from agents.workflow.trace import Span, Trace
from bot.store import figures
from bot.store.conventions import ConventionStore
from bot.store.database import DAY
from bot.store.pull_state import PullState
from bot.store.pulls import PullStore
from bot.store.runs import Runs
from bot.store.tables import traces
from bot.tasks import ReviewPull
from bot.types import Repository
from bot.web import display
from bot.web.display import columns, timeline
from tests.bot.queue.queues import SHOP, job
from tests.bot.web.past import found, reviewed, trace_saying
from tests.bot.web.visitor import HOSTILE, post, signed_in, words


@pytest.fixture
def client(serve):
    return signed_in(serve())


@pytest.fixture
def database(client):
    return client.runtime.database


def test_an_empty_service_says_so(client):
    for path, said in (("/", "No reviews yet"), ("/queue", "Nothing is waiting"), ("/findings", "No findings yet")):
        assert said in client.get(path).text


def test_a_deep_review_is_labelled(client, database):
    ordinary = Runs(database).get(reviewed(database))
    asked = ReviewPull(trigger="asked", focus="").job(SHOP, 1, "deep")
    deep = Runs(database).add(ordinary.model_copy(update={"id": None, "job": asked}), (), trace_days=14)
    assert words(client.get("/")).count("acme/shop#1 · deep review") == 1
    assert "acme/shop#1 · deep review" in words(client.get(f"/reviews/{deep}"))


def test_reviews_are_listed_newest_first_in_pages(client, database):
    for number in range(1, 27):
        reviewed(database, number, title=f"Change {number}", input_tokens=12_000, output_tokens=400)
    first = client.get("/")
    assert "Change 26 acme/shop#26 Approved 2.50 s 12.4 k" in words(first)
    assert "Reviews 26 26 today Time to a verdict 2.50 s on average Tokens 322 k 12.4 k per review" in words(first)
    older = client.get(re.search(r'href="([^"]*)">Older', first.text)[1])
    assert re.findall(r"Change \d+", older.text) == ["Change 1"] and "Older" not in older.text


def test_out_of_range_ids_cause_no_server_error(client, database):
    run, huge = reviewed(database), 10**30
    assert [client.get(f"/?before={before}").status_code for before in (huge, -huge, "x", "")] == [200] * 4
    paths = (f"/reviews/{huge}", "/reviews/999", f"/reviews/{run}/calls/{huge}")
    assert [client.get(path).status_code for path in paths] == [404] * 3


def test_repository_and_model_text_stays_text(client, database):
    hostile = Repository(installation=1, id=1, owner=HOSTILE, name=HOSTILE)
    texts = dict.fromkeys(("title", "reason", "error"), HOSTILE)
    run = reviewed(database, 1, trace_saying(HOSTILE), hostile, verdict="hold", complete=False, **texts)
    found(database, HOSTILE, HOSTILE, open=1)
    client.runtime.inbox.put([job("waiting", repository=hostile)], delay=60)
    for path in ("/", "/queue", "/findings", *(f"/reviews/{run}{rest}" for rest in ("", "/calls/1", "/calls/2"))):
        page = client.get(path)
        assert HOSTILE in words(page), path
        assert "<script" not in page.text and "<img src=x" not in page.text, path


def test_conventions_are_listed_as_text_and_link_only_to_the_web(client, database):
    ConventionStore(database, SHOP).add(
        Convention(id="a1", text=HOSTILE, match="db/**", by="writer", url="javascript:alert(1)")
    )
    page = client.get("/conventions")
    assert f"acme/shop {HOSTILE} From writer, for db/** a1" in words(page)
    assert "<script" not in page.text and "javascript:" not in page.text


def test_a_call_is_shown_masked_until_its_trace_expires(client, database):
    token = "ghp_" + "Zx81KqPw7Lm2Vb9Nc4Rt6Yh3Jd5Fg0SaEu1o"
    run = reviewed(database, spans=trace_saying(f"connect({token})"))
    page = client.get(f"/reviews/{run}/calls/1")
    assert "connect(" in page.text and token not in page.text
    database.execute(traces.update().values(expires=0))
    assert "No trace is kept" in client.get(f"/reviews/{run}").text
    assert client.get(f"/reviews/{run}/calls/1").status_code == 404


def test_calls_are_listed_under_the_step_that_made_them():
    spans = [
        Span("step", "quality", 0, 4),
        Span("step", "security", 0, 2),
        Span("model", "security", 0, 2, within="security"),
        Span("model", "embeddings", 0, 1, within="quality"),
        Span("tool", "read_file", 1, None, within="quality"),
    ]
    rows = timeline(spans)
    assert [row.position for row in rows] == [0, 3, 4, 1, 2]
    assert (rows[2].left, rows[2].width) == (25, 75)


def test_a_call_stays_under_its_step_after_another_step_starts():
    trace = Trace()

    def call():
        with trace.span("tool", "search"), trace.span("model", "embeddings"):
            pass

    with trace.span("step", "verifier"):
        inside = copy_context()
    with trace.span("step", "reporter"):
        inside.run(call)
    assert [row.span.name for row in timeline(trace.spans)] == ["verifier", "search", "embeddings", "reporter"]


def test_a_day_runs_from_midnight_to_midnight_and_counts_all_that_was_spent(database):
    midnight = time.time() // DAY * DAY
    reviewed(database, started=midnight - 1, verdict="hold", input_tokens=3_000_000_000)
    reviewed(database, started=midnight - 2, verdict=None, output_tokens=5)
    reviewed(database, started=midnight - 3 * DAY)
    for verdict in ("approve", "approve", "request_changes"):
        reviewed(database, started=midnight, verdict=verdict)
    days = figures.days(database, 3, midnight + 5)
    assert [(day.reviews, day.seconds, day.tokens) for day in days] == [(0, 0, 0), (1, 2.5, 3_000_000_005), (3, 7.5, 0)]
    chart = columns(days, ("approve", "request_changes"))
    assert chart.maximum == 4
    assert [(part.top, part.height) for part in chart.columns[-1].segments] == [(50, 50), (25, 25)]


def test_the_share_fixed_or_dismissed_is_shown_by_agent_and_rule(client, database):
    found(database, "quality", fixed=6, dismissed=1, open=3)
    found(database, "analyzer", "weak-hash", dismissed=3)
    found(database, "analyzer", "sql-injection", fixed=1)
    by_agent, by_rule = words(client.get("/findings")).split("By rule")
    assert "quality 60% 10% 10 analyzer 25% 75% 4" in by_agent
    assert "weak-hash 0% 100% 3 sql-injection 100% 0% 1" in by_rule and "quality" not in by_rule


def test_held_reviews_are_retried_singly_or_all_and_never_twice(client, database):
    def queued():
        return [(each.job.number, each.job.details["trigger"]) for each in client.runtime.queue.unfinished()]

    held = [reviewed(database, number, verdict="hold", complete=False) for number in (1, 2, 3, 4)]
    reviewed(database, 5, verdict="hold")  # it waits for a person
    reviewed(database, 3)
    PullStore(database, SHOP).save(4, PullState(open=False))
    assert re.findall(r"shop#(\d)", client.get("/queue").text) == ["2", "1"]

    assert [post(client, "/queue/retry", job=held[0]).location[-1] for _ in range(2)] == ["1", "0"]
    assert queued() == [(1, "asked")]
    post(client, "/queue/retry", job="held")
    assert queued() == [(1, "asked"), (2, "asked")]
    assert "Held reviews" not in client.get("/queue").text


def test_figures_round_into_the_next_unit():
    numbers = (0, 999, 1000, 999_499, 999_500, 1.25e9)
    assert list(map(display.compact, numbers)) == ["0", "999", "1.00 k", "999 k", "1.00 M", "1.25 G"]
    assert list(map(display.duration, (0.25, 0.9996, 125, 1200))) == ["250 ms", "1.00 s", "125 s", "20 minutes"]
    times = [display.relative_time(time.time() + offset) for offset in (-310, 310)]
    assert times == ["5 minutes ago", "5 minutes from now"]
    assert display.indented('"\\ud800 价"') == '"\\ud800 价"'
