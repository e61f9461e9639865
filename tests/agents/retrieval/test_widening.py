from difflib import SequenceMatcher

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.retrieval.outline import Outline
from agents.retrieval.widening import widen
from agents.types.change import FileChange, Hunk, Line


def function(name, length):
    return [f"def {name}():", *(f"    {name}_{n} = {n}" for n in range(length)), ""]


def diff(old, new, context):
    hunks = []
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(context):
        lines = []
        for tag, a, b, c, d in group:
            if tag == "equal":
                lines += [Line(" ", a + n + 1, c + n + 1, old[a + n]) for n in range(b - a)]
            else:
                lines += [Line("-", n + 1, None, old[n]) for n in range(a, b)]
                lines += [Line("+", None, n + 1, new[n]) for n in range(c, d)]
        hunks.append(Hunk(tuple(lines)))
    return FileChange("a.py", hunks=tuple(hunks))


def widened(old, new, context=1):
    return widen(diff(old, new, context), new, Outline.of("a.py", "\n".join(new)))


def spans(file):
    return [(hunk.lines[0].new, hunk.lines[-1].new) for hunk in file.hunks]


def edited(lines, *numbers):
    return [f"{line} + 1" if n in numbers else line for n, line in enumerate(lines, 1)]


def test_two_hunks_in_one_function_become_that_function():
    old = [*function("first", 5), "@cached", *function("second", 30), *function("third", 5)]
    assert spans(widened(old, edited(old, 14, 32))) == [(8, 39)]


def test_a_long_function_gives_only_a_margin():
    old = function("long", 300)
    assert spans(widened(old, edited(old, 150))) == [(134, 165)]


def test_a_change_outside_any_function_stays_as_it_is():
    old = [*function("first", 9), "LIMIT = 1", "", *function("second", 9)]
    assert widened(old, edited(old, 12)) == diff(old, edited(old, 12), 1)


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.dictionaries(st.integers(0, 47), st.sampled_from(["drop", "add", "edit"]), min_size=1), st.integers(0, 3))
def test_every_line_keeps_its_true_numbers(edits, context):
    old = [line for name in "abcd" for line in function(name, 10)]
    new = []
    for n, line in enumerate(old):
        new += {"drop": [], "add": [line, f"    more_{n}()"], "edit": [f"{line} # !"], None: [line]}[edits.get(n)]
    narrow, wide = diff(old, new, context), widened(old, new, context)
    assert (wide.added, wide.removed) == (narrow.added, narrow.removed)
    for side, text in (("left", old), ("right", new)):
        numbers = [line.number(side) for line in wide.lines() if line.number(side)]
        assert numbers == sorted(set(numbers))
        assert all(text[line.number(side) - 1] == line.text for line in wide.lines() if line.number(side))
        for hunk in wide.hunks:
            run = [line.number(side) for line in hunk.lines if line.number(side)]
            assert not run or run[-1] - run[0] == len(run) - 1


@pytest.mark.parametrize(
    ("path", "opening", "closing"),
    [
        ("a.go", "package a\n\nfunc (s *Shop) Total() {", "}"),
        ("A.java", "class A {\n\n  void total() {", "  }\n}"),
        ("a.ts", "let a;\n\nexport const total = async () => {", "};"),
        ("a.php", "<?php\n\nfunction total() {", "}"),
        ("a.rs", "impl A {\n\n  fn total() {", "  }\n}"),
        ("a.rb", "class A\r\n\r\n  def total\r", "  end\r\nend\r"),
        ("a.c", "int a;\n\nstatic int *total(void) {", "}"),
    ],
)
def test_functions_are_found_in_each_language(pull, path, opening, closing):
    source = "\n".join([opening, *(f"    step{n}();" for n in range(20)), closing, ""])
    made = pull({path: source}, {path: source.replace("step10", "other")})
    assert spans(made.retriever.widen(made.files[0])) == [(3, 24)]
