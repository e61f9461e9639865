"""`diffjury doctor --live`, against a GitHub in which one assumption at a time is false."""

from types import SimpleNamespace

import pytest

from bot.doctor import live
from bot.render.marks import marked
from tests.bot.cli.doctor.healthy import RESULT
from tests.fakes.github import BOT, Advisory, Fault, People, graph, shapes
from tests.fakes.github.records import Repository


@pytest.fixture
def scratch(setup, diffjury, monkeypatch):
    monkeypatch.setattr(live, "READ_PAUSES", (0, 0))
    setup.permissions["contents"] = setup.installation.permissions["contents"] = "write"
    setup.installation.advisories += [
        Advisory("GHSA-1", "lodash", {"< 4.17.12": "4.17.12"}),
        Advisory("GHSA-2", "minimist", {">= 1.0.0, < 1.2.6": "1.2.6"}),
    ]
    people = People(setup.github, setup.installation.repositories["shop"])
    pull = people.prepare({"a.png": b"\0\1", "rates.py": "LOW = 1\n"})
    theirs = pull.add_comment("writer", marked("A copy", live.DoctorMark(run="another")))

    def run(target="acme/shop#1", *options, answer="y\n"):
        done = diffjury("doctor", "--live", target, *options, stdin=answer, env=setup.env)
        print(done.output)
        assert not any(private in done.stdout for private in ("acme", "127.0.0.1", *setup.github.grants))
        done.results = {topic.strip(): (status, message) for status, topic, message in RESULT.findall(done.stdout)}
        done.not_ok = {topic: status for topic, (status, _) in done.results.items() if status != "ok"}
        return done

    def change(module, name, changes):
        """Changes some fields of what the fake answers."""
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: (answer := original(*given)) | changes(answer))

    def is_clean():
        checks = {(check.name, check.status, check.conclusion) for check in pull.checks}
        return (
            pull.comments == [theirs] and not pull.threads and checks <= {("diffjury-doctor", "completed", "neutral")}
        )

    return SimpleNamespace(
        setup=setup, pull=pull, people=people, run=run, change=change, patch=monkeypatch.setattr, is_clean=is_clean
    )


def refuse(pattern, status=403):
    return lambda s: s.people.fail(pattern, status, times=9, message="Resource not accessible by integration")


def posts(**fields):
    """Changes these fields of the bot's own posts."""
    return lambda s: s.change(graph, "said", lambda post: fields if post["viewerDidAuthor"] else {})


def threads(**fields):
    return lambda s: s.change(graph, "thread", lambda _: fields)


def checks(**fields):
    return lambda s: s.change(shapes, "check", lambda _: fields)


def reopen_checks_on_any_update(s):
    save = Repository.save_check
    s.patch(Repository, "save_check", lambda home, check, update: save(home, check, {"status": "in_progress"} | update))


def hide_the_first_read(s):
    reads = iter([{"comments": graph.connection([], None)}])
    s.change(graph, "pull_request", lambda _: next(reads, {}) if len(s.pull.comments) > 1 else {})


STRANGER = {"__typename": "Bot", "login": "other"}
NEED_COMMENT = dict.fromkeys(("author flag", "author name", "repeats", "edit", "reaction"), "skipped")
NEED_THREAD = dict.fromkeys(("thread edit", "reply", "resolve"), "skipped")

# The false assumption, every line that must then not be ok, and words that must say what follows.
FALSE = {
    "git may fetch": (refuse(r"\.git/"), {"fetch": "problem"}, "only the changed lines"),
    "permissions can be asked": (refuse("/permission$", 404), {"permission": "problem"}, "Commands"),
    "the timeline can be read": (
        lambda s: s.change(graph, "pull_request", lambda _: {"timelineItems": {"nodes": None}}),
        {"timeline": "problem"},
        "could not be read (TypeError)",
    ),
    "it may comment": (refuse(r"POST .*/issues/1/comments"), {"comment": "problem"} | NEED_COMMENT, "403"),
    "both APIs use one id": (
        posts(fullDatabaseId="1"),
        {"comment": "problem", "inline": "problem"} | NEED_COMMENT | NEED_THREAD,
        "not found under its id",
    ),
    "marks are kept": (
        lambda s: s.change(graph, "said", lambda post: {"body": post["body"].partition("-->")[2]}),
        {"comment": "problem", "edit": "problem", "inline": "problem", "thread edit": "warning"},
        "without its mark",
    ),
    "viewerDidAuthor is true": (posts(viewerDidAuthor=False), {"author flag": "warning"}, "Only the author's name"),
    "the author is the App": (posts(author=STRANGER, editor=None), {"author name": "warning"}, "is other[bot], not"),
    "either of those": (
        posts(viewerDidAuthor=False, author=STRANGER, editor=None),
        {"author flag": "warning", "author name": "warning", "repeats": "problem"},
        "Every push repeats every comment",
    ),
    "it may edit": (refuse("PATCH .*/issues/comments"), {"edit": "problem"}, "go stale"),
    "the editor is the author": (posts(editor=STRANGER), {"edit": "problem"}, "another account as the editor"),
    "it may react": (refuse("reactions"), {"reaction": "warning"}, "no reaction"),
    "it may comment inline": (refuse("POST .*/pulls/1/comments$", 422), {"inline": "problem"} | NEED_THREAD, "422"),
    "a thread stays on its line": (threads(line=2), {"inline": "problem"}, "not on the line"),
    "GraphQL edits a thread": (
        lambda s: s.patch(graph, "edit_opener", lambda *_, input: None),
        {"thread edit": "warning"},
        "one by one",
    ),
    "it may reply": (refuse("replies"), {"reply": "problem"}, "no answer"),
    "viewerCanResolve is true": (threads(viewerCanResolve=False), {"resolve": "warning"}, "viewerCanResolve is false"),
    "resolving works": (threads(isResolved=False), {"resolve": "warning"}, "Threads stay open"),
    "writable contents are enough": (
        lambda s: s.patch(graph, "resolve", lambda *_, **__: graph.access.need("administration:write")),
        {"resolve": "warning"},
        "not accessible",
    ),
    "it may create a check": (refuse("POST .*/check-runs"), {"check": "problem"}, "Do not require it"),
    "a check names its App": (checks(app=None), {"check": "problem"}, "not listed as ours"),
    "a check keeps its external id": (checks(external_id=None), {"check": "problem"}, "external_id"),
    "a check stays complete": (reopen_checks_on_any_update, {"check": "problem"}, "stay complete"),
    "advisories can be read": (refuse("/advisories", 404), {"advisories": "problem"}, "advisories: false"),
    "each named package is looked up": (
        lambda s: s.setup.installation.advisories.pop(),
        {"advisories": "problem"},
        "minimist 1.2.0",
    ),
    "a write can be read at once": (hide_the_first_read, {"delay": "warning"}, "may repeat"),
    "an error means that nothing was written": (
        lambda s: s.people.fail("POST .*(/issues/1/comments|/check-runs)", after=True, times=2),
        {"comment": "problem", "check": "problem"} | NEED_COMMENT,
        "Nothing follows",
    ),
}


def test_a_sound_github_passes_every_step_and_nothing_is_left_but_a_neutral_check(scratch):
    done = scratch.run()
    assert (done.exit_code, done.not_ok, len(done.results)) == (0, {}, 16)
    assert done.stdout.startswith("```\ndiffjury ") and "Add shipping rates" in done.stderr
    assert scratch.is_clean() and scratch.pull.checks and not scratch.pull.standing and not scratch.setup.model.calls


@pytest.mark.parametrize("name", FALSE)
def test_each_false_assumption_is_named_with_what_follows(scratch, name):
    make, expected, words = FALSE[name]
    make(scratch)
    done = scratch.run()
    assert done.not_ok == expected and words in done.stdout and "So: " in done.stdout
    assert done.exit_code == ("problem" in expected.values()) and scratch.is_clean()


def test_read_only_contents_and_a_stored_app_are_no_problem(scratch):
    setup = scratch.setup
    setup.permissions["contents"] = setup.installation.permissions["contents"] = "read"
    setup.store(app={name.lower(): value for name, value in setup.github.env.items()})
    setup.set(**dict.fromkeys(setup.github.env.keys() - {"GITHUB_API_URL"}, ""))
    done = scratch.run(f"{scratch.people.repository.page}/pull/1/files", "--yes", answer="")
    assert not done.not_ok and "as expected" in done.results["resolve"][1]


def test_what_could_not_be_removed_is_reported_and_removed_by_the_next_test(scratch):
    fault = scratch.people.fail("DELETE", times=9)
    assert scratch.run().not_ok == {"clean-up": "warning"} and scratch.pull.comments[-1].author == BOT
    fault.times = 0
    assert not scratch.run().not_ok and scratch.is_clean()


def test_an_interrupted_test_still_cleans_up(scratch):
    def interrupt(self):
        raise KeyboardInterrupt

    scratch.patch(live.LiveTest, "_resolve", interrupt)
    done = scratch.run()
    assert done.exit_code == 2 and "reply" in done.results and scratch.is_clean()


@pytest.mark.parametrize(
    ("target", "answer", "told"),
    [
        ("acme/shop#1", "n\n", "Nothing was written"),
        ("acme/shop#1", "", "add --yes"),
        ("acme/shop", "y\n", "OWNER/REPOSITORY#NUMBER"),
        ("", "y\n", "OWNER/REPOSITORY#NUMBER"),
        ("acme/shop#2", "y\n", "is closed"),
        ("acme/shop#3", "y\n", "is no pull request"),
        ("acme/till#1", "y\n", "not installed there"),
        ("https://git.example.com/acme/shop/pull/1", "y\n", "where the App is"),
    ],
)
def test_nothing_is_written_without_a_yes_and_an_open_pull_request(scratch, target, answer, told):
    scratch.people.prepare({"taxes.py": "TAX = 1\n"}, open=False)
    done = scratch.run(target, answer=answer)
    assert done.exit_code == 2 and told in done.stderr
    assert all(call.route.startswith("GET") or "access_tokens" in call.route for call in scratch.setup.github.calls)


def test_a_refused_app_is_left_to_the_plain_doctor(scratch):
    scratch.setup.github.faults.append(Fault("/app$", 401, times=9))
    assert "without --live first" in scratch.run().stderr
