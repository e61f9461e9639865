"""The end of GitHub's manifest flow: a one-time code is traded for the new App's credentials."""

from dataclasses import dataclass
from urllib.parse import quote

from bot.github.api import Connections
from bot.github.errors import rest_error


@dataclass(frozen=True, repr=False)
class NewApp:
    """GitHub also hands over an OAuth client's secret, which diffjury has no use for and does not keep."""

    id: int
    private_key: str
    webhook_secret: str | None


def convert(api_url: str, code: str) -> NewApp:
    path = f"/app-manifests/{quote(code, safe='')}/conversions"
    reply = Connections(api_url).send("POST", path, None, None, None)
    if reply.status >= 300:
        raise rest_error(reply.status, reply.headers, reply.body)
    return NewApp(reply.body["id"], reply.body["pem"], reply.body.get("webhook_secret"))
