"""Health checks and metrics. They need no sign-in, so they never show a repository or an address."""

import logging

from flask import Blueprint, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric
from prometheus_client.core import GaugeMetricFamily

from bot.monitoring.metrics import MetricsPage
from bot.queue.heartbeat import live_workers
from bot.service.queue_problems import failed_jobs
from bot.service.runtime import Runtime
from bot.web.responses import STORAGE_ERRORS, StorageTimeout, plain

log = logging.getLogger(__name__)


def blueprint(runtime: Runtime) -> Blueprint:
    routes, timeout = Blueprint("health", __name__), StorageTimeout(threads=2)

    @routes.get("/healthz")
    def healthz() -> Response:
        """Reports that the process is alive. It ignores the database, which a restart would not fix."""
        return plain(200, "ok")

    @routes.get("/readyz")
    def readyz() -> Response:
        """Reports whether a delivery sent now would be accepted, stored and processed."""
        try:
            problems = timeout.call(lambda: _readiness_problems(runtime))
        except STORAGE_ERRORS:
            log.warning("Not ready", exc_info=True)
            problems = ["The database cannot be written to"]
        return plain(503, "\n".join(problems)) if problems else plain(200, "ready")

    @routes.get("/metrics")
    def metrics() -> Response:
        try:
            families = timeout.call(lambda: _metric_families(runtime))
        except STORAGE_ERRORS:
            log.warning("Could not read the metrics", exc_info=True)
            families = []
        up = GaugeMetricFamily("diffjury_database_up", "Whether the database answered this scrape", bool(families))
        return Response(MetricsPage([up, *families]).render(), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return routes


def _readiness_problems(runtime: Runtime) -> list[str]:
    runtime.inbox.probe()
    needs = {
        "No GitHub App is set up": runtime.has_app(),
        "No webhook secret is set": runtime.settings().github_webhook_secret,
        "No worker is running": _live_workers(runtime),
    }
    return [problem for problem, met in needs.items() if not met]


def _live_workers(runtime: Runtime) -> int:
    return live_workers(runtime.database, runtime.settings().worker_expiry)


def _metric_families(runtime: Runtime) -> list[Metric]:
    stats = runtime.queue.stats()
    queue = GaugeMetricFamily("diffjury_queue_jobs", "Jobs, by state", labels=["state"])
    for state, count in (stats.counts | {"failed": len(failed_jobs(runtime))}).items():
        queue.add_metric([state], count)
    return [
        queue,
        GaugeMetricFamily("diffjury_queue_wait_seconds", "The longest present wait for a slot", stats.longest_wait),
        GaugeMetricFamily("diffjury_workers", "Workers with a fresh heartbeat", _live_workers(runtime)),
        *runtime.metrics.totals(),
    ]
