"""A pull request with a finding to argue about, and a model that is told what to say."""

from dataclasses import replace

from tests.e2e.samples import BROKEN, FLAW, OTHER_FLAW, PATH
from tests.fakes.github import BOT

SCALE = "shipping/scale.py"
GUARD = "return tonnes(reading)"
SCALE_SOURCE = f"# Always safe to multiply.\ndef weigh(reading):\n    {GUARD}\n"
DISPROOF = {"refuted": [{"finding": 1, "reason": "The scale gives tonnes.", "path": SCALE, "quote": GUARD}]}
CONCEDES = {"answer": "You have a point.", "concede": True}


class Table:
    """People and the bot around one pull request. Each act returns once the bot has done all that it will."""

    def __init__(self, backstage, files=None, main=None, **fields):
        self.backstage, self.model, self.people = backstage, backstage.model, backstage.people()
        self.model.flaws += [FLAW, OTHER_FLAW]
        self.people.on_main({SCALE: SCALE_SOURCE} | (main or {}))
        self.pull = self.people.open(files or {PATH: BROKEN}, **fields)
        backstage.drain()
        self.model.calls.clear()

    @property
    def conclusion(self):
        return self.pull.conclusions[-1]

    def will(self, *answers, agent="conversation"):
        self.model.script(*answers, agent=agent)

    def ration(self, monkeypatch, **budgets):
        services = self.backstage.services
        thrifty = replace(services, settings=services.settings.model_copy(update=budgets))
        monkeypatch.setattr(self.backstage, "services", thrifty)

    def reply(self, login, body, thread=0):
        """Returns what the bot replied."""
        first = self.pull.threads[thread]
        return self._heard(first.replies, lambda: self.people.reply(self.pull, first, login, body))

    def say(self, login, body):
        return self._heard(self.pull.comments, lambda: self.people.say(self.pull, login, body))

    def push(self, files):
        self.people.push(self.pull, files)
        self.backstage.drain()

    def _heard(self, comments, speak):
        before = len(comments)
        speak()
        self.backstage.drain()
        return [comment.shown for comment in comments[before:] if comment.author == BOT]
