"""Creates a GitHub App from a manifest."""

from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from bot.github.api import Connections
from bot.github.errors import rest_error
from bot.github.webhooks import READERS

ContentsPermission = Literal["read", "write"]

PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "issues": "read",  # without it, GitHub does not send a pull request's comments
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
}
EVENTS = sorted(READERS)
MAX_NAME_LENGTH = 34


def manifest(name: str, public_url: str, contents: ContentsPermission = "read") -> dict[str, Any]:
    return {
        "name": name[:MAX_NAME_LENGTH].rstrip("-"),
        "description": "Reviews pull requests, and gives a verdict that merges can be gated on.",
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook", "active": True},
        "public": False,
        "default_permissions": PERMISSIONS | {"contents": contents},
        "default_events": EVENTS,
    }


@dataclass(frozen=True, repr=False)
class NewApp:
    """A new App's credentials. GitHub also returns an OAuth client secret, which diffjury does not need or keep."""

    id: int
    private_key: str
    webhook_secret: str | None


def convert(api_url: str, code: str) -> NewApp:
    path = f"/app-manifests/{quote(code, safe='')}/conversions"
    reply = Connections(api_url).send("POST", path, None, None, None)
    if reply.status >= 300:
        raise rest_error(reply.status, reply.headers, reply.body)
    return NewApp(reply.body["id"], reply.body["pem"], reply.body.get("webhook_secret"))
