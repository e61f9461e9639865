"""A test's view of the whole: people in a repository, the real server, and the fakes on either side of it.

    def test_a_flaw_blocks(world):
        world.model.flaws.append(Flaw("rates.py", 1, "RATE = -1"))
        pull = world.open({"rates.py": "RATE = -1\\n"})
        assert world.conclusion(pull) == "failure"
        assert pull.standing == "CHANGES_REQUESTED"

`People` has what can be done, and `Pull` what can be seen.
"""

from contextlib import ExitStack, contextmanager
from itertools import count

from tests.fakes.github import FakeGitHub, People
from tests.fakes.model import FakeModel
from tests.fakes.product import Product, wait_for

ACCOUNTS = (f"acme{number}" for number in count(1))
BUSY = ("waiting", "running")


class Stage(ExitStack):
    """One GitHub, one model address and one server, which starts with the first webhook that a person causes."""

    def __init__(self, folder, **env):
        super().__init__()
        self.github = self.enter_context(FakeGitHub(folder / "github"))
        self._model_address = self.enter_context(FakeModel())
        self.server = Product(folder / "server", self.github.env | self._model_address.env | env)
        self.github.hook_url = f"{self.server.url}/webhook"
        self.callback(self.server.kill)
        self.used = False

    @contextmanager
    def world(self):
        """An account and a model of its own, so that nothing cached or scripted passes from one to the next."""
        with FakeModel() as model:
            self._model_address.handle = model.handle
            self.used = False
            yield World(self, self.github.repository(next(ACCOUNTS)), model)


class World(People):
    def __init__(self, stage, repository, model):
        super().__init__(stage.github, repository)
        self.stage, self.server, self.model = stage, stage.server, model

    def start(self):
        """Needed only after `server.kill()` or `server.stop()`, or to reach the server before any webhook."""
        self.stage.used = True
        if not self.server.running:
            self.server.start()

    def send(self, name, payload, guid=None):
        if not self.stage.used:
            self.start()
        return super().send(name, payload, guid)

    def neighbour(self, name):
        """Another repository of the same account."""
        return World(self.stage, self.github.repository(self.repository.owner, name), self.model)

    def conclusion(self, pull, nth=1, seconds=60):
        """Waits for the head commit's check to be completed for the nth time, which is a review's last write."""
        wait_for(lambda: len(pull.conclusions) >= nth, f"conclusion {nth} on #{pull.number}", seconds)
        return pull.conclusions[nth - 1]

    def settle(self):
        """Waits until the server has nothing to do, other than jobs that are put off until later."""
        wait_for(lambda: self._idle() and self._idle(), "the server to have nothing to do", pause=0.05)

    def leave(self):
        """Ends this world's work, so that the next finds the server quiet."""
        self.repository.installation.faults.clear()
        self.model.gate.set()
        for pull in self.repository.pulls.values():
            pull.open = False  # a retry that comes due later finds nothing to do
        if self.server.running:
            self.settle()

    def _idle(self):
        self.github.flush()
        delivered, queue = len(self.github.deliveries), self.server.queue()
        self.github.flush()
        return queue and not any(queue[state] for state in BUSY) and len(self.github.deliveries) == delivered
