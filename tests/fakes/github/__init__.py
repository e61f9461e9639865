"""A GitHub that remembers, and refuses what the real one refuses. It has never been compared with the live service."""

from tests.fakes.github.hub import APP_ID, SECRET, Call, Fault, Installation, private_key
from tests.fakes.github.people import People
from tests.fakes.github.records import ACTIONS, BOT, Advisory, Check, Comment, Pull, Refusal, Repository, Review
from tests.fakes.github.server import FakeGitHub

__all__ = [
    "ACTIONS",
    "APP_ID",
    "BOT",
    "SECRET",
    "Advisory",
    "Call",
    "Check",
    "Comment",
    "FakeGitHub",
    "Fault",
    "Installation",
    "People",
    "Pull",
    "Refusal",
    "Repository",
    "Review",
    "private_key",
]
