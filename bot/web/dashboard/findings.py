"""What people did about findings, which says which agents and rules earn their place."""

from flask import Blueprint, render_template

from bot.store.figures import fates
from bot.web.auth import visit

routes = Blueprint("findings", __name__)


@routes.get("/findings")
def index() -> str:
    database = visit().runtime.database
    return render_template("dashboard/findings.html", agents=fates(database, "source"), rules=fates(database, "rule"))
