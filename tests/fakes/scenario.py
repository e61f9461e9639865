"""End-to-end set-up: people in a repository, the real server, the fake GitHub and the fake model.

    def test_a_flaw_blocks(scenario):
        scenario.model.flaws.append(Flaw("rates.py", 1, "RATE = -1"))
        pull = scenario.open({"rates.py": "RATE = -1\\n"})
        assert scenario.conclusion(pull) == "failure"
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


class Deployment(ExitStack):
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
    def scenario(self):
        """An account and a model of its own, so that nothing cached or scripted passes from one to the next."""
        with FakeModel() as model:
            self._model_address.handle = model.handle
            self.used = False
            yield Scenario(self, self.github.repository(next(ACCOUNTS)), model)


class Scenario(People):
    def __init__(self, deployment, repository, model):
        super().__init__(deployment.github, repository)
        self.deployment, self.server, self.model = deployment, deployment.server, model

    def start(self):
        """Needed only after `server.kill()` or `server.stop()`, or to reach the server before any webhook."""
        self.deployment.used = True
        if not self.server.running:
            self.server.start()

    def send(self, name, payload, guid=None):
        if not self.deployment.used:
            self.start()
        return super().send(name, payload, guid)

    def neighbour(self, name):
        """Another repository of the same account."""
        return Scenario(self.deployment, self.github.repository(self.repository.owner, name), self.model)

    def conclusion(self, pull, nth=1, seconds=60):
        """Waits for the head commit's check to be completed for the nth time, which is a review's last write."""
        wait_for(lambda: len(pull.conclusions) >= nth, f"conclusion {nth} on #{pull.number}", seconds)
        return pull.conclusions[nth - 1]

    def settle(self):
        """Waits until the server has nothing to do, other than jobs that are put off until later."""
        wait_for(lambda: self._idle() and self._idle(), "the server to have nothing to do", pause=0.05)

    def finish(self):
        """Ends this scenario's work, so that the next test finds the server idle."""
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
