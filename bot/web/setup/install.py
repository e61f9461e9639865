"""Set-up, step 3: shows the doctor's checks as they stand now, and carries out the remedies that it can."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadGateway, Conflict

from bot.doctor import examine_app, examine_service
from bot.doctor.github import MAX_DELIVERIES, NOT_INSTALLED, undelivered
from bot.github import App
from bot.monitoring.metrics import Metrics
from bot.service.live_settings import has_app
from bot.types import GitHubError
from bot.web.auth import admin_token, browser

routes = Blueprint("install", __name__)

REFRESH_SECONDS = 3
ORDER = ("problem", "warning", "ok", "skipped")


@routes.get("/install")
def progress() -> ResponseReturnValue:
    """Runs the checks. While it waits for an installation or a first delivery, it reloads and asks no model."""
    runtime, settings = browser().runtime, browser().settings
    if not has_app(settings):
        return redirect(url_for("site.setup.app.form"), 303)
    results = list(examine_app(settings))
    installed = not any(each.message == NOT_INSTALLED for each in results)
    waiting = not installed or not (any(each.status == "problem" for each in results) or _accepted_any(runtime.metrics))
    if not waiting:
        results += examine_service(runtime, settings)
    page = render_template(
        "setup/install.html",
        results=sorted(results, key=lambda each: ORDER.index(each.status)),
        installed=installed,
        waiting=waiting,
        done=not waiting and not any(each.status == "problem" for each in results),
        token=admin_token(settings) if browser().came_by_link and not (waiting or settings.admin_token) else None,
    )
    reloads = waiting or "reload" in request.args
    return page, {"Refresh": f"{REFRESH_SECONDS}; url={url_for('.progress')}"} if reloads else {}


@routes.post("/secret")
def update_webhook(url: str | None = None) -> ResponseReturnValue:
    """Sends GitHub the webhook's secret, and a new address if one is given."""
    if not (secret := browser().settings.github_webhook_secret):
        raise Conflict("This service has no webhook secret. Set GITHUB_WEBHOOK_SECRET and restart.")
    try:
        App(browser().settings).set_webhook(secret.get_secret_value(), url)
    except GitHubError as error:
        raise BadGateway(f"The webhook could not be changed. {error}.") from None
    flash(f"GitHub now sends to {url}." if url else "GitHub now has this service's webhook secret.")
    return redeliver()


@routes.post("/redeliver")
def redeliver() -> ResponseReturnValue:
    try:
        github = App(browser().settings)
        failed = undelivered(github.latest_deliveries(MAX_DELIVERIES))
        for delivery in failed:
            github.redeliver(delivery.id)
    except GitHubError as error:
        raise BadGateway(f"GitHub could not be asked for the failed deliveries. {error}.") from None
    if failed:
        flash(f"Failed deliveries asked for again: {len(failed)}. GitHub's log can take a few minutes to show them.")
    return redirect(url_for("site.setup.install.progress", reload=1), 303)


def _accepted_any(metrics: Metrics) -> bool:
    """Whether any delivery was accepted, by our own metrics. GitHub's log can be minutes behind."""
    metrics.flush()
    samples = (sample for family in metrics.totals() for sample in family.samples)
    return any(each.name == "diffjury_deliveries_total" and each.labels["status"] == "202" for each in samples)
