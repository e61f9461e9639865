"""What people did about findings, which says which agents and rules earn their place."""

from flask import Blueprint, render_template

from bot.store.figures import finding_outcomes
from bot.web.auth import visit

routes = Blueprint("findings", __name__)


@routes.get("/findings")
def index() -> str:
    database = visit().runtime.database
    return render_template(
        "dashboard/findings.html", agents=finding_outcomes(database, "source"), rules=finding_outcomes(database, "rule")
    )
