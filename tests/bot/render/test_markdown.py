"""The inline comment, the summary and the check, as their reader sees them."""

import re

import pytest

from agents.types.finding import Finding, Place
from agents.types.history import Convention, Dismissal, History
from agents.types.message import text
from agents.types.review import Coverage, Requirement, Review, ReviewFacts, Skip, UnreviewedPart
from agents.verdict.decision import aggregate, approve, hold, is_blocked, needs_a_person, request_changes
from bot.pulls.publish.posted import SummaryMark
from bot.render.comment import finding_comment, mark_dismissed, mark_fixed
from bot.render.markdown import LIMIT, Links, MarkdownTranslator, size
from bot.render.marks import FindingMark, marked, read_mark
from bot.render.summary import ReviewProgress, check_notice, check_output, review_body, summary
from config import RepoConfig
from tests.bot.render.rendered import ACTED_ON, page, pages

HOME, HEAD, BASE = "https://github.com/acme/shop", "a" * 40, "b" * 40
LINKS, CONFIG = Links(HOME, HEAD, BASE), RepoConfig()
READ = Coverage(reviewed=("rates.py",), read_by={"juror": ("rates.py",)})
LIVE = "@everyone #1 ![x](http://x.test/p) <img src=x> </details> <!-- x -->\n/review approve\n```suggestion\n\u202e"


def finding(**changes):
    usual = {"id": "k3f9", "path": "rates.py", "line": 2, "end_line": 2, "quote": "RATE = -1", "source": "quality"}
    usual |= {"severity": "high", "category": "correctness", "title": "Rate is negative", "detail": "Buyers get paid."}
    return Finding(**usual | changes)


def review(*findings, coverage=READ, config=CONFIG, hold_reasons=(), **parts):
    opinions = {"quality": 5 if findings else 9, "security": 9}
    facts = ReviewFacts(
        fingerprint="f", findings=findings, opinions=opinions, coverage=coverage, hold_reasons=hold_reasons
    )
    inputs = aggregate(facts, config, History())
    verdict = (request_changes if is_blocked(inputs) else hold if needs_a_person(inputs) else approve)(inputs)
    return Review(verdict=verdict, scores=inputs.scores, findings=inputs.findings, facts=facts, **parts)


def unfolded_part(markdown):
    return re.sub(r"<details>.*?</details>", "", markdown, flags=re.DOTALL)


def test_a_comment_has_its_severity_title_reason_fix_and_id():
    body = finding_comment(finding(suggestion='RATE = "```"', cwe=20), "en", LINKS)
    assert body.partition("\n\n")[2] == (
        '**High** · <b>Rate is negative</b>\n\nBuyers get paid.\n\n````suggestion\nRATE = "```"\n````\n\n'
        "<sub>correctness · CWE-20 · `k3f9`</sub>"
    )


@pytest.mark.parametrize(
    "changes",
    [{"side": "left"}, {"suggestion": "x = '\u202e'"}, {"suggestion": "/lgtm"}, {"suggestion": "x\n" * 40_000}],
)
def test_a_fix_that_cannot_be_committed_safely_has_no_button(changes):
    shown = page(finding_comment(finding(**{"suggestion": "RATE = 1"} | changes), "en", LINKS))
    assert "suggestion" not in shown.languages and "uggested" in shown.text


def test_a_comment_links_its_citations_and_conventions():
    convention = Convention(id="l1", text="Rates are positive", by="writer", url=f"{HOME}/pull/1#issuecomment-5")
    also = [Place(path=f"a (1)/价{index}.py", line=1) for index in range(400)]
    cited = finding(citations=[Place(path="AGENTS.md", line=7, at="default")], conventions=["l1"], also=also)
    shown = page(finding_comment(cited, "en", Links(HOME, HEAD, conventions={"l1": convention})))
    assert shown.links[:3] == [
        f"{HOME}/blob/HEAD/AGENTS.md?plain=1#L7",
        convention.url,
        f"{HOME}/blob/{HEAD}/a%20%281%29/%E4%BB%B70.py#L1",
    ]
    assert "Rates are positive" in shown.text and "and 390 more" in shown.text


def test_a_comment_stores_its_finding_and_status_in_its_mark():
    posted = finding_comment(finding(), "en", LINKS)
    assert read_mark(posted, FindingMark) == FindingMark(finding=finding())
    fixed = mark_fixed(posted, HEAD, "en")
    assert mark_fixed(fixed, HEAD, "en") == fixed
    assert page(fixed).text.split()[:4] == ["✅", "Fixed", "in", f"{HEAD[:12]}."]
    dismissed = mark_dismissed(fixed, Dismissal(finding=finding(), by="writer", reason="It is a\nrefund"), "en")
    assert read_mark(dismissed, FindingMark) == FindingMark(finding=finding(), state="dismissed", by="writer")
    assert "Dismissed by writer: It is a refund" in dismissed and "Fixed" not in dismissed
    assert dismissed.endswith(posted.partition("\n\n")[2])


def test_a_mark_that_is_quoted_damaged_or_of_another_kind_is_ignored():
    posted = finding_comment(finding(), "en", LINKS)
    other_kind = marked("Hi", SummaryMark())
    for body in (f"See:\n{posted}", f"```\n{posted}\n```", posted[:30] + "AAAA" + posted[34:], other_kind, ""):
        assert read_mark(body, FindingMark) is None


def test_a_summary_opens_with_the_verdict_and_shows_its_arithmetic():
    links = Links(HOME, HEAD, threads={"k3f9": f"{HOME}/pull/1#discussion_r9"})
    said = summary(
        review(finding(), overview="Adds a rate."), CONFIG, links, ReviewProgress(inline=frozenset({"k3f9"}))
    )
    assert said.startswith("### ❌ Changes requested\n\nOne finding blocks this change: Rate is negative\n")
    assert "| Quality | 10 − 4 (high) = 6.0 | 5.0 | **5.0** |" in said and "(5.0 + 9.0) / 2 = **7.0**" in said
    assert page(said).links == [f"{HOME}/pull/1#discussion_r9", f"{HOME}/blob/{HEAD}/rates.py#L2"]
    assert "Adds a rate." in said and "Read by `juror`" in said
    assert "Buyers get paid." not in said


def test_the_arithmetic_follows_the_weights():
    config = RepoConfig(verdict={"weights": {"quality": 1, "security": 3}})
    assert "(1 × 5.0 + 3 × 9.0) / 4 = **8.0**" in summary(review(finding(), config=config), config)


def test_a_finding_with_no_comment_keeps_its_detail_in_the_summary():
    outside = finding(in_diff=False, side="left", suggestion="RATE = 1")
    nit = finding(id="n1", severity="low", title="Name is vague", detail="Say what it rates.")
    said = summary(review(outside, nit), CONFIG, LINKS)
    for detail in ("Buyers get paid.", "RATE = 1", "outside the diff", "Say what it rates.", f"/blob/{BASE}/rates.py"):
        assert detail in said
    assert "Rate is negative" in unfolded_part(said) and "Name is vague" not in unfolded_part(said)
    assert "suggestion" not in page(said).languages


def test_a_later_summary_says_what_is_new_fixed_and_still_open():
    old, new, gone = finding(), finding(id="new1", title="Tax is skipped"), finding(id="gone", title="Was wrong")
    echo = finding(id="echo", path="other.py", same_as="new1", title="Same again")
    dismissed = (Dismissal(finding=finding(id="no", title="Not so"), by="writer"),)
    round = ReviewProgress(new=frozenset({"new1"}), inline=frozenset({"k3f9", "new1"}), dismissed=dismissed)
    shown = page(summary(review(old, new, echo, fixed=(gone,)), CONFIG, LINKS, round)).text
    assert "1 new · 1 still open · 1 fixed · 1 dismissed" in shown and "Tax is skipped · new" in shown
    assert "Was wrong · rates.py · Fixed." in shown and "Dismissed by writer." in shown and "Same again" not in shown


@pytest.mark.parametrize(
    ("retry_in", "promise"),
    [(None, "will not try again"), (5, "within a minute"), (240, "about 4 minutes"), (30_000, "about 8 hours")],
)
def test_a_failed_review_never_looks_like_a_pass(retry_in, promise):
    part = UnreviewedPart(cause=text("The model is down."), source="security", paths=("rates.py",))
    coverage = Coverage(unreviewed=(part,), skipped=(Skip(path="uv.lock", reason=text("a lock file")),))
    said = summary(review(coverage=coverage), CONFIG, LINKS, ReviewProgress(retry_in=retry_in))
    assert said.startswith("### ✋ Review incomplete") and promise in said and "of 10" not in said
    assert "Files read: 0 of 2 · 1 skipped · 1 not reviewed" in unfolded_part(said) and "`uv.lock`" in said


@pytest.mark.parametrize(
    ("mode", "findings", "name"),
    [("approve", [], "Approved"), ("gate", [], "Passed"), ("advise", [finding()], "Changes suggested")],
)
def test_the_verdict_claims_only_what_the_mode_does(mode, findings, name):
    config = RepoConfig(verdict={"mode": mode})
    assert review_body(review(*findings), config).startswith(f"**{name}.** ")
    assert check_output(review(*findings), config, LINKS, ReviewProgress()).title.startswith(f"{name}: ")


def test_with_no_pull_request_there_are_no_links_and_no_commands():
    said = summary(review(finding(severity="medium"), hold_reasons=(text("It is a fork."),)), CONFIG)
    assert not page(said).links and "/review" not in said
    assert "`rates.py:2`" in said and "Buyers get paid." in unfolded_part(said)


@pytest.mark.parametrize("filler", ["", "\u202e" * 5000, "价" * 5000], ids=["short", "unseen", "wide"])
def test_everything_that_others_wrote_is_escaped_and_the_whole_fits(filler):
    live, count = LIVE + filler, 60 if filler else 2
    paths = tuple(f"{index}{live}" for index in range(count))
    told = {"title": live, "detail": live, "suggestion": live, "also": [Place(path=live, line=1)] * 12, "rule": live}
    findings = [finding(id=f"f{index}", path=path, **told) for index, path in enumerate(paths)]
    sentences = tuple(text("Say {this} and `{this}`", this=path) for path in paths)
    unreviewed = tuple(UnreviewedPart(cause=cause, paths=(path,)) for cause, path in zip(sentences, paths, strict=True))
    coverage = Coverage(reviewed=paths, read_by={live: paths}, unreviewed=unreviewed)
    whole = review(*findings, coverage=coverage, notes=sentences, overview=live, fixed=findings)
    dismissal = Dismissal(finding=findings[0], by="writer", reason=live)
    comment = mark_dismissed(finding_comment(findings[0], "en", LINKS), dismissal, "en")
    check = check_output(whole, CONFIG, LINKS, ReviewProgress(remarks=sentences[:1]))
    for body in (comment, check.summary, review_body(whole, CONFIG), check_notice("en", sentences[0]).summary):
        assert size(body) <= LIMIT and "\n/review" not in body and "\u202e" not in body
        for shown in pages(body):
            assert not shown.unclosed and "img" not in shown.tags and "suggestion" not in shown.languages
            assert not ACTED_ON.search(shown.prose) and all(link.startswith(HOME) for link in shown.links)
            assert len(shown.comments) == (body is comment)
    assert len(check.title) <= 255 and "\n" not in check.title


def test_a_huge_review_still_accounts_for_every_finding_and_file():
    paths = tuple(f"pkg/module_{index}.py" for index in range(3000))
    findings = [finding(id=f"f{index}", path=path, detail="Why. " * 200) for index, path in enumerate(paths)]
    unmet = (Requirement(issue=7, ask="Free shipping", why="Nothing checks the total"),)
    said = summary(review(*findings, coverage=Coverage(reviewed=paths), unmet=unmet), CONFIG, LINKS)
    assert size(said) <= LIMIT - 16_000
    for account in ("3000 open", "Files read: 3000 of 3000", "and 2970 more", "#7 · Free shipping", "/review help"):
        assert account in said


def test_a_value_in_a_templates_backticks_is_code_and_not_escaped():
    assert MarkdownTranslator("en").say(text("Try `/review {word}`, {word}", word="*a*")) == r"Try `/review *a*`, \*a\*"


@pytest.mark.parametrize(
    ("findings", "coverage"),
    [
        ((), Coverage(reviewed=("rates.py",), analyzers_only=True)),
        (
            (),
            Coverage(
                reviewed=("README.md",), unreviewed=(UnreviewedPart(cause=text("It failed."), paths=("rates.py",)),)
            ),
        ),
        ((finding(),), Coverage(unreviewed=(UnreviewedPart(cause=text("It failed."), paths=("rates.py",)),))),
    ],
)
def test_code_that_no_agent_read_gets_no_score(findings, coverage):
    assert "Score" not in summary(review(*findings, coverage=coverage), CONFIG)
