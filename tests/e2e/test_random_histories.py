"""Whatever happens to a pull request, in whatever order, the promises below hold.

For a longer search, set DIFFJURY_TEST_HISTORIES to the number of histories.
"""

import os
import threading
from itertools import count

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.e2e.in_process import Killed
from tests.e2e.samples import unfinished
from tests.fakes.github import BOT
from tests.fakes.model import Flaw, failure

FLAWS = {
    "rates.py": Flaw("rates.py", 3, "return grams * 1000", "Grams are multiplied instead of divided"),
    "zones.py": Flaw("zones.py", 3, "return zones[None]", "An unknown country crashes"),
}
ROUTES = [
    "POST .*/reviews$",
    "POST .*/comments$",
    "/check-runs",
    "PATCH .*/comments/",
    "graphql",
    "dismissals",
    "pulls/1$",
]
DASHBOARD_WORDS = {
    "success": ("Approved", "Passed"),
    "failure": ("Changes requested", "Failed"),
    "action_required": ("Held", "Action required"),
}
edits = st.tuples(st.sampled_from(sorted(FLAWS)), st.booleans())
prompt = st.sampled_from([True, True, False])


class PullHistory(RuleBasedStateMachine):
    def __init__(self, in_process, dashboard):
        super().__init__()
        self.dashboard = dashboard
        self.in_process, self.people, self.model = in_process, in_process.people(), in_process.model
        self.model.flaws += FLAWS.values()
        self.versions, self.late = count(), []
        self.dismissed, self.overridden = set(), []
        self.pull = self.people.open(self.edit("rates.py", True))
        self.changes = {self.pull.head: self.pull.files}
        in_process.drain()

    def edit(self, path, flawed):
        last = FLAWS[path].quote if flawed else "return None"
        return {path: f"def cost(grams, zones, note):\n    note('version {next(self.versions)}')\n    {last}\n"}

    def pushed(self, act, *arguments):
        act(self.pull, *arguments)
        self.changes[self.pull.head] = self.pull.files

    def then(self, prompt):
        if prompt:
            self.in_process.drain()

    def at_checkpoint(self, nth, act):
        seen, lock = count(1), threading.Lock()

        def hook():
            with lock:
                due = next(seen) == nth
            if due:
                act()

        self.in_process.at_checkpoint = hook

    @rule(edit=edits, prompt=prompt)
    def push(self, edit, prompt):
        self.pushed(self.people.push, self.edit(*edit))
        self.then(prompt)

    @rule(edit=edits)
    def push_with_a_late_webhook(self, edit):
        with self.people.holding_webhooks() as held:
            self.pushed(self.people.push, self.edit(*edit))
        self.late += held

    @rule(first=edits, second=edits, nth=st.integers(1, 9))
    def push_in_mid_review(self, first, second, nth):
        def overtake():
            self.pushed(self.people.push, self.edit(*second))
            self.in_process.step(lambda ordering_key: ordering_key.endswith("desk"))

        self.pushed(self.people.push, self.edit(*first))
        self.at_checkpoint(nth, overtake)
        self.in_process.drain()

    @rule(prompt=prompt)
    def rebase(self, prompt):
        self.people.on_main({"NEWS.md": f"{next(self.versions)}\n"})
        self.pushed(self.people.rebase)
        self.then(prompt)

    @rule(
        login=st.sampled_from(["author", "maintainer", "maintainer", "stranger"]),
        command=st.sampled_from(["", "full", "approve", "approve", "pause", "resume"]),
        prompt=prompt,
    )
    def command(self, login, command, prompt):
        if (login, command) == ("maintainer", "approve"):
            self.overridden += self.changes.values()  # what they saw; any later change is outside it
        self.people.say(self.pull, login, f"/review {command}")
        self.then(prompt)

    @precondition(lambda self: self.pull.threads)
    @rule(login=st.sampled_from(["author", "maintainer"]), which=st.integers(0, 1))
    def dismiss(self, login, which):
        thread = self.pull.threads[which % len(self.pull.threads)]
        self.dismissed |= {thread.path} if login == "maintainer" else set()
        self.people.reply(self.pull, thread, login, "/review dismiss")
        self.in_process.drain()

    @rule(prompt=prompt)
    def close_or_reopen(self, prompt):
        (self.people.close if self.pull.open else self.people.reopen)(self.pull)
        self.then(prompt)

    @rule(back=st.integers(0, 5), same_guid=st.booleans())
    def redeliver(self, back, same_guid):
        ours = self.people.repository.id
        sent = [d for d in self.in_process.github.deliveries if d.payload["repository"]["id"] == ours]
        pushes = [delivery for delivery in sent if delivery.event == "pull_request"]
        delivery = pushes[-1 - back % len(pushes)]
        self.people.send(delivery.event, delivery.payload, delivery.guid if same_guid else None)
        self.in_process.drain()

    @rule(route=st.sampled_from(ROUTES), status=st.sampled_from([502, 429]), after=st.booleans(), edit=edits)
    def push_while_github_fails(self, route, status, after, edit):
        self.people.fail(route, status, times=2, after=after and status == 502)
        self.push(edit, prompt=True)

    @rule(nth=st.integers(1, 12), edit=edits)
    def push_and_die(self, nth, edit):
        def die():
            raise Killed

        self.at_checkpoint(nth, die)
        self.push(edit, prompt=True)

    @rule(nth=st.integers(2, 12), edit=edits)
    def push_and_lose_power(self, nth, edit):
        with self.in_process.losing_power():
            self.push_and_die(nth, edit)

    @rule(agent=st.sampled_from(["quality", "security", None, None]))
    def model_fails_or_recovers(self, agent):
        self.model.intercept = lambda call: failure(400, "No") if call.agent == agent else None

    @rule()
    def time_passes(self):
        while self.late:
            self.people.send(*self.late.pop())
        self.in_process.let_time_pass()
        assert not unfinished(self.people)
        if self.pull.open:
            assert self.pull.checks[-1].conclusion != "cancelled"
            verdicts = [review for review in self.pull.reviews if review.state in ("APPROVED", "CHANGES_REQUESTED")]
            assert self.pull.standing != "APPROVED" or verdicts[-1].commit == self.pull.head
            self.there_is_no_block_without_an_open_finding()
            self.the_dashboard_shows_the_check_that_github_has()
        assert self.dashboard.tokens(self.people.repository) == sum(call.billed for call in self.model.calls)

    def the_dashboard_shows_the_check_that_github_has(self):
        check = self.pull.checks[-1]
        verdict, shown = DASHBOARD_WORDS[check.conclusion]
        if check.conclusion != "success" and check.title.startswith("Not reviewed"):
            verdict = "Not reviewed"
        assert self.dashboard.verdict_and_check(self.pull) == (verdict, shown)
        assert self.dashboard.listed_verdict(self.pull) == verdict

    def there_is_no_block_without_an_open_finding(self):
        if self.pull.checks[-1].conclusion == "failure":
            assert any(not thread.resolved for thread in self.pull.threads)
        elif not self.pull.checks[-1].title.startswith("Not reviewed"):
            assert self.pull.standing != "CHANGES_REQUESTED"

    @invariant()
    def there_is_one_summary(self):
        assert len(self.pull.summaries) == 1

    @invariant()
    def no_finding_is_posted_twice(self):
        paths = [thread.path for thread in self.pull.threads]
        assert len(paths) == len(set(paths))

    @invariant()
    def nothing_passes_unless_it_was_wholly_read_or_a_person_passed_it(self):
        approvals = {
            review.commit for review in self.pull.reviews if (review.author, review.state) == (BOT, "APPROVED")
        }
        passes = {commit for commit, conclusion in self.people.repository.conclusions if conclusion == "success"}
        for files in (self.changes[commit] for commit in approvals | passes):
            assert files in self.overridden or all(self.was_read_and_is_sound(*file) for file in files.items())

    def was_read_and_is_sound(self, path, content):
        version = content.splitlines()[1].strip()
        readers = {call.agent for call in self.model.calls if call.status == 200 and version in call.prompt}
        return {"quality", "security"} <= readers and (FLAWS[path].quote not in content or path in self.dismissed)

    def teardown(self):
        self.time_passes()
        self.nothing_passes_unless_it_was_wholly_read_or_a_person_passed_it()


def test_a_random_history_keeps_the_promises(in_process, dashboard):
    search = settings(
        max_examples=int(os.environ.get("DIFFJURY_TEST_HISTORIES", 5)),
        stateful_step_count=12,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: PullHistory(in_process, dashboard), settings=search)
