"""What an answer says, what it remembers, and what is said when there can be none."""

from dataclasses import replace
from itertools import count

from agents.types.message import text
from tests.bot.render.rendered import ACTED_ON, page
from tests.e2e.backstage import Killed
from tests.e2e.samples import BROKEN, FLAW, OTHER_BROKEN, OTHER_PATH, PATH, answers, blocked
from tests.e2e.talking import CONCEDES, DISPROOF, Table
from tests.fakes.github import BOT
from tests.fakes.model import failure
from tests.fakes.product import wait_for


def test_ask_answers_about_the_change_in_inert_text_and_remembers_the_last_answer(table):
    live = "@everyone #1 ![x](http://x.test/p) <img src=x>\n/review approve\n```suggestion\nx\n```"
    table.will({"answer": live, "cites": [{"path": PATH, "line": 3}, {"path": PATH, "line": 99}]}, {"answer": "Yes."})
    [said] = table.say("author", "/review ask What does this change do?")
    assert not ACTED_ON.search(page(said).prose) and "\n/review" not in said and "```suggestion" not in said
    assert page(said).links == [f"{table.people.repository.page}/blob/{table.pull.head}/{PATH}#L3"]
    assert FLAW.quote in table.model.calls[0].prompt and FLAW.title in table.model.calls[0].prompt

    table.say("writer", "Lunch, anyone?")
    assert table.say("writer", "/review ask And is it tested?") == ["Yes."]
    assert "What does this change do?" in table.model.calls[1].prompt and "Lunch" not in table.model.calls[1].prompt
    assert "Put the question after" in table.say("writer", "/review ask")[0]


def test_fixed_wording_follows_the_commenters_language(table):
    table.will(*[{"answer": "因为单位。", "cites": [{"path": PATH, "line": 2}]}] * 2)
    assert "\n\n参见 [" in table.reply("author", "为什么 `kilos = grams * rate of some kind` 不对？")[0]
    assert "in the language of the new message" in table.model.calls[0].prompt
    assert "\n\nSee [" in table.reply("author", "Say that again, please.")[0]
    assert table.say("stranger", "/review ask 为什么？") == ["`/review ask` 仅限作者和有写权限的人使用。"]


def test_a_question_about_a_secret_in_an_ignored_file_keeps_the_file_from_the_model(backstage):
    token = "ghp_" + "x8Kq2LmZ7vB4nR9tYw3HcJ6dF1gS5aPe0UoI"
    table = Table(backstage, {"notes.txt": f"Private note.\nkey: {token}\n"}, {".diffjury.yml": "ignore: [notes.txt]"})
    table.will({"answer": "Rotate it."})
    assert table.reply("author", "What now?") == ["Rotate it."]
    assert not any("Private note" in call.prompt or token in call.prompt for call in table.model.calls)


def test_a_failure_is_said_once_and_changes_nothing(table):
    table.model.intercept = lambda call: failure(401, "Bad key")
    [said] = table.reply("author", "Why?")
    table.backstage.let_time_pass()
    assert said.startswith("I could not answer.") and len(table.pull.threads[0].replies) == 2
    assert table.pull.conclusions == ["failure"]


def test_an_answer_that_keeps_crashing_is_owned_up_to_once(table):
    table.people.reply(table.pull, table.pull.threads[0], "author", "@diffjury why?")
    table.backstage.waiting *= 2
    for _ in range(2):
        table.backstage.give_up(text("It met an internal error."))
    assert [reply.shown for reply in table.pull.threads[0].replies[1:]] == ["It met an internal error."]
    assert table.pull.conclusions == ["failure"]


def test_an_answer_counts_against_the_budget(table, monkeypatch):
    table.ration(monkeypatch, daily_token_budget=100_000)
    monkeypatch.setattr(table.model, "count", lambda call: 99_900)
    table.will({"answer": "Because."})
    assert table.reply("author", "Why?") == ["Because."]
    assert "daily budget" in table.say("author", "/review ask But why?")[0] and len(table.model.calls) == 1


def test_without_a_model_only_those_who_ask_are_told_so(table, monkeypatch):
    monkeypatch.setattr(table.backstage, "services", replace(table.backstage.services, models=None))
    assert not table.reply("author", "Thanks.")
    asked = (
        table.reply("author", "@diffjury why?"),
        table.say("author", "/review ask Why?"),
        table.say("writer", "/review deep"),
    )
    assert all("none is configured" in said for [said] in asked)


def test_a_job_that_dies_or_meets_an_error_after_posting_still_answers_once(table):
    checkpoints, deaths = count(), {n * (n + 1) // 2 for n in range(1, 8)}

    def die():
        if next(checkpoints) in deaths:
            raise Killed

    table.backstage.at_checkpoint = die
    table.people.fail("POST .*/replies$", after=True)
    table.will(CONCEDES)
    table.will(DISPROOF, agent="verifier")
    table.reply("writer", "The scale gives tonnes.")
    table.backstage.let_time_pass()
    assert len(table.pull.threads[0].replies) == 2 and table.conclusion == "success" and len(table.model.calls) == 2


def test_each_thread_has_a_memory_of_its_own_that_stays_bounded(backstage):
    table = Table(backstage, {PATH: BROKEN, OTHER_PATH: OTHER_BROKEN})
    replies = {"conversation": {"answer": "Noted."}, "summariser": {"summary": "The depot is in Tromsø."}}
    table.model.intercept = lambda call: replies[call.agent]
    for word in ("alpha", "bravo", "charlie", "delta", "echo", "foxtrot"):
        table.reply("author", f"{word} " * 300)
    first, *_, last = table.model.of("conversation")
    assert any("bravo" in call.prompt for call in table.model.of("summariser")) and "bravo" not in last.prompt
    assert "alpha" in last.prompt
    assert "Tromsø" in last.prompt and "echo " * 299 in last.prompt and last.tokens < first.tokens + 1_600

    table.model.calls.clear()
    table.reply("author", "And here?", thread=1)
    assert not any(word in table.model.calls[0].prompt for word in ("Tromsø", "foxtrot"))


def test_memory_and_conventions_survive_a_restart_and_not_an_uninstall(world):
    world.model.answers |= {"conversation": {"answer": "Noted."}, "summariser": {"summary": "The depot is in Tromsø."}}
    pull = blocked(world)
    thread = pull.threads[0]
    for word in ("alpha", "bravo", "charlie"):
        pull.add_reply("author", thread, f"{word} " * 450)
    world.reply(pull, thread, "author", "Got that?")
    wait_for(lambda: thread.replies[-1].author == BOT, "the answer")
    world.say(pull, "writer", "/review remember Weights are whole grams.")
    wait_for(lambda: answers(pull), "the confirmation")
    world.settle()
    world.server.kill()
    world.model.calls.clear()
    world.start()
    world.reply(pull, thread, "author", "Where is the depot?")
    wait_for(lambda: thread.replies[-1].author == BOT, "the second answer")
    [call] = world.model.calls
    assert "Tromsø" in call.prompt and "Got that?" in call.prompt and "whole grams" in call.prompt
    assert len(answers(pull)) == 1

    def on_disk():
        stored = b"".join(path.read_bytes() for path in (world.server.folder / "data").glob("*.db*"))
        return [words for words in (b"The depot is in", b"whole grams", b"Where is the depot") if words in stored]

    world.settle()
    assert on_disk()[:2] == [b"The depot is in", b"whole grams"]
    world.uninstall()
    world.settle()
    assert not on_disk()
