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
NOTES = "notes.md"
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


def is_flawed(path, content):
    return path in FLAWS and FLAWS[path].quote in content


class PullHistory(RuleBasedStateMachine):
    def __init__(self, in_process, dashboard):
        super().__init__()
        self.dashboard = dashboard
        self.in_process, self.people, self.model = in_process, in_process.people(), in_process.model
        self.model.flaws += FLAWS.values()
        self.versions, self.late, self.failed = count(), [], set()
        self.dismissed, self.overridden, self.approved, self.self_override = set(), [], [], False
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
        command=st.sampled_from(["", "full", "approve", "approve Checkout is down", "pause", "resume"]),
        prompt=prompt,
    )
    def command(self, login, command, prompt):
        is_allowed = login == "maintainer" or (login == "author" and self.self_override and command != "approve")
        if command.startswith("approve") and is_allowed:
            self.overridden += self.changes.values()  # what they saw; any later change is outside it
        self.people.say(self.pull, login, f"/review {command}")
        self.then(prompt)

    @rule()
    def allow_or_forbid_self_override(self):
        self.in_process.drain()
        self.self_override = not self.self_override
        self.people.configure(f"verdict: {{self_override: {self.self_override}}}\n")

    @rule(login=st.sampled_from(["writer", "writer", "triager"]), prompt=prompt)
    def press_approve(self, login, prompt):
        self.approved += [self.pull.files] if login == "writer" else []
        self.people.approve(self.pull, login)
        self.then(prompt)

    @rule(prompt=prompt)
    def add_or_remove_the_skip_label(self, prompt):
        (self.people.unlabel if self.pull.labels else self.people.label)(self.pull, "no-review")
        self.then(prompt)

    @rule(edit=edits, by_author=st.booleans())
    def override_and_push_a_typo_and_then_code(self, edit, by_author):
        """An override passes the change, and a push that adds no reason leaves it so."""
        self.model_fails_or_recovers(None)
        self.time_passes()
        if not self.pull.open:
            return
        self.command("author" if by_author and self.self_override else "maintainer", "approve It is known", True)
        assert self.pull.checks[-1].conclusion == "success"
        was_reviewed = not self.pull.checks[-1].title.startswith("Not reviewed")
        self.pushed(self.people.push, {NOTES: f"# Notes\nversion {next(self.versions)}.\n"})
        self.in_process.drain()
        is_skipped = self.pull.checks[-1].title.startswith("Not reviewed")
        if was_reviewed or is_skipped:
            assert self.pull.checks[-1].conclusion == ("action_required" if is_skipped else "success")
        self.push(edit, prompt=True)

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
        def intercept(call):
            if call.agent != agent:
                return None
            self.failed |= {content for files in self.changes.values() for content in files.values()}
            return failure(400, "No")

        self.model.intercept = intercept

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
        passes = [check for check in self.people.repository.checks if check.conclusion == "success"]
        for check in (check for check in passes if check.title.startswith("Not reviewed")):
            assert self.changes[check.head] in self.overridden + self.approved
        reviewed = {check.head for check in passes if not check.title.startswith("Not reviewed")}
        for commit in approvals | reviewed:
            for path, content in self.changes[commit].items():
                assert self.was_read(content) or self.was_seen_by_a_person(path, content)
                is_excused = path in self.dismissed or self.was_overridden(path)
                assert not is_flawed(path, content) or is_excused or self.is_approved_unread(path, content)

    def was_read(self, content):
        version = content.splitlines()[1].strip()
        readers = {call.agent for call in self.model.calls if call.status == 200 and version in call.prompt}
        return {"quality", "security"} <= readers

    def was_seen_by_a_person(self, path, content):
        return any(files.get(path) == content for files in self.overridden + self.approved)

    def is_approved_unread(self, path, content):
        """An approving review passes a flaw that no agent could report, since that only made a hold."""
        return content in self.failed and self.was_seen_by_a_person(path, content)

    def was_overridden(self, path):
        return any(is_flawed(path, files.get(path, "")) for files in self.overridden)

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
