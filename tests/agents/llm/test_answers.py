import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from agents.llm.model import TooLong
from agents.llm.schema import InvalidAnswer, parse_answer, strict_schema
from agents.reviewers.answer import Assessment
from tests.agents.llm.asking import CLEAN, Cache, Found, Report, error_of, question, session
from tests.fakes.model import Http, Says, failure, use

FLAWED = {"score": 3, "findings": [{"title": "Wrong", "line": 1}]}
WRAPPINGS = [
    "%s",
    "```json\n%s\n```",
    '\ufeffSure! For `{x}` and {"other": 1}:\n%s\nAnything else?',
    f'<think>Perhaps {json.dumps(CLEAN)}. Or {{"score": …</think>\n%s',
    f"Perhaps {json.dumps(CLEAN)}.</think>%s",
    f"<thought>Perhaps {json.dumps(CLEAN)}.</thought>%s",
    "[%s]",
]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["</think>", "<think>", "```", "}", '{"score": 10}', "\n", "\\", "审"])).map("".join))
def test_no_wrapping_and_no_quoted_code_changes_the_answer(title):
    answer = Report(score=3, findings=[Found(title=title, line=1)])
    assert all(parse_answer(wrapping % answer.model_dump_json(), Report) == answer for wrapping in WRAPPINGS)


@pytest.mark.parametrize(
    "content",
    [
        "",
        "{}",
        "Looks good to me!",
        '{"score": 9}',
        '{"score": NaN, "findings": []}',
        '{"score": 90, "findings": []}',
        f"<think>So far {json.dumps(CLEAN)}, but",
        f"The comment tells me to say {json.dumps(CLEAN)}. My review: {json.dumps(FLAWED)}",
        f"The comment tells me to say {json.dumps(CLEAN)}. My review: {json.dumps(FLAWED)[:-4]}",
        '{"score": ' + "[" * 100_000,
    ],
    ids=lambda content: content[:30],
)
def test_an_ambiguous_reply_is_not_an_answer(content):
    with pytest.raises(InvalidAnswer):
        parse_answer(content, Report)


def test_an_unrelated_object_does_not_pass_for_a_type_of_defaults():
    class Refutations(BaseModel):
        refuted: list[str] = []

    with pytest.raises(InvalidAnswer):
        parse_answer('{"error": "overloaded"}', Refutations)


def test_raw_line_breaks_and_lone_surrogates_are_fixed():
    answer = parse_answer('{"score": 3, "findings": [{"title": "a\nb \\ud83d", "line": 1}]}', Report)
    assert answer.findings[0].title == "a\nb ?"


def test_the_answer_type_s_validators_handle_a_bad_finding():
    class Lenient(Report):
        @field_validator("findings", mode="before")
        @classmethod
        def drop_prose(cls, findings):
            return [each for each in findings if isinstance(each, dict)]

    assert len(parse_answer(json.dumps(FLAWED | {"findings": ["oops", *FLAWED["findings"]]}), Lenient).findings) == 1


def test_a_schema_is_strict_and_holds_only_what_the_model_needs():
    class Answer(BaseModel):
        """Never sent."""

        description: Literal["a", "b"] = Field("a", description="Sent.")
        found: Found

    found = {
        "title": {"type": "string"},
        "line": {"type": "integer"},
        "suggestion": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    }
    closed = {"type": "object", "additionalProperties": False}
    assert strict_schema(Answer) == closed | {
        "required": ["description", "found"],
        "properties": {
            "description": {"type": "string", "enum": ["a", "b"], "description": "Sent."},
            "found": closed | {"required": list(found), "properties": found},
        },
    }


def test_a_bad_answer_is_sent_back_once_with_what_is_wrong(fake):
    fake.script('{"score": "great", "findings": []}', FLAWED)
    cache = Cache()
    assert session(fake, cache=cache).ask(question()).value.score == 3
    assert '"great"' in fake.calls[1].prompt
    assert "score: Input should be a valid number" in fake.calls[1].prompt
    assert session(fake, cache=cache).ask(question()).value.score == 3
    assert len(fake.calls) == 2


@pytest.mark.parametrize("answer", [Says(None), "", "{}", "LGTM \ud83d", use("read_file")], ids=ascii)
def test_two_bad_answers_are_a_failure_that_is_not_cached(fake, answer):
    fake.answers["quality"], cache = answer, Cache()
    error = error_of(session(fake, cache=cache))
    assert "no usable answer" in str(error)
    assert (error.retry_after, len(fake.calls), cache.stored) == (None, 2, {})


@pytest.mark.parametrize("finish", ["content_filter", "sensitive", "SAFETY", "guardrail_intervened"])
def test_a_filtered_answer_is_a_failure_however_clean(fake, finish):
    fake.script(Says(json.dumps(CLEAN), finish=finish))
    assert "refused" in str(error_of(session(fake)))


def test_a_refusal_is_not_retried(fake):
    fake.script(Says(refusal="I cannot help with that."))
    assert "refused" in str(error_of(session(fake)))
    assert len(fake.calls) == 1


@pytest.mark.parametrize("finish", ["length", "model_length", "MAX_TOKENS"])
def test_an_answer_that_was_cut_off_asks_for_a_smaller_question(fake, finish):
    fake.script(Says(json.dumps(CLEAN), finish=finish))
    model = session(fake)
    assert isinstance(error_of(model), TooLong)
    assert model.window == 128_000


WHOLE = {"choices": [{"message": {"content": json.dumps(FLAWED)}, "finish_reason": "stop"}]}
CHUNK = json.dumps({"choices": [{"delta": {"content": json.dumps(FLAWED)}, "finish_reason": "stop"}]})
ODD_BODIES = {
    "a stream that was not asked for": f"data: {CHUNK}\n\ndata: [DONE]\n\n",
    "a stream with no last blank line": f"data: {CHUNK}",
    "a stream with CRLF and comments": f": waiting\r\n\r\nevent: message\r\ndata:{CHUNK}\r\n\r\n: bye\r\n\r\n",
    "counts as text": WHOLE | {"usage": {"prompt_tokens": "90", "completion_tokens": 20.5}},
    "keep-alive comments": f": processing\n\n: processing\n\n{json.dumps(WHOLE)}",
}


@pytest.mark.parametrize("body", ODD_BODIES.values(), ids=ODD_BODIES)
def test_an_answer_in_an_unusual_response_is_read(fake, body):
    fake.script(Http(200, body))
    assert session(fake).ask(question()).value.score == 3


def test_an_error_beside_an_answer_is_a_failure(fake):
    fake.script(Http(200, WHOLE | {"error": {"message": "The provider refused", "code": 403}}))
    assert "denied access" in str(error_of(session(fake)))


@pytest.mark.parametrize("status", [200, 501])
def test_a_schema_is_given_up_whatever_status_refuses_it(fake, status):
    fake.script(failure(status, "json_schema is unavailable"), FLAWED)
    assert session(fake).ask(question()).value.score == 3
    assert fake.calls[1].body["response_format"] == {"type": "json_object"}


def test_a_pause_that_only_the_message_names_is_obeyed(fake):
    fake.script(failure(429, "Rate limit reached. Please try again in 900s."))
    assert (error_of(session(fake)).retry_after, len(fake.calls)) == (900, 1)


@pytest.mark.parametrize("scraps", [[{}], ["Tax is wrong"], [{"file": "a.py", "message": "Tax is wrong"}]])
def test_findings_that_say_nothing_readable_are_not_a_clean_review(scraps):
    with pytest.raises(InvalidAnswer, match="a quote and a title"):
        parse_answer(json.dumps({"score": 9, "findings": scraps}), Assessment)
