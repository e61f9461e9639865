"""The two routes that only the doctor calls. Register the blueprint before the fake's first request."""

from flask import Blueprint, g

from tests.fakes.github import access, shapes
from tests.fakes.github.published import conforming
from tests.fakes.github.records import found

inspection = Blueprint("inspection", __name__, url_prefix="/api/v3")


@inspection.get("/app/hook/config")
def hook():
    access.as_app()
    secret = {"secret": "********"} if g.hub.secret else {}
    return conforming("WebhookConfig", {"url": found(g.hub.hook_url), "insecure_ssl": "0", **secret})


@inspection.get("/installation/repositories")
def repositories():
    access.need("metadata:read")
    listed = [shapes.repository(each) for each in access.reachable()]
    return conforming("InstallationRepositoriesGetResponse200", {"total_count": len(listed), "repositories": listed})
