"""What writers have asked the reviewer to remember, in each repository."""

from flask import Blueprint, render_template

from bot.store.conventions import conventions_by_repository
from bot.web.auth import visit

routes = Blueprint("conventions", __name__)


@routes.get("/conventions")
def index() -> str:
    return render_template(
        "dashboard/conventions.html", repositories=conventions_by_repository(visit().runtime.database)
    )
