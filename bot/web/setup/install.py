"""Set-up, step 3: waits for the App to be installed and for its first delivery."""

from dataclasses import dataclass, field

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from bot.github import App, AppInfo, Delivery, Installation
from bot.monitoring.metrics import Metrics
from bot.service.live_settings import has_app
from bot.types import GitHubError
from bot.web.auth import admin_token, browser

routes = Blueprint("install", __name__)

REFRESH_SECONDS = 3
DELIVERIES_SHOWN = 5


@dataclass
class GitHubStatus:
    app: AppInfo | None = None
    installations: list[Installation] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    error: str | None = None


@routes.get("/install")
def progress() -> ResponseReturnValue:
    """Shows progress. The page reloads until the App is installed and a delivery has arrived."""
    settings = browser().settings
    if not has_app(settings):
        return redirect(url_for("site.setup.app.form"), 303)
    github, arrived = _github_status(App(settings)), _accepted_any(browser().runtime.metrics)
    done = arrived and bool(github.installations)
    token = admin_token(settings) if done and browser().came_by_link and not settings.admin_token else None
    page = render_template("setup/install.html", github=github, arrived=arrived, done=done, token=token)
    return page, {} if done else {"Refresh": str(REFRESH_SECONDS)}


def _github_status(app: App) -> GitHubStatus:
    status = GitHubStatus()
    try:
        status.app = app.info
        status.installations = app.installations()
        status.deliveries = app.latest_deliveries(DELIVERIES_SHOWN)
    except GitHubError as error:
        status.error = str(error)
    return status


def _accepted_any(metrics: Metrics) -> bool:
    """Whether any delivery was accepted, by our own metrics. GitHub's log can be minutes behind."""
    metrics.flush()
    samples = (sample for family in metrics.totals() for sample in family.samples)
    return any(each.name == "diffjury_deliveries_total" and each.labels["status"] == "202" for each in samples)
