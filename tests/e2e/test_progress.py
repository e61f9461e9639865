"""A slow review says how far it is."""

from bot.pulls.publish import checks
from tests.e2e.samples import PATH, SOUND
from tests.fakes.product import wait_for


def test_the_check_counts_the_model_s_answers_until_the_verdict_replaces_them(discussion, monkeypatch):
    def security_is_slow(call):
        if call.agent == "security":
            (check,) = discussion.people.repository.checks
            wait_for(lambda: check.title == "Reviewing: 1 of 2 answers from the model", "the progress")
            seen.append(check.status)

    seen = []
    monkeypatch.setattr(checks, "FIRST_PROGRESS_SECONDS", 0.01)
    discussion.people.repository.checks.clear()
    discussion.model.intercept = security_is_slow
    pull = discussion.people.open({PATH: f"{SOUND}# slow\n"})
    discussion.in_process.drain()
    assert (seen, pull.conclusions) == (["in_progress"], ["success"])
    assert "Reviewing" not in discussion.people.repository.checks[-1].title
