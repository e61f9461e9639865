"""Time the dashboard's list and search over many stored reviews.

    python benchmarks/dashboard.py [--reviews 100000] [--database URL]

Each review is of another pull request, and all are from the last 30 days, so the list and the charts have the most
rows that so many reviews can give them. The URL must name an empty PostgreSQL database; the default is SQLite.
"""

import argparse
import random
import re
import statistics
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from pydantic import SecretStr

from bot import web
from bot.service.runtime import Runtime, prepare
from bot.store import tables
from bot.store.database import DAY, Database
from bot.tasks import ReviewPull
from bot.types import Repository
from bot.web.auth import admin_token
from config.settings import Settings

REPOSITORIES, AUTHORS, REQUESTS = 200, 500, 9
WORDS = ("Fix", "Add", "rates", "for", "parcel", "checkout", "retry", "the", "cache", "in", "Größe", "价格", "export")
SEARCHES = {
    "The front page": "/",
    "Page 2,000": "/?page=2000",
    "Two common words": "/?q=parcel+cache",
    "A word that is nowhere": "/?q=zeppelin",
    "A number": "/?q=%23123",
    "A pasted link": "/?q=https://github.com/acme/service-7/pull/3",
    "A repository": "/?repository=acme/service-7",
    "An author": "/?author=person-7",
    "A verdict that none has": "/?verdict=skipped",
    "Every filter": "/?q=fix&repository=acme&author=person-7&verdict=hold&state=open&from=2020-01-01&to=2999-01-01",
}


def fill(database: Database, count: int) -> None:
    """Writes the tables that the list and the charts read. A pull request's full state is read only by its page."""
    chance, now = random.Random(1), time.time()
    repositories = [Repository(installation=1, id=n, owner="acme", name=f"service-{n}") for n in range(REPOSITORIES)]
    rows = [_review(n, repositories[n % REPOSITORIES], now - 29 * DAY * (1 - n / count), chance) for n in range(count)]
    with database.write() as connection:
        connection.execute(tables.repositories.insert(), [each.model_dump() for each in repositories])
        for table in (tables.runs, tables.costs, tables.summaries):
            connection.execute(table.insert(), [{name: row[name] for name in table.c.keys()} for row in rows])  # noqa: SIM118
    if not database.is_sqlite:
        database.execute(sa.text("VACUUM ANALYZE"))  # as autovacuum would have, while the rows arrived


def _review(index: int, repository: Repository, at: float, chance: random.Random) -> dict[str, Any]:
    number, title = index // REPOSITORIES + 1, " ".join(chance.choices(WORDS, k=8))
    author, verdict = f"person-{chance.randrange(AUTHORS)}", chance.choice(["approve", "request_changes", "hold"])
    job = ReviewPull(trigger="opened", head="a" * 40).job(repository, number, f"{index:036}")
    return {
        **dict.fromkeys(("id", "run"), index + 1),
        **dict.fromkeys(("started", "updated"), at),
        **dict.fromkeys(("verdict", "status"), verdict),
        **dict.fromkeys(("complete", "published"), True),
        **dict.fromkeys(("error", "stopped_at_budgets")),
        "installation": 1,
        "repository": repository.id,
        "number": number,
        "expires": at + 90 * DAY,
        "title": title,
        "author": author,
        "words": f"{title}\n{author}".casefold(),
        "reason": title,
        "open": index % 10 == 0,
        "paused": False,
        "held": index % 1000 == 0,
        "findings": 2,
        "job": job.model_dump(mode="json"),
        "head": "a" * 40,
        "seconds": 40,
        "model_calls": 5,
        "input_tokens": 24_000,
        "output_tokens": 900,
        "cost": 0.02,
    }


def measure(runtime: Runtime) -> dict[str, list[float]]:
    """Returns each page's median milliseconds from request to finished HTML: by the clock, and of this thread's CPU."""
    client = web.build(runtime).test_client()
    [csrf] = re.findall(r'name="csrf" value="([^"]+)"', client.get("/sign-in").text)
    client.post("/sign-in", data={"csrf": csrf, "token": admin_token(runtime.live.environment)})

    def milliseconds(path: str) -> tuple[float, float]:
        clock, cpu = time.perf_counter(), time.thread_time()
        if (status := client.get(path).status_code) not in (200, 302):
            raise RuntimeError(f"{path} answered {status}")
        return 1000 * (time.perf_counter() - clock), 1000 * (time.thread_time() - cpu)

    samples = {name: [milliseconds(path) for _ in range(REQUESTS)] for name, path in SEARCHES.items()}
    return {name: list(map(statistics.median, zip(*times, strict=True))) for name, times in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reviews", type=int, default=100_000)
    parser.add_argument("--database", type=SecretStr)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        settings = Settings.model_construct(data_dir=Path(folder), database_url=arguments.database)
        prepare(settings)
        with closing(Runtime(settings)) as runtime:
            fill(runtime.database, arguments.reviews)
            times = measure(runtime)
    for name, (clock, cpu) in times.items():
        print(f"{name:<28}{clock:6.0f} ms{cpu:6.0f} ms of CPU")


if __name__ == "__main__":
    main()
