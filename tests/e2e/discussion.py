"""A pull request with a finding to argue about, and a model that is told what to say."""

from dataclasses import replace

from tests.e2e.samples import BROKEN, FLAW, OTHER_FLAW, PATH
from tests.fakes.github import BOT

SCALE = "shipping/scale.py"
GUARD = "return tonnes(reading)"
SCALE_SOURCE = f"# Always safe to multiply.\ndef weigh(reading):\n    {GUARD}\n"
DISPROOF = {"refuted": [{"finding": 1, "reason": "The scale gives tonnes.", "path": SCALE, "quote": GUARD}]}
CONCEDES = {"answer": "You have a point.", "concede": True}


class Discussion:
    """People and the bot around one pull request. Each method returns once the bot has finished responding."""

    def __init__(self, in_process, files=None, main=None, **fields):
        self.in_process, self.model, self.people = in_process, in_process.model, in_process.people()
        self.model.flaws += [FLAW, OTHER_FLAW]
        self.people.on_main({SCALE: SCALE_SOURCE} | (main or {}))
        self.pull = self.people.open(files or {PATH: BROKEN}, **fields)
        in_process.drain()
        self.model.calls.clear()

    @property
    def conclusion(self):
        return self.pull.conclusions[-1]

    def script(self, *answers, agent="conversation"):
        self.model.script(*answers, agent=agent)

    def set_budgets(self, monkeypatch, **budgets):
        services = self.in_process.services
        limited = replace(services, settings=services.settings.model_copy(update=budgets))
        monkeypatch.setattr(self.in_process, "services", limited)

    def reply(self, login, body, thread=0):
        """Returns what the bot replied."""
        first = self.pull.threads[thread]
        return self._bot_replies(first.replies, lambda: self.people.reply(self.pull, first, login, body))

    def say(self, login, body):
        return self._bot_replies(self.pull.comments, lambda: self.people.say(self.pull, login, body))

    def push(self, files):
        self.people.push(self.pull, files)
        self.in_process.drain()

    def _bot_replies(self, comments, speak):
        before = len(comments)
        speak()
        self.in_process.drain()
        return [comment.shown for comment in comments[before:] if comment.author == BOT]
