"""What the service did and what it cost.

A page is a module with a blueprint whose first view is `index`, a template, and a line in `PAGES`. The line puts it in
the menu and behind the sign-in, and has its forms checked.
"""

from typing import NamedTuple

from flask import Blueprint

from bot.web.dashboard import conventions, findings, queue, reviews


class Page(NamedTuple):
    title: str
    routes: Blueprint


PAGES = (
    Page("Reviews", reviews.routes),
    Page("Queue", queue.routes),
    Page("Findings", findings.routes),
    Page("Conventions", conventions.routes),
)
