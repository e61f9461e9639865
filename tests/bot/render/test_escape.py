"""Text from a model or a file name is displayed, and never acts as markup."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.render.escape import INVISIBLE, code, fenced, inline, prose, suggestion, visible
from bot.render.markdown import fit, folded, size
from tests.bot.render.rendered import ACTED_ON, page, pages

PIECES = [
    *"`*_~$|[]()<>!#@&;:/\\-+=.^ \n\r\t\0aZ1é中\u202e\u2028\xa0\u3000",
    *["\n\n", "\n```", "\n~~~", "``", "**", "    ", "\n- ", "\n1. ", "\n> ", "\n---", "\n|-|", "[ ] ", "[x]", "a[0]"],
    *["@team", "#12", "GH-3", "www.", "http://x.test/a", "a@b.cd", "&#64;", "&lt;", ":ok:", "](x)", "]: x", "[^1]"],
    *["<img src=x>", "<!--", "-->", "</details>", "/review approve", "suggestion", "`" * 300, " **bold** "],
]
awkward = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def assert_escaped(markdown, allowed):
    """Also shows that nothing is left open to swallow what follows."""
    for shown in pages(f"{markdown}\n\n---"):
        assert shown.tags <= {"hr", "p", "code", *allowed}, markdown
        assert shown.html.endswith("<hr />\n") and shown.html.count("<hr") == 1, markdown
        assert not shown.comments and not ACTED_ON.search(shown.prose), markdown
        assert not any(language.startswith("suggestion") for language in shown.languages), markdown
    assert not INVISIBLE.search(markdown) and not re.search(r"^/\w+(\s|$)", markdown, re.MULTILINE), markdown


@seeded
@given(awkward)
def test_a_line_is_escaped_and_loses_no_character(text):
    assert_escaped(inline(text), ())
    assert_escaped(f"- {inline(text)} · {inline(text)}", ("ul", "li"))
    essence = re.compile(r"[\s`…]")
    assert essence.sub("", page(inline(text, 9999)).text) == essence.sub("", visible(text.replace("\r", "")))


@seeded
@given(awkward)
def test_a_line_cannot_leave_the_link_that_it_labels(text):
    for shown in pages(f"[{inline(text)}](ours)"):
        assert shown.links == ["ours"] and shown.tags <= {"p", "a", "code"}


@seeded
@given(awkward, st.sampled_from([20, 4000]))
def test_prose_is_escaped_even_when_it_is_cut(text, limit):
    assert_escaped(prose(text, limit), ("ul", "ol", "li", "pre", "strong"))


@seeded
@given(awkward)
def test_code_holds_anything(text):
    assert_escaped(code(text), ())
    assert_escaped(fenced(text, text), ("pre",))


@seeded
@given(awkward)
def test_a_suggestion_commits_exactly_its_lines_or_is_not_offered(text):
    if block := suggestion(text):
        lines = text.replace("\r\n", "\n").removesuffix("\r")
        assert page(block).languages == ["suggestion"]
        assert page(block).text == (f"{lines}\n\n" if lines else "\n")


@pytest.mark.parametrize(
    "title",
    [
        "Discount is multiplied, not divided",
        "create_user() doesn't check the caller's role (admin/owner)",
        "Off-by-one: items[0] is skipped when n < 2 & total > 0.5 * limit",
        '`__init__` opens "C:\\temp" - and never closes it!',
        "-1 is returned for 100% of C# files",
        "3.11 or later is needed",
        "折扣计算错误：应除以 100",
    ],
)
def test_an_ordinary_title_stays_as_it_was_written(title):
    assert inline(title) == title


def test_links_and_mentions_are_shown_as_code():
    said = "Ask @acme/ops about acme/shop#12, or see https://example.com/a_b. Use *args"
    assert inline(said) == r"Ask `@acme/ops` about `acme/shop#12`, or see `https://example.com/a_b`. Use \*args"


def test_a_well_written_detail_is_left_alone():
    detail = (
        "`total` is in **cents** here.\n\n**Fix:** divide, as in `a ** b` and **this**.\n\n- first\n- second\n\n"
        "```python\n@cached\ndef f(*args):\n\n\n    return a[0] < 1  # see #12\n```\n\nThat is all."
    )
    assert prose(detail) == detail


def test_an_invisible_character_is_shown_as_its_code_point():
    assert inline("admin\u202e\x1b[0m") == r"admin‹U+202E›‹U+001B›\[0m"
    assert code("a\nb.py") == "`a‹U+000A›b.py`"


@seeded
@given(st.lists(awkward, max_size=6), st.integers(60, 500))
def test_shortened_markdown_fits_and_leaves_no_block_open(texts, limit):
    whole = folded(
        "More", "\n\n".join(f"{prose(text)}\n\n{suggestion('价格 = 1' + chr(10) * 3 + 'END')}" for text in texts)
    )
    cut = fit(whole, limit)
    assert size(cut) <= limit
    assert cut.count("价格") == cut.count("END")
    assert all(not shown.unclosed and shown.html.endswith("<hr />\n") for shown in pages(f"{cut}\n\n---"))
