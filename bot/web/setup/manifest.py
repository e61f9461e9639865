"""The App that diffjury needs, as GitHub's manifest flow takes it. deploy/app-manifest.json is a copy."""

from typing import Any, Literal

from bot.pulls.events import READERS

Access = Literal["read", "write"]

PERMISSIONS = {
    "checks": "write",
    "contents": "read",
    "issues": "read",  # without it, GitHub does not send a pull request's comments
    "merge_queues": "read",
    "metadata": "read",
    "pull_requests": "write",
}
EVENTS = sorted(READERS)
LONGEST_NAME = 34


def manifest(name: str, public_url: str, contents: Access = "read") -> dict[str, Any]:
    return {
        "name": name[:LONGEST_NAME].rstrip("-"),
        "description": "Reviews pull requests, and gives a verdict that merges can be gated on.",
        "url": public_url,
        "hook_attributes": {"url": f"{public_url}/webhook", "active": True},
        "public": False,
        "default_permissions": PERMISSIONS | {"contents": contents},
        "default_events": EVENTS,
    }
