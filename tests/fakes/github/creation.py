"""The pages at which a person creates the App from a manifest and installs it, and the API's end of that."""

import json
import secrets
from urllib.parse import urlencode

from flask import Blueprint, g, redirect, render_template_string, request

from tests.fakes.github import access, shapes
from tests.fakes.github.hub import private_key
from tests.fakes.github.published import check_request, conforming
from tests.fakes.github.records import found, require

creation = Blueprint("creation", __name__)

NEEDED_FOR = {
    "push": "contents",
    "issue_comment": "issues",
    "merge_group": "merge_queues",
    "check_run": "checks",
    "check_suite": "checks",
}
CONFIRM = '<!doctype html><form method="post" action="{{ action }}"><button>{{ label }}</button></form>'


@creation.get("/favicon.ico")
def icon():
    return "", 204


@creation.post("/settings/apps/new")
@creation.post("/organizations/<owner>/settings/apps/new")
def propose(owner=None):
    manifest = json.loads(request.form["manifest"])
    require(manifest["url"] and manifest["hook_attributes"]["url"], "A URL is missing")
    require(len(manifest["name"]) <= 34, "The name is too long")
    check_request("AppPermissions", manifest["default_permissions"])
    for event in manifest["default_events"]:
        needed = "pull_requests" if event.startswith("pull_request") else NEEDED_FOR[event]
        require(needed in manifest["default_permissions"], f"The permissions do not support the event {event}")
    code = secrets.token_hex(20)
    g.hub.proposals[code] = manifest | {"owner": owner}
    action = f"/settings/apps/create?{urlencode({'code': code, 'state': request.args['state']})}"
    return render_template_string(CONFIRM, action=action, label=f"Create GitHub App for {owner or 'you'}")


@creation.post("/settings/apps/create")
def create():
    """The ping goes out before anyone but GitHub knows the secret."""
    hub = g.hub
    hub.manifest = hub.proposals[request.args["code"]]
    hub.hook_url = hub.manifest["hook_attributes"]["url"]
    hub.deliver("ping", conforming("WebhookPing", {"zen": "Keep it simple."}))
    return redirect(f"{hub.manifest['redirect_url']}?{urlencode(request.args)}")


@creation.post("/api/v3/app-manifests/<code>/conversions")
def convert(code):
    hub = g.hub
    require(not access.credential(), "This route takes no credentials")
    found(hub.proposals.pop(code, None))
    credentials = {"pem": private_key(), "webhook_secret": hub.secret or None, "client_secret": secrets.token_hex(20)}
    return conforming("AppManifestsCodeConversionsPostResponse201", shapes.own_app(hub) | credentials), 201


@creation.route("/apps/diffjury/installations/new", methods=["GET", "POST"])
def install():
    if request.method == "GET":
        return render_template_string(CONFIRM, action=request.path, label="Install")
    hub = g.hub
    installation = hub.repository(hub.manifest["owner"] or "you").installation
    installation.permissions = dict(hub.manifest["default_permissions"])
    payload = {"action": "created", "installation": shapes.installation(installation), "sender": shapes.user("you")}
    hub.deliver("installation", conforming("WebhookInstallationCreated", payload))
    return "Installed"
