"""The last step: install the App, and watch the first delivery arrive."""

from dataclasses import dataclass, field

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from bot.github import App, AppInfo, Delivery, Installation
from bot.monitoring.metrics import Metrics
from bot.service.live_settings import has_app
from bot.types import GitHubError
from bot.web.auth import admin_token, visit

routes = Blueprint("install", __name__)

REFRESH_SECONDS = 3
DELIVERIES_SHOWN = 5


@dataclass
class AtGitHub:
    app: AppInfo | None = None
    installations: list[Installation] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    trouble: str | None = None


@routes.get("/install")
def progress() -> ResponseReturnValue:
    """Reloads itself until both have happened."""
    settings = visit().settings
    if not has_app(settings):
        return redirect(url_for("site.setup.app.form"), 303)
    github, arrived = _ask(App(settings)), _accepted_any(visit().runtime.metrics)
    done = arrived and bool(github.installations)
    token = admin_token(settings) if done and visit().came_by_link and not settings.admin_token else None
    page = render_template("setup/install.html", github=github, arrived=arrived, done=done, token=token)
    return page, {} if done else {"Refresh": str(REFRESH_SECONDS)}


def _ask(app: App) -> AtGitHub:
    found = AtGitHub()
    try:
        found.app = app.info
        found.installations = app.installations()
        found.deliveries = app.latest_deliveries(DELIVERIES_SHOWN)
    except GitHubError as error:
        found.trouble = str(error)
    return found


def _accepted_any(metrics: Metrics) -> bool:
    """By our own count, since GitHub's log can be minutes behind."""
    metrics.flush()
    samples = (sample for family in metrics.totals() for sample in family.samples)
    return any(each.name == "diffjury_deliveries_total" and each.labels["status"] == "202" for each in samples)
