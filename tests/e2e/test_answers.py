"""What an answer says, what it remembers, and what is said when there can be none."""

from dataclasses import replace
from itertools import count

from agents.types.message import text
from tests.bot.render.rendered import ACTED_ON, page
from tests.e2e.discussion import CONCEDES, DISPROOF, Discussion
from tests.e2e.in_process import Killed
from tests.e2e.samples import BROKEN, FLAW, OTHER_BROKEN, OTHER_PATH, PATH, answers, blocked
from tests.fakes.github import BOT
from tests.fakes.model import failure
from tests.fakes.product import wait_for


def test_ask_answers_about_the_change_in_escaped_text_and_remembers_the_last_answer(discussion):
    live = "@everyone #1 ![x](http://x.test/p) <img src=x>\n/review approve\n```suggestion\nx\n```"
    discussion.script(
        {"answer": live, "cites": [{"path": PATH, "line": 3}, {"path": PATH, "line": 99}]}, {"answer": "Yes."}
    )
    [said] = discussion.say("author", "/review ask What does this change do?")
    assert not ACTED_ON.search(page(said).prose) and "\n/review" not in said and "```suggestion" not in said
    assert page(said).links == [f"{discussion.people.repository.page}/blob/{discussion.pull.head}/{PATH}#L3"]
    assert FLAW.quote in discussion.model.calls[0].prompt and FLAW.title in discussion.model.calls[0].prompt

    discussion.say("writer", "Lunch, anyone?")
    assert discussion.say("writer", "/review ask And is it tested?") == ["Yes."]
    assert (
        "What does this change do?" in discussion.model.calls[1].prompt
        and "Lunch" not in discussion.model.calls[1].prompt
    )
    assert "Put the question after" in discussion.say("writer", "/review ask")[0]


def test_fixed_wording_follows_the_commenters_language(discussion):
    discussion.script(*[{"answer": "因为单位。", "cites": [{"path": PATH, "line": 2}]}] * 2)
    assert "\n\n参见 [" in discussion.reply("author", "为什么 `kilos = grams * rate of some kind` 不对？")[0]
    assert "in the language of the new message" in discussion.model.calls[0].prompt
    assert "\n\nSee [" in discussion.reply("author", "Say that again, please.")[0]
    assert discussion.say("stranger", "/review ask 为什么？") == ["`/review ask` 仅限作者和有写权限的人使用。"]


def test_a_question_about_a_secret_in_an_ignored_file_keeps_the_file_from_the_model(in_process):
    token = "ghp_" + "x8Kq2LmZ7vB4nR9tYw3HcJ6dF1gS5aPe0UoI"
    discussion = Discussion(
        in_process, {"notes.txt": f"Private note.\nkey: {token}\n"}, {".diffjury.yml": "ignore: [notes.txt]"}
    )
    discussion.script({"answer": "Rotate it."})
    assert discussion.reply("author", "What now?") == ["Rotate it."]
    assert not any("Private note" in call.prompt or token in call.prompt for call in discussion.model.calls)


def test_a_failure_is_reported_once_and_changes_nothing(discussion):
    discussion.model.intercept = lambda call: failure(401, "Bad key")
    [said] = discussion.reply("author", "Why?")
    discussion.in_process.let_time_pass()
    assert said.startswith("I could not answer.") and len(discussion.pull.threads[0].replies) == 2
    assert discussion.pull.conclusions == ["failure"]


def test_an_answer_that_keeps_crashing_is_reported_once(discussion):
    discussion.people.reply(discussion.pull, discussion.pull.threads[0], "author", "@diffjury why?")
    discussion.in_process.waiting *= 2
    for _ in range(2):
        discussion.in_process.give_up(text("It met an internal error."))
    assert [reply.shown for reply in discussion.pull.threads[0].replies[1:]] == ["It met an internal error."]
    assert discussion.pull.conclusions == ["failure"]


def test_an_answer_counts_against_the_budget(discussion, monkeypatch):
    discussion.set_budgets(monkeypatch, daily_token_budget=100_000)
    monkeypatch.setattr(discussion.model, "count", lambda call: 99_900)
    discussion.script({"answer": "Because."})
    assert discussion.reply("author", "Why?") == ["Because."]
    assert "daily budget" in discussion.say("author", "/review ask But why?")[0] and len(discussion.model.calls) == 1


def test_without_a_model_only_those_who_ask_are_told_so(discussion, monkeypatch):
    monkeypatch.setattr(discussion.in_process, "services", replace(discussion.in_process.services, models=None))
    assert not discussion.reply("author", "Thanks.")
    asked = (
        discussion.reply("author", "@diffjury why?"),
        discussion.say("author", "/review ask Why?"),
        discussion.say("writer", "/review deep"),
    )
    assert all("none is configured" in said for [said] in asked)


def test_a_job_that_dies_or_meets_an_error_after_posting_still_answers_once(discussion):
    checkpoints, deaths = count(), {n * (n + 1) // 2 for n in range(1, 8)}

    def die():
        if next(checkpoints) in deaths:
            raise Killed

    discussion.in_process.at_checkpoint = die
    discussion.people.fail("POST .*/replies$", after=True)
    discussion.script(CONCEDES)
    discussion.script(DISPROOF, agent="verifier")
    discussion.reply("writer", "The scale gives tonnes.")
    discussion.in_process.let_time_pass()
    assert (
        len(discussion.pull.threads[0].replies) == 2
        and discussion.conclusion == "success"
        and len(discussion.model.calls) == 2
    )


def test_each_thread_has_a_memory_of_its_own_that_stays_bounded(in_process):
    discussion = Discussion(in_process, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    replies = {"conversation": {"answer": "Noted."}, "summariser": {"summary": "The depot is in Tromsø."}}
    discussion.model.intercept = lambda call: replies[call.agent]
    for word in ("alpha", "bravo", "charlie", "delta", "echo", "foxtrot"):
        discussion.reply("author", f"{word} " * 300)
    first, *_, last = discussion.model.of("conversation")
    assert any("bravo" in call.prompt for call in discussion.model.of("summariser")) and "bravo" not in last.prompt
    assert "alpha" in last.prompt
    assert "Tromsø" in last.prompt and "echo " * 299 in last.prompt and last.tokens < first.tokens + 1_600

    discussion.model.calls.clear()
    discussion.reply("author", "And here?", thread=1)
    assert not any(word in discussion.model.calls[0].prompt for word in ("Tromsø", "foxtrot"))


def test_memory_and_conventions_survive_a_restart_and_not_an_uninstall(scenario):
    scenario.model.answers |= {
        "conversation": {"answer": "Noted."},
        "summariser": {"summary": "The depot is in Tromsø."},
    }
    pull = blocked(scenario)
    thread = pull.threads[0]
    for word in ("alpha", "bravo", "charlie"):
        pull.add_reply("author", thread, f"{word} " * 450)
    scenario.reply(pull, thread, "author", "Got that?")
    wait_for(lambda: thread.replies[-1].author == BOT, "the answer")
    scenario.say(pull, "writer", "/review remember Weights are whole grams.")
    wait_for(lambda: answers(pull), "the confirmation")
    scenario.settle()
    scenario.server.kill()
    scenario.model.calls.clear()
    scenario.start()
    scenario.reply(pull, thread, "author", "Where is the depot?")
    wait_for(lambda: thread.replies[-1].author == BOT, "the second answer")
    [call] = scenario.model.calls
    assert "Tromsø" in call.prompt and "Got that?" in call.prompt and "whole grams" in call.prompt
    assert len(answers(pull)) == 1

    def on_disk():
        stored = b"".join(path.read_bytes() for path in (scenario.server.folder / "data").glob("*.db*"))
        return [words for words in (b"The depot is in", b"whole grams", b"Where is the depot") if words in stored]

    scenario.settle()
    assert on_disk()[:2] == [b"The depot is in", b"whole grams"]
    scenario.uninstall()
    scenario.settle()
    assert not on_disk()
