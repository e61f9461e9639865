from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.evaluation.cases import Label, LabelledChange
from bot.evaluation.runs import CaseResult, SavedFinding, SavedPlace
from bot.evaluation.scores import count_matches, match_findings, one_to_one

CASE = LabelledChange(id="a", expected=[Label(path="a.py", line=10, end_line=12, text="Wrong")])


def comment(line, end_line, path="a.py", side="right"):
    place = SavedPlace(path=path, line=line, end_line=end_line, side=side)
    return SavedFinding(
        places=[place], severity="high", category="correctness", title="t", detail="d", source="quality"
    )


@pytest.mark.parametrize(
    ("finding", "matches"),
    [
        (comment(9, 9), True),
        (comment(13, 20), True),
        (comment(1, 8), False),
        (comment(14, 14), False),
        (comment(10, 10, path="b.py"), False),
        (comment(10, 10, side="left"), False),
    ],
)
def test_a_match_is_within_one_line_of_the_label(finding, matches):
    assert bool(match_findings(CaseResult(case=CASE, findings=[finding]), None).pairs) == matches


def test_a_duplicate_finding_lowers_precision():
    counts = count_matches([match_findings(CaseResult(case=CASE, findings=[comment(10, 10), comment(11, 11)]), None)])
    assert (counts.precision, counts.recall) == (0.5, 1)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), unique=True))
def test_one_to_one_finds_as_many_pairs_as_brute_force(pairs):
    found = one_to_one(pairs)
    assert set(found) <= set(pairs)
    assert len(found) == len({f for f, _ in found}) == len({n for _, n in found})
    assert len(found) == max(len(set(enumerate(order)) & set(pairs)) for order in permutations(range(4)))
