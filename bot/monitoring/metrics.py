"""Prometheus metrics. Each process counts for itself and adds its counts to totals in the database.

So one scrape of any `serve` covers every machine, a `worker` needs no port, and a restart resets nothing.
No label names a repository, an owner or a person.
"""

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.samples import Sample

from bot.store.database import Database, insert
from bot.store.tables import counters

FLUSH_SECONDS = 1
QUICK = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SLOW = (0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)


class Metrics:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._registry = CollectorRegistry()
        self._flushed: dict[tuple[str, str], float] = {}
        self._flushing = threading.Lock()
        self.deliveries = self._counter("deliveries", "Webhooks, by the status of our answer", "status")
        self.redeliveries = self._counter("redeliveries", "Missed webhooks that GitHub was asked to send again")
        self.jobs = self._counter("jobs", "Jobs that ended", "kind", "outcome")
        self.takeovers = self._counter("takeovers", "Jobs taken over from a dead worker")
        self.reviews = self._counter("reviews", "Reviews", "verdict")
        self.model_calls = self._counter("model_calls", "Paid model calls")
        self.tokens = self._counter("tokens", "Model tokens", "direction")
        self.acknowledgement = self._histogram("acknowledgement", "Time to answer a webhook", QUICK)
        self.job_wait = self._histogram("job_wait", "Time from when a job was due to its start", SLOW)
        self.job_duration = self._histogram("job_duration", "Time that a job ran", SLOW)

    def flush(self) -> None:
        """Adds what this process has counted since the last flush that succeeded."""
        with self._flushing:
            counted = {
                (sample.name, json.dumps(sample.labels, sort_keys=True)): sample.value
                for family in self._registry.collect()
                for sample in family.samples
                if not sample.name.endswith("_created")
            }
            rows = [
                {"name": name, "labels": labels, "value": value - self._flushed.get((name, labels), 0)}
                for (name, labels), value in sorted(counted.items())  # a fixed order avoids deadlock
                if value != self._flushed.get((name, labels))
            ]
            if rows:
                new = insert(self._database.engine, counters).values(rows)
                added = {"value": counters.c.value + new.excluded.value}
                self._database.execute(new.on_conflict_do_update(index_elements=counters.primary_key, set_=added))
            self._flushed = counted

    def totals(self) -> list[Metric]:
        with self._database.read() as connection:
            stored = [
                Sample(row.name, json.loads(row.labels), row.value) for row in connection.execute(counters.select())
            ]
        stored.sort(key=lambda sample: (sample.name, float(sample.labels.get("le", 0))))
        families = list(self._registry.collect())
        for family in families:
            family.samples = [sample for sample in stored if sample.name.rpartition("_")[0] == family.name]
        return families

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"diffjury_{name}", meaning, labels, registry=self._registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"diffjury_{name}_seconds", meaning, buckets=buckets, registry=self._registry)


@dataclass(frozen=True)
class MetricsPage:
    families: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families

    def render(self) -> bytes:
        return generate_latest(self)
