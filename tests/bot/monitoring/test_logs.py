import json
import logging
import sys

from pydantic import BaseModel, SecretStr

from bot.monitoring import logs
from bot.types import Unavailable
from config.settings import Settings

TOKEN = "ghs_" + "Zx81KqPw7Lm2Vb9Nc4Rt6Yh3Jd5Fg0SaEu1o"


class Answer(BaseModel):
    line: int


def logged(message, failing=None):
    settings = Settings.model_construct(github_webhook_secret=SecretStr("open sesame"), openai_api_key=SecretStr("a"))
    record = logging.LogRecord("bot", logging.ERROR, "", 0, message, (), None)
    try:
        failing and failing()
    except Exception:  # noqa: BLE001
        record.exc_info = sys.exc_info()
    return logs.JsonLines(settings).format(record)


def test_a_line_is_json_and_carries_its_delivery():
    with logs.about(delivery="guid"), logs.about(number=4):
        line = logged("two\nlines \x1b[2J")
    assert line.isprintable()
    assert json.loads(line).items() >= {"delivery": "guid", "number": 4, "message": "two\nlines \x1b[2J"}.items()
    assert "delivery" not in json.loads(logged("after"))


def test_secrets_are_masked_whether_ours_or_not():
    message = json.loads(logged(f"a call with open sesame and {TOKEN}"))["message"]
    assert message.startswith("a call with ")
    assert "sesame" not in message and TOKEN not in message


def test_an_error_says_where_but_quotes_no_source():
    line = json.loads(logged("failed", lambda: Answer(line="def private_plan():")))
    assert "private_plan" not in str(line)
    assert line["error"] == "ValidationError"
    assert line["stack"][0].endswith(" logged")


def test_an_error_message_from_github_is_quoted():
    assert logs.describe(Unavailable("GitHub answered 502")) == "Unavailable: GitHub answered 502"
