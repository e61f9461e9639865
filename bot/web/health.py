"""The pages that need no sign-in. None of them names a repository or an address."""

import logging

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric
from prometheus_client.core import GaugeMetricFamily

from bot.monitoring.metrics import MetricsPage
from bot.queue.heartbeat import live_workers
from bot.service.runtime import Runtime
from bot.web.responses import STORAGE_ERRORS, Deadline, plain

log = logging.getLogger(__name__)


def blueprint(runtime: Runtime) -> Blueprint:
    routes, deadline = Blueprint("health", __name__), Deadline(threads=2)

    @routes.get("/healthz")
    def healthz() -> Response:
        """Alive. It looks at nothing else, since a restart would not bring a database back."""
        return plain(200, "ok")

    @routes.get("/readyz")
    def readyz() -> Response:
        """A delivery sent now would be accepted, stored and worked on."""
        try:
            obstacles = deadline.call(lambda: _obstacles(runtime))
        except STORAGE_ERRORS:
            log.warning("Not ready", exc_info=True)
            obstacles = ["The database cannot be written to"]
        return plain(503, "\n".join(obstacles)) if obstacles else plain(200, "ready")

    @routes.get("/metrics")
    def metrics() -> Response:
        try:
            families = deadline.call(lambda: _families(runtime))
        except STORAGE_ERRORS:
            log.warning("Could not read the metrics", exc_info=True)
            families = []
        up = GaugeMetricFamily("diffjury_database_up", "Whether the database answered this scrape", bool(families))
        return Response(MetricsPage([up, *families]).render(), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes


def _obstacles(runtime: Runtime) -> list[str]:
    runtime.inbox.probe()
    needs = {
        "No GitHub App is set up": runtime.has_app(),
        "No webhook secret is set": runtime.settings().github_webhook_secret,
        "No worker is running": _live_workers(runtime),
    }
    return [obstacle for obstacle, met in needs.items() if not met]


def _live_workers(runtime: Runtime) -> int:
    return live_workers(runtime.database, runtime.settings().worker_expiry)


def _families(runtime: Runtime) -> list[Metric]:
    stats = runtime.queue.stats()
    queue = GaugeMetricFamily("diffjury_queue_jobs", "Jobs, by state", labels=["state"])
    for state, count in stats.counts.items():
        queue.add_metric([state], count)
    return [
        queue,
        GaugeMetricFamily("diffjury_queue_wait_seconds", "The longest present wait for a slot", stats.longest_wait),
        GaugeMetricFamily("diffjury_workers", "Workers with a fresh heartbeat", _live_workers(runtime)),
        *runtime.metrics.totals(),
    ]
