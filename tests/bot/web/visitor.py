"""Helpers that use the test client as a browser would: read pages, submit forms and sign in."""

import html
import re

from bot.web.auth import admin_token, announce

HOSTILE = """<img src=x onerror=alert(1)>"'></pre></title><script>alert(1)</script>{{7*7}}"""


def hidden(page, name):
    return html.unescape(re.search(f'name="{name}"(?: type="\\w+")? value="([^"]*)"', page.text)[1])


def post(client, path, **fields):
    return client.post(path, data={"csrf": hidden(client.get("/sign-in"), "csrf"), **fields})


def signed_in(client):
    assert post(client, "/sign-in", token=admin_token(client.runtime.live.environment)).status_code == 303
    return client


def printed_link(client, capsys):
    announce(client.runtime.live.environment, "http://localhost")
    found = re.search(r"http\S+/setup\S+", capsys.readouterr().out)
    return found and found[0]


def words(page):
    """What a reader sees."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text)).split())


def everything_stored(client):
    with client.runtime.database.read() as connection:
        return [connection.exec_driver_sql(f"SELECT * FROM {table}").all() for table in ("vault", "passes")]
