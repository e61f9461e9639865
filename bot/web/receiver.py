"""POST /webhook: verifies a delivery's signature, stores its jobs, and responds."""

import logging
import re
from typing import Any

from flask import Blueprint, Response, request
from pydantic import SecretStr
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, ServiceUnavailable, Unauthorized

from bot.github import webhooks
from bot.monitoring import logs
from bot.service.runtime import Runtime
from bot.service.unfinished_checks import sweep_job
from bot.service.uninstall import uninstall_job
from bot.tasks import Job
from bot.web.responses import STORAGE_ERRORS, StorageTimeout, plain
from config.settings import Settings

log = logging.getLogger(__name__)

MAX_BYTES = 25 * 1024 * 1024
"""GitHub sends nothing larger."""
DELIVERY = re.compile(r"[\w.:-]{1,100}", re.ASCII)
EVENT = re.compile(r"\w{1,100}", re.ASCII)


def blueprint(runtime: Runtime) -> Blueprint:
    routes, timeout = Blueprint("receiver", __name__), StorageTimeout(threads=8)

    @routes.post("/webhook")
    def webhook() -> Response:
        event, delivery = _header(webhooks.EVENT_HEADER, EVENT), _header(webhooks.DELIVERY_HEADER, DELIVERY)
        with logs.about(delivery=delivery, event=event), runtime.metrics.acknowledgement.time():
            try:
                status, message = 202, receive(event, delivery)
            except HTTPException as error:
                status, message = error.code or 500, error.description or error.name
            # A 400's message can quote the body, so it is sent to GitHub but not logged.
            logged = "Malformed" if status == 400 else message
            log.log(logging.INFO if status == 202 else logging.WARNING, logged, extra={"fields": {"status": status}})
        runtime.metrics.deliveries.labels(status).inc()
        return plain(status, message)

    def receive(event: str | None, delivery: str | None) -> str:
        settings = runtime.settings()
        body = _signed_body(settings.github_webhook_secret)
        if not event or not delivery:
            raise BadRequest(
                f"The headers {webhooks.EVENT_HEADER} and {webhooks.DELIVERY_HEADER} must each hold a plain name"
            )
        try:
            jobs = _jobs(event, webhooks.parse_payload(body, request.mimetype), delivery)
        except ValueError as error:
            raise BadRequest(f"Malformed payload: {error}") from error
        if not all(_allowed(job, settings) for job in jobs):
            return "Ignored: the owner is not in DIFFJURY_ALLOWED_OWNERS"
        try:
            timeout.call(lambda: runtime.inbox.put(jobs))
        except STORAGE_ERRORS as error:
            log.error("Could not store the delivery", exc_info=True)
            raise ServiceUnavailable("The delivery could not be stored. It will be asked for again.") from error
        return "Queued" if jobs else "Ignored: nothing to do"

    return routes


def _header(name: str, pattern: re.Pattern[str]) -> str | None:
    value = request.headers.get(name, "")
    return value if pattern.fullmatch(value) else None


def _signed_body(secret: SecretStr | None) -> bytes:
    request.max_content_length = MAX_BYTES + 1  # without a Content-Length, Flask silently cuts the body here
    if (request.content_length or 0) > MAX_BYTES or len(body := request.get_data(cache=False)) > MAX_BYTES:
        raise RequestEntityTooLarge("The body is over GitHub's limit of 25 MB")
    if secret is None:
        raise Unauthorized("No delivery is accepted until GITHUB_WEBHOOK_SECRET is set")
    if not webhooks.is_signed(body, request.headers.get(webhooks.SIGNATURE_HEADER, ""), secret.get_secret_value()):
        raise Unauthorized("The signature is missing, or was not made with GITHUB_WEBHOOK_SECRET")
    return body


def _jobs(event: str, payload: dict[str, Any], delivery: str) -> list[Job]:
    if (installation := webhooks.removed_installation(event, payload)) is not None:
        return [uninstall_job(installation, delivery)]
    if (installation := webhooks.installation_with_new_access(event, payload)) is not None:
        return [sweep_job(installation, delivery)]
    return webhooks.jobs_for(event, payload, delivery)


def _allowed(job: Job, settings: Settings) -> bool:
    """Whether the job's owner is served. An uninstall has no owner, and a sweep checks each one itself."""
    return not job.repository.owner or settings.serves(job.repository.owner)
