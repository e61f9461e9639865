import pytest

from bot.pulls.commands.command import commands_in


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("/review", [("", "")]),
        ("  /Review  FULL \r\n", [("full", "")]),
        ("/review\u3000full", [("full", "")]),
        ("Thanks!\r\n/review.", [("", "")]),
        ("/review approve, with thanks", [("approve", "with thanks")]),
        ("/review\nplease", [("", "please")]),
        ("/review\n---\nSent from my phone", [("", "---\nSent from my phone")]),
        ("- fixed the typo\n/review", [("", "")]),
        ("> Try again\n\n/review", [("", "")]),
        ("```\ncode\n```\n/review", [("", "")]),
        (
            "/review dismiss a1 `x` is\nok\n/review dismiss b2",
            [("dismiss", "a1 `x` is\nok"), ("dismiss", "b2")],
        ),
    ],
)
def test_a_command_starts_a_line(body, expected):
    assert commands_in(body) == expected


@pytest.mark.parametrize(
    "body",
    [
        "",
        "I will say /review later",
        "/reviewers",
        "/review/index.html",
        "`/review`",
        "\\/review",
        "- /review approve",
        "> /review approve",
        "> They said\n/review approve",
        "```\n/review approve\n```",
        "~~~\n/review approve",
        "````\n```\n/review approve\n````",
        "1. Type:\n   ```\n   /review approve\n   ```",
        "Type:\n\n    /review approve",
        "Type `this\n/review approve\nand that`",
        "<!--\n/review approve\n-->",
        "<pre>\n/review approve\n</pre>",
    ],
)
def test_a_quoted_or_mentioned_command_is_ignored(body):
    assert commands_in(body) == []
