import csv
import io
import re
import time
from contextvars import copy_context

import pytest

from agents.types.history import Convention
from agents.workflow.trace import Span, Trace
from bot.service.queue_problems import QueueProblems
from bot.store import figures
from bot.store.conventions import ConventionStore
from bot.store.costs import recent_months
from bot.store.database import DAY
from bot.store.retention import forget_expired
from bot.store.tables import traces
from bot.tasks import ReviewPull
from bot.types import Repository
from bot.web import display
from bot.web.display import columns, timeline
from tests.bot.queue.queues import SHOP, job
from tests.bot.web.past import flaw_saying, found, reviewed, trace_saying
from tests.bot.web.visitor import HOSTILE, hidden, post, signed_in, words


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
    deep = reviewed(database, job=ReviewPull(trigger="asked", focus="").job(SHOP, 1, "deep"))
    for path in (f"/pulls/{SHOP.id}/1", f"/reviews/{deep}"):
        assert "Deep review of c0ffee1" in words(client.get(path))


def test_pull_requests_are_listed_once_each_newest_first_in_pages(client, database):
    for number in (26, *range(1, 27)):
        reviewed(database, number, title=f"Change {number}", model_calls=1, input_tokens=12_000, cost=0.5)
    first = client.get("/")
    assert words(first).count("Change 26 acme/shop#26 · author Approved 0") == 1
    assert "Reviews 27 27 today Time to a verdict 2.50 s on average" in words(first)
    assert "$13.50 324,000 tokens" in words(first)
    older = client.get(re.search(r'href="([^"]*)">Older', first.text)[1])
    assert re.findall(r"Change \d+", older.text) == ["Change 1"] and "Older" not in older.text


def test_pull_requests_are_searched_and_filtered(client, database):
    def found(**form):
        return " ".join(re.findall(r'class="title" href="/pulls/\d+/(\d+)', client.get("/", query_string=form).text))

    depot = Repository(installation=1, id=2**33, owner="Nord", name="depot.js")
    reviewed(database, 1, title="Größe 100% in Tromsø", author="Ada")
    reviewed(database, 2, title="Round 1000 prices", verdict="hold", author="renovate[bot]")
    reviewed(database, 3, repository=depot, title="价格 of parcels", state={"open": False})
    today, yesterday = (time.strftime("%Y-%m-%d", time.gmtime(time.time() - back)) for back in (0, DAY))
    expected = {
        "q": {
            "TROMSØ größe": "1",
            "100%": "1",
            "_": "",
            "价格": "3",
            "@ada": "1",
            "nord": "3",
            "\0": "3 2 1",
            "#2": "2",
            "2": "2",
            "acme/shop#1": "1",
            '"acme/shop#1"': "1",
            "depot.js#1": "",
            "9" * 30: "",
            "²": "",
        },
        "repository": {"ACME/shop": "2 1", "nord": "3", "sho": "", "https://github.com/Nord/depot.js.git": "3"},
        "number": {"1": "1", " #3 ": "3"},
        "author": {"ADA": "1", "ad": "", "renovate": "2"},
        "verdict": {"hold": "2", "approve": "3 1"},
        "state": {"closed": "3", "open": "2 1"},
        "from": {today: "3 2 1", "9999-12-31": ""},
        "to": {today: "3 2 1", yesterday: ""},
    }
    assert {name: {typed: found(**{name: typed}) for typed in cases} for name, cases in expected.items()} == expected
    assert found(q="prices", verdict="approve") == ""


@pytest.mark.parametrize("form", [{"from": "31.12."}, {"number": "x"}, {"number": "9" * 30}, {"verdict": "fine"}])
def test_a_filter_that_cannot_be_read_is_named(client, form):
    page = client.get("/", query_string=form)
    assert page.status_code == 400 and f"“{next(iter(form.values()))}”" in page.text


def test_a_pasted_link_goes_to_its_page(client, database):
    reviewed(database, 12)
    for link in (
        "https://github.com/Acme/shop/pull/12",
        " git.test/acme/shop/pull/12/files?w=1#r3 ",
        "see https://github.com/acme/shop/pull/12, please",
        "[Rates](https://github.com/acme/shop/issues/12)",
    ):
        assert client.get("/", query_string={"q": link, "verdict": "hold"}).location == f"/pulls/{SHOP.id}/12"
    assert "Nothing is stored about acme/shop#1 " in words(client.get("/?q=https://github.com/acme/shop/pull/1"))


def test_spend_is_shown_by_repository_and_calendar_month(client, database):
    this, last = recent_months(time.time())[:2]
    depot, first = Repository(installation=1, id=2**33, owner="acme", name="depot"), this.start.timestamp()
    paid = {"model_calls": 2, "input_tokens": 3_000_000_001, "output_tokens": 7}
    reviewed(database, started=first, cost=1.25, **paid)
    reviewed(database, started=first, repository=depot, cost=None, **paid)
    reviewed(database, started=first - 1, verdict=None, cost=2, **paid)
    page = words(client.get("/spend"))
    assert "acme/depot 2 3,000,000,001 7 unknown acme/shop 2 3,000,000,001 7 $1.25" in page
    assert f"{this.start:%B %Y} 4 6,000,000,002 14 ≥ $1.25 {last.start:%B %Y} 2 3,000,000,001 7 $2.00" in page
    assert "leaves out 3,000,000,008 tokens" in page

    forget_expired(database, time.time() + 100 * DAY)
    signed_in(client)
    assert "acme/shop 2 3,000,000,001 7 $2.00" in words(client.get(f"/spend?month={last}"))
    assert client.get(f"/spend.csv?month={this}").data.decode("utf-8-sig").splitlines()[1:] == [
        f"{this},acme/depot,1,Unannounced discount,2,3000000001,7,,3000000008",
        f"{this},acme/shop,1,Unannounced discount,2,3000000001,7,1.250000,0",
    ]
    assert client.get("/spend?month=1999-01").status_code == 404


def test_a_title_stays_text_in_a_spreadsheet(client, database):
    plain = ('Say "价格", twice\nor not', "1.2 is out", "a - b")
    changed = {"=1+1": "'=1+1", " @SUM(A1)": "' @SUM(A1)", "a;-2": "a;'-2", "007": "'007", "3/4": "'3/4"}
    for number, title in enumerate([*plain, *changed], 1):
        reviewed(database, number, title=title, model_calls=1)
    rows = csv.DictReader(io.StringIO(client.get("/spend.csv").data.decode("utf-8-sig"), newline=""))
    assert [row["title"] for row in rows] == [*plain, *changed.values()]


def test_out_of_range_ids_cause_no_server_error(client, database):
    run, huge = reviewed(database), 10**30
    assert [client.get(f"/?page={page}").status_code for page in (huge, -huge, "x", "")] == [200] * 4
    paths = (f"/reviews/{huge}", "/reviews/999", f"/reviews/{run}/calls/{huge}", f"/pulls/1/{2**31}", "/pulls/1/9")
    assert [client.get(path).status_code for path in paths] == [404] * 5


def test_repository_and_model_text_stays_text(client, database):
    hostile = Repository(installation=1, id=1, owner=HOSTILE, name=HOSTILE)
    texts = dict.fromkeys(("title", "reason", "error"), HOSTILE)
    held = {"verdict": "hold", "complete": False, "model_calls": 1}
    run = reviewed(database, 1, trace_saying(HOSTILE), hostile, HOSTILE, (flaw_saying(HOSTILE),), **held | texts)
    client.runtime.inbox.put([job("waiting", repository=hostile)], delay=60)
    pages = "/", f"/?from={HOSTILE}&q={HOSTILE}", "/pulls/1/1", "/queue", "/spend", "/findings"
    for path in (*pages, *(f"/reviews/{run}{rest}" for rest in ("", "/calls/1", "/calls/2"))):
        page = client.get(path)
        assert HOSTILE in words(page), path
        assert "<script" not in page.text and "<img src=x" not in page.text, path


def test_code_in_a_finding_is_shown_as_code_and_stays_text(client, database):
    reviewed(database, flaws=(flaw_saying("`a<b>` is ```not``` `closed"),))
    assert "<code>a&lt;b&gt;</code> is ```not``` `closed" in client.get(f"/pulls/{SHOP.id}/1").text


def test_an_incomplete_review_does_not_claim_that_nothing_was_found(client, database):
    reviewed(database, 1)
    reviewed(database, 2, verdict="hold", complete=False)
    assert ["Nothing was found" in client.get(f"/pulls/{SHOP.id}/{n}").text for n in (1, 2)] == [True, False]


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
    reviewed(database, started=midnight - 1, verdict="hold", model_calls=1, input_tokens=3_000_000_000)
    reviewed(database, started=midnight - 2, verdict=None, model_calls=1, output_tokens=5)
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

    for number in (1, 2, 3):
        reviewed(database, number, verdict="hold", complete=False)
    reviewed(database, 3)
    reviewed(database, 4, verdict="hold", complete=False, state={"open": False})
    reviewed(database, 5, verdict="hold")  # it waits for a person
    assert re.findall(r"shop#(\d)", client.get("/queue").text) == ["2", "1"]
    assert "2 reviews are held" in words(client.get("/"))

    assert [post(client, "/queue/retry", job=f"{SHOP.id}/1").location[-1] for _ in range(2)] == ["1", "0"]
    assert queued() == [(1, "operator")]
    for click in [QueueProblems(client.runtime) for _ in range(2)]:  # both read the list before either has queued a job
        click.retry("held", time.time())
    assert queued() == [(1, "operator"), (2, "operator")]
    assert "Held reviews" not in client.get("/queue").text and "held" not in words(client.get("/"))


def test_a_late_second_click_leaves_a_review_that_was_held_again(client, database):
    reviewed(database, verdict="hold", complete=False)
    seen = hidden(client.get("/queue"), "seen")
    reviewed(database, verdict="hold", complete=False)
    assert post(client, "/queue/retry", job="held", seen=seen).location.endswith("=0")


def test_figures_round_into_the_next_unit():
    numbers = (0, 999, 1000, 999_499, 999_500, 1.25e9)
    assert list(map(display.compact, numbers)) == ["0", "999", "1.00 k", "999 k", "1.00 M", "1.25 G"]
    assert list(map(display.duration, (0.25, 0.9996, 125, 1200))) == ["250 ms", "1.00 s", "125 s", "20 minutes"]
    times = [display.relative_time(time.time() + offset) for offset in (-310, 310)]
    assert times == ["5 minutes ago", "5 minutes from now"]
    assert display.indented('"\\ud800 价"') == '"\\ud800 价"'
