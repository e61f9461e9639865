"""POST /webhook: check that GitHub sent it, store what it asks for, and answer."""

import hashlib
import hmac
import logging
import re
from typing import Any
from urllib.parse import parse_qs

from flask import Blueprint, Response, request
from pydantic import SecretStr
from pydantic_core import from_json
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, ServiceUnavailable, Unauthorized

from bot.github.webhooks import jobs_for
from bot.monitoring import logs
from bot.service.runtime import Runtime
from bot.service.uninstall import uninstall_job
from bot.tasks import Job
from bot.web.responses import STORAGE_ERRORS, Deadline, plain
from config.settings import Settings

log = logging.getLogger(__name__)

MAX_BYTES = 25 * 1024 * 1024
"""GitHub sends nothing larger."""
DELIVERY = re.compile(r"[\w.:-]{1,100}", re.ASCII)
EVENT = re.compile(r"\w{1,100}", re.ASCII)


def blueprint(runtime: Runtime) -> Blueprint:
    routes, deadline = Blueprint("receiver", __name__), Deadline(threads=8)

    @routes.post("/webhook")
    def webhook() -> Response:
        event, delivery = _header("X-GitHub-Event", EVENT), _header("X-GitHub-Delivery", DELIVERY)
        with logs.about(delivery=delivery, event=event), runtime.metrics.acknowledgement.time():
            try:
                status, message = 202, receive(event, delivery)
            except HTTPException as refusal:
                status, message = refusal.code or 500, refusal.description or refusal.name
            # Why a body is malformed can quote the body, so only GitHub's own log of the delivery gets to say.
            logged = "Malformed" if status == 400 else message
            log.log(logging.INFO if status == 202 else logging.WARNING, logged, extra={"fields": {"status": status}})
        runtime.metrics.deliveries.labels(status).inc()
        return plain(status, message)

    def receive(event: str | None, delivery: str | None) -> str:
        settings = runtime.settings()
        body = _signed_body(settings.github_webhook_secret)
        if not event or not delivery:
            raise BadRequest("The headers X-GitHub-Event and X-GitHub-Delivery must each hold a plain name")
        try:
            jobs = _jobs(event, _payload(body), delivery)
        except ValueError as error:
            raise BadRequest(f"Malformed payload: {error}") from error
        if not all(_allowed(job, settings) for job in jobs):
            return "Ignored: the owner is not in DIFFJURY_ALLOWED_OWNERS"
        try:
            deadline.call(lambda: runtime.inbox.put(jobs))
        except STORAGE_ERRORS as error:
            log.error("Could not store the delivery", exc_info=True)
            raise ServiceUnavailable("The delivery could not be stored. It will be asked for again.") from error
        return "Queued" if jobs else "Ignored: nothing to do"

    return routes


def _header(name: str, form: re.Pattern[str]) -> str | None:
    value = request.headers.get(name, "")
    return value if form.fullmatch(value) else None


def _signed_body(secret: SecretStr | None) -> bytes:
    request.max_content_length = MAX_BYTES + 1  # a body of unstated length is cut there without an error
    if (request.content_length or 0) > MAX_BYTES or len(body := request.get_data(cache=False)) > MAX_BYTES:
        raise RequestEntityTooLarge("The body is over GitHub's limit of 25 MB")
    if secret is None:
        raise Unauthorized("No delivery is accepted until GITHUB_WEBHOOK_SECRET is set")
    expected = "sha256=" + hmac.new(secret.get_secret_value().encode(), body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), request.headers.get("X-Hub-Signature-256", "").encode()):
        raise Unauthorized("The signature is missing, or was not made with GITHUB_WEBHOOK_SECRET")
    return body


def _payload(body: bytes) -> dict[str, Any]:
    if request.mimetype == "application/x-www-form-urlencoded" and body.startswith(b"payload="):
        body = parse_qs(body.decode(), keep_blank_values=True)["payload"][0].encode()
    try:
        payload = from_json(body)
    except ValueError as error:
        raise ValueError(f"the body is not JSON ({error})") from error
    if not isinstance(payload, dict):
        raise ValueError("the body is not a JSON object")
    return payload


def _jobs(event: str, payload: dict[str, Any], delivery: str) -> list[Job]:
    match event, payload:
        case "installation", {"action": "deleted", "installation": {"id": int(installation)}}:
            return [uninstall_job(installation, delivery)]
    return jobs_for(event, payload, delivery)


def _allowed(job: Job, settings: Settings) -> bool:
    """An uninstall has no owner: whoever was taken off the list still has their data deleted."""
    return not job.repository.owner or settings.serves(job.repository.owner)
