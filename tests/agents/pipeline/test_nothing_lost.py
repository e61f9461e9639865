"""A finding is not lost to an odd severity, a shared title, a comment or a cache, and its suggestion does no harm."""

from dataclasses import replace

import pytest

from agents import History
from tests.agents.llm.asking import Cache
from tests.agents.pipeline.samples import PATH, RIGHT, SKIPS, WRONG, assessment, filler
from tests.fakes.branch import places, reasons
from tests.fakes.model import Flaw

TAX = "def gross(net):\n    return net - net // 5\n"
SUBTRACTS = Flaw("tax.py", 2, "return net - net // 5", SKIPS.title, detail="The tax is subtracted.")


def rated(severity):
    return assessment(SKIPS.finding() | {"severity": severity}, score=9)


@pytest.mark.parametrize("severity", ["High severity", "**HIGH**", "priority: major"])
def test_a_decorated_severity_is_understood(branch, model, severity):
    model.answers["quality"] = rated(severity)
    assert [finding.severity for finding in branch.review({PATH: WRONG}).findings] == ["high"]
    assert len(model.of("quality")) == 1


@pytest.mark.parametrize("severity", ["P0", "", None, 1, "not low", "low to high", "严重"])
def test_any_other_severity_is_asked_about_and_then_holds(branch, model, severity):
    model.answers["quality"] = rated(severity)
    review = branch.review({PATH: WRONG})
    assert (review.verdict.conclusion, len(model.of("quality"))) == ("action_required", 2)
    assert SKIPS.title in reasons(review)


@pytest.mark.parametrize(
    ("second", "conclusion"), [(rated("high"), "failure"), (rated("low"), "success"), (assessment(), "action_required")]
)
def test_a_missing_severity_is_settled_only_by_giving_one(branch, model, second, conclusion):
    unrated = {name: value for name, value in SKIPS.finding().items() if name != "severity"}
    model.script(assessment(unrated), second, agent="quality")
    assert branch.review({PATH: WRONG}).verdict.conclusion == conclusion


@pytest.mark.parametrize("sloppy", [SUBTRACTS.finding() | {"severity": "P0"}, "The tax is subtracted"])
def test_a_finding_without_a_severity_does_not_drop_the_other_findings(branch, model, sloppy):
    model.answers["quality"] = assessment(SKIPS.finding(), sloppy)
    review = branch.review({PATH: WRONG, "tax.py": TAX})
    assert (review.verdict.conclusion, places(review), len(review.coverage.unreviewed)) == ("failure", [(PATH, 5)], 1)


def test_the_verifier_lowers_nothing_with_a_severity_that_is_not_understood(branch, model):
    model.flaws = [SKIPS]
    model.answers["verifier"] = {"refuted": [{"finding": 1, "quote": "if number < 1:", "severity": "P0"}]}
    assert [finding.severity for finding in branch.review({PATH: WRONG}).findings] == ["high"]


@pytest.mark.parametrize(
    "other",
    [SUBTRACTS, replace(SUBTRACTS, detail=SKIPS.detail), replace(SKIPS, detail="A negative size is accepted.")],
    ids=["elsewhere", "same explanation", "same line"],
)
def test_two_flaws_with_one_title_stay_two(branch, model, other):
    model.flaws = [SKIPS, other]
    first = branch.review({PATH: WRONG, "tax.py": TAX})
    assert [finding.same_as for finding in first.findings] == [None, None]
    second = branch.review({PATH: "import os\n" + WRONG})
    assert {f.id: f.detail for f in second.findings} == {f.id: f.detail for f in first.findings}


def test_one_mistake_with_other_names_is_still_said_once(branch, model):
    model.flaws = [SKIPS, replace(SKIPS, path="b.py", line=2, quote="first = index * width")]
    review = branch.review({PATH: WRONG, "b.py": "def f(index, width):\n    first = index * width\n    return first\n"})
    assert [len(finding.also) for finding in review.findings if not finding.same_as] == [1]


def test_another_flaw_does_not_take_over_the_comment_of_a_fixed_one_with_the_same_title(branch, model):
    model.flaws = [SKIPS, replace(SUBTRACTS, path=PATH)]
    [old] = branch.review({PATH: WRONG}).findings
    review = branch.review({PATH: RIGHT + "\n\n" + TAX})
    assert [finding.id for finding in review.fixed] == [old.id] != [finding.id for finding in review.findings]


def test_two_agents_with_different_explanations_of_one_line_are_both_shown(branch, model):
    model.flaws = [SKIPS, replace(SKIPS, agent="security", detail="A negative size is accepted.")]
    [finding] = branch.review({PATH: WRONG}).findings
    assert SKIPS.detail in finding.detail and "negative size" in finding.detail


def silent_after(branch, model, path, before, quote, after, **about):
    model.flaws = [Flaw(path, 1, quote, **about)]
    [finding] = branch.review({path: before}).findings
    model.flaws = []
    return finding, branch.review({path: after})


@pytest.mark.parametrize(
    ("path", "before", "quote", "after"),
    [
        ("a.py", "n = 2 * 100\n", None, "n = 2 * 100  # it's fine\n"),
        ("a.py", "n = 2 * 100  # cents\n", None, "n = 2 * 100\n"),
        ("a.py", "n = '#' * 100  # cents\n", None, "n = '#' * 100  # fine\n"),
        ("a.py", "n = 2\nn *= 100\n", None, "n = 2\n# fine\n\nn *= 100\n"),
        ("a.py", "n = 2 * 100\n", None, "n = 2 \\\n    * 100\n"),
        ("a.py", "n = max(\n    2 * 100,\n    5)\n", "2 * 100,", "n = max(2 * 100, 5)\n"),
        ("a.js", "let n = 2 * 100;\n", None, "let n = 2 /* very\n fine */ * 100; // really\n"),
        ("a.sql", "DELETE FROM users;\n", None, "DELETE FROM users; -- fine\n"),
        ("Dockerfile", "USER root\n", None, "USER root # fine\n"),
        ("a.html", "<p>{{ bio|safe }}</p>\n", None, "<!-- fine --><p>{{ bio|safe }}</p>\n"),
    ],
)
def test_comments_and_white_space_fix_nothing(branch, model, path, before, quote, after):
    finding, review = silent_after(branch, model, path, before, quote or before.strip(), after)
    assert ([each.id for each in review.findings], review.fixed) == ([finding.id], ())


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "n = 2 * 100\n", "n = 2 * 100 // 7\n"),
        ("a.py", "n = 2 * 100\n", "# n = 2 * 100\nn = 2\n"),
        ("a.py", "colour = '#fff'\n", "colour = '#000'\n"),
        ("a.js", "get('http://a.test');\n", "get('http://b.test');\n"),
        ("a.sh", "echo $#\n", "echo $# args\n"),
        ("a.py", "# Costs are in dollars.\n", "# Costs are in cents.\n"),
    ],
)
def test_a_real_fix_is_still_one(branch, model, path, before, after):
    finding, review = silent_after(branch, model, path, before, before.strip(), after)
    assert (review.findings, review.fixed) == ((), (finding,))


def test_a_misleading_comment_is_fixed_by_editing_it(branch, model):
    before, after = "n = 100  # dollars", "n = 100  # cents"
    finding, review = silent_after(
        branch, model, "a.py", before, before, after, category="maintainability", severity="low"
    )
    assert review.fixed == (finding,)


def test_a_comment_on_one_of_two_equal_lines_moves_no_finding(branch, model):
    model.flaws = [Flaw("a.py", 1, "n = 2 * 100", suggestion="n = 2")]
    branch.review({"a.py": "n = 2 * 100\nm = 1\nn = 2 * 100\n"})
    model.flaws = []
    [finding] = branch.review({"a.py": "n = 2 * 100  # fine\nm = 1\nn = 2 * 100\n"}).findings
    assert (finding.line, finding.suggestion) == (1, None)


@pytest.mark.parametrize(
    "later", [[], [replace(SKIPS, title="Odd offset", severity="low")]], ids=["missed", "softened"]
)
def test_a_blocker_that_a_later_reading_lost_blocks_an_identical_pull_request(branch, model, later):
    model.flaws = [SKIPS]
    branch.review({PATH: WRONG})
    model.flaws = later
    branch.review({PATH: WRONG + "\n\n" + filler(1)})
    branch.history = History()
    review = branch.review()
    assert [(finding.title, finding.severity) for finding in review.findings] == [(SKIPS.title, "high")]
    assert not model.of("quality")


def test_a_blocker_outside_the_diff_is_cached_too(branch, model):
    branch.main = {"app/views.py": "first = page(rows, 0, 10)\n"}
    model.script(assessment(Flaw("app/views.py", 1, "page(rows, 0, 10)").finding()), agent="quality")
    branch.review({PATH: RIGHT})
    branch.review({PATH: "import os\n" + RIGHT})
    branch.history = History()
    assert places(branch.review()) == [("app/views.py", 1)]


def test_a_fixed_finding_is_not_cached_with_the_fix(branch, model):
    model.flaws = [SKIPS]
    branch.review({PATH: WRONG})
    branch.review({PATH: RIGHT})
    branch.history = History()
    assert branch.review().verdict.outcome == "approve"


@pytest.mark.parametrize("fault", [{"quote": "no_such_code()"}, {"severity": "P0"}])
def test_an_answer_that_left_a_file_unreviewed_is_not_replayed(branch, model, fault):
    branch.answers = Cache()
    model.answers["quality"] = assessment(SKIPS.finding() | fault)
    assert branch.review({PATH: WRONG}).verdict.conclusion == "action_required"
    model.answers["quality"] = assessment(SKIPS.finding())
    assert branch.review().verdict.conclusion == "failure"


def suggested(branch, model, path, source, quote, suggestion):
    model.flaws, model.answers["repair"] = [Flaw(path, 1, quote, suggestion=suggestion)], {"suggestion": None}
    [finding] = branch.review({path: source}).findings
    return finding.suggestion


@pytest.mark.parametrize(
    ("source", "suggestion"),
    [
        ("n = 'caf\ufffd'\n", "n = 'Caf\ufffd'"),
        ("n = 'caf\ufffd'\n", "n = 'Cafe'"),
        ("n = 'cafe'\n", "n = 'caf\ufffd'"),
        ("n = 'cafe'\nm = 'th\ufffd'\n", "n = 'café'"),
    ],
)
def test_a_suggestion_that_would_corrupt_text_is_dropped(branch, model, source, suggestion):
    assert suggested(branch, model, "a.py", source, source.split("\n")[0], suggestion) is None


@pytest.mark.parametrize(
    ("path", "source", "imports", "suggestion"),
    [
        ("a.py", "{}\nn = 1\n", "import math", "n = math.floor(len('é'))  # noqa"),
        ("a.js", "{}\nn = 1\n", "import path from 'path';", "n = path.join(JSON.stringify([1].map(x => x.y())))"),
        ("a.ts", "// é\n{}\nn = 1\n", "import { clamp } from './m';", "n = clamp(Math.abs(1))"),
        ("a.go", "package a\n{}\nfunc f(n int) {{\nn = 1\n}}\n", 'import "math/rand"', "n = rand.Intn(len(other))"),
        (
            "A.java",
            "{}\nclass A {{ void f(int n) {{\nn = 1;\n}} }}\n",
            "import java.util.List;",
            "n = List.of(Math.PI).size();",
        ),
        (
            "a.rs",
            "{}\nfn f(mut n: usize) {{\nn = 1;\n}}\n",
            "use std::collections::HashSet;",
            "n = HashSet::from([Some(1)]).len();",
        ),
    ],
)
def test_a_suggestion_is_offered_only_where_its_names_are_imported(branch, model, path, source, imports, suggestion):
    quote = "n = 1;" if ";" in suggestion else "n = 1"
    assert suggested(branch, model, path, source.format(""), quote, suggestion) is None
    assert "neither imports nor defines" in model.of("repair")[0].prompt
    branch.history = History()
    assert suggested(branch, model, path, source.format(imports), quote, suggestion) == suggestion
