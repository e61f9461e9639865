"""What each agent gets in its first request, and can look up."""

from tests.agents.pipeline.samples import PATH, RIGHT, SKIPS, WRONG, assessment, filler
from tests.fakes.model import Flaw, use

NOTICE = "from shop.tax import add_tax\n\n\ndef notice(loan):\n    return str(loan.title)\n"
SHOP = {
    "shop/notice.py": NOTICE,
    "shop/tax.py": "def add_tax(cents):\n    return cents * 6 // 5\n",
    "shop/desk.py": "def lend(loan, row):\n    loan.late_fee = row['fee']\n",
}
EDIT = {"shop/notice.py": NOTICE.replace("loan.title", "add_tax(loan.late_fee)")}


def test_quality_gets_definitions_and_other_uses_and_security_only_the_diff(branch, model):
    branch.main = SHOP
    branch.review(EDIT)
    [quality], [security] = model.of("quality"), model.of("security")
    for elsewhere in ("cents * 6 // 5", "shop/desk.py:2: loan.late_fee = row['fee']"):
        assert elsewhere in quality.prompt
        assert elsewhere not in security.prompt
    assert "add_tax(loan.late_fee)" in security.prompt


def test_of_a_much_used_field_only_the_places_that_set_it_are_listed(branch, model):
    branch.main = SHOP | {"shop/report.py": "print(loan.late_fee)\n" * 20}
    branch.review(EDIT)
    assert "## late_fee: where else it is set\nshop/desk.py:2" in model.of("quality")[0].prompt
    assert "shop/report.py" not in model.of("quality")[0].prompt


def test_vendored_code_can_be_looked_up_unless_it_is_ignored(branch, model):
    branch.main = {"shop/notice.py": NOTICE, "vendor/tax.py": SHOP["shop/tax.py"], "vendor/own/a.py": "hidden = 1\n"}
    branch.config = {"ignore": ["vendor/own/"]}
    reads = use("read_file", path="vendor/tax.py") + use("read_file", path="vendor/own/a.py")
    model.script(use("find_definition", name="add_tax") + reads, agent="quality")
    branch.review(EDIT)
    first, second = model.of("quality")
    assert "cents * 6" not in first.prompt
    assert ["cents * 6" in result for result in second.results[:2]] == [True, True]
    assert second.results[2] == "No such readable file."


def test_a_reviewer_is_told_its_limits_and_held_to_them(branch, model):
    model.answers["quality"] = lambda call: use("search", text=f"a{len(call.results)}") if call.tools else assessment()
    branch.review({PATH: RIGHT})
    assert "8 calls at a time, and 2 rounds" in model.of("quality")[0].prompt
    assert [bool(call.tools) for call in model.of("quality")] == [True, True, False]


def test_the_verifier_sees_the_removal_behind_a_finding_on_a_caller(branch, model):
    branch.main = {PATH: RIGHT, "app/views.py": "rows = page(items, asked, 10)\n"}
    model.answers["quality"] = assessment(Flaw("app/views.py", 1, "page(items, asked, 10)").finding())
    branch.review({PATH: RIGHT.replace('    if number < 1:\n        raise ValueError("no such page")\n', "")})
    assert "3-     if number < 1:" in model.of("verifier")[0].prompt


def test_the_verifier_sees_cited_code_and_distant_removals_but_nothing_ignored(branch, model):
    branch.main = {PATH: f"LIMIT = 5\n{filler(1, 30)}{RIGHT}", "a.py": "cited = 1\n", "private.py": "hidden = 1\n"}
    branch.config = {"ignore": ["private.py"]}
    model.answers["quality"] = assessment(SKIPS.finding() | {"cites": ["a.py:1", "private.py:1"]})
    branch.review({PATH: filler(1, 30) + WRONG})
    prompt = model.of("verifier")[0].prompt
    assert ["1- LIMIT = 5" in prompt, "cited = 1" in prompt, "hidden" in prompt] == [True, True, False]


def test_a_finding_on_an_empty_file_needs_no_quote_and_ends_when_the_file_is_filled(branch, model):
    empty = Flaw("app/schema.sql", 1, "", "The schema is empty")
    model.script(assessment(empty.finding()), agent="quality")
    [finding] = branch.review({empty.path: ""}).findings
    assert (finding.path, finding.in_diff) == (empty.path, False)
    assert "## app/schema.sql (added, empty)" in model.of("verifier")[0].prompt
    assert branch.review({PATH: RIGHT}).verdict.outcome == "request_changes"
    assert branch.review({empty.path: "CREATE TABLE a (b int);\n"}).verdict.outcome == "approve"
