"""A whole review in Markdown: the summary comment, the body of the GitHub review, and the check run's output."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agents.types.finding import Finding
from agents.types.history import Dismissal
from agents.types.message import Message, text
from agents.types.review import Coverage, Review, Score, Scores
from agents.verdict.findings import blocks, holds, stops
from bot.render.comment import SEVERITIES, dismissed_by, finding_entry, headline, title
from bot.render.escape import code, inline, prose
from bot.render.markdown import (
    Links,
    MarkdownTranslator,
    as_many_as_fit,
    bullets,
    dotted,
    fit,
    folded,
    link,
    paragraphs,
    small,
    with_remainder,
)
from bot.render.packages import packages_section
from bot.types import CheckOutput
from config.repo import RepoConfig, VerdictRules

ICONS = {"approve": "✅", "request_changes": "❌", "hold": "✋"}
WARNING = re.compile(r"\A### ⚠️ .*\s+---\s+")
MAX_LISTED_FINDINGS = 15


@dataclass(frozen=True)
class ReviewProgress:
    """What a summary needs to know beyond the review itself, mostly from the pull request's history."""

    new: frozenset[str] | None = None
    """The ids of the findings that this review raised. None for the first review, where all are new."""
    inline: frozenset[str] = frozenset()
    """The ids of the findings that have a comment of their own."""
    fixed: tuple[Finding, ...] = ()
    """The findings that were fixed before this review."""
    dismissed: tuple[Dismissal, ...] = ()
    retry_in: float | None = None
    """Seconds until the bot tries again by itself, if it will."""
    remarks: tuple[Message, ...] = ()
    has_service: bool = True
    """Whether all commands work. On the command line and in an Action, only `approve` and `dismiss` do."""


NO_LINKS, FIRST_REVIEW = Links(), ReviewProgress()


def summary(
    review: Review, config: RepoConfig, links: Links = NO_LINKS, progress: ReviewProgress = FIRST_REVIEW
) -> str:
    """Render the summary comment: the verdict and its reasons first, then the details in collapsed sections."""
    translator, coverage = MarkdownTranslator(review.language), review.coverage
    sign = ICONS["approve" if review.nothing_to_review else review.verdict.outcome]
    return fit(
        paragraphs(
            f"### {sign} {translator.say(verdict_name(review, config))}",
            *map(translator.say, review.verdict.reasons[:1]),
            _message_list(review.verdict.reasons[1:], translator),
            *map(translator.say, [*_next_step(review, config, links, progress), *progress.remarks]),
            _scores_section(review.scores, config.verdict, coverage, translator) if review.scored else None,
            _findings_section(review, config, translator, links, progress),
            packages_section(review.packages, translator),
            _titled(text("What it changes"), prose(review.overview, 2000), translator),
            _titled(text("Asked for and not done"), _unmet(review, translator), translator),
            _titled(text("Notes"), _message_list(review.notes, translator), translator),
            _coverage_section(coverage, translator),
            _config_line(review.config_files, translator, progress),
            _footer(translator, links, progress),
        )
    )


def with_warning(body: str, warning: Message, language: str) -> str:
    """Put a warning above a posted summary, replacing any earlier warning."""
    return paragraphs(f"### ⚠️ {MarkdownTranslator(language).say(warning)}", "---", WARNING.sub("", body))


def verdict_name(review: Review, config: RepoConfig) -> Message:
    """Name the verdict to match the mode: for example, say "Approved" only if the bot approves."""
    mode = config.verdict.mode
    match review.verdict.outcome:
        case "approve":
            return text("Approved") if mode == "approve" else text("Passed")
        case "request_changes":
            return text("Changes requested") if config.verdict.can_fail else text("Changes suggested")
        case "hold" if review.nothing_to_review:
            return text("Nothing to review")
        case "hold" if review.verdict.conclusion == "neutral":
            return text("Read by the analyzers only, with no model")
        case "hold":
            return text("Review incomplete") if review.coverage.unreviewed else text("Waiting for a person")


def is_stopped_by_findings(review: Review, config: RepoConfig) -> bool:
    return review.verdict.outcome == "request_changes" and config.verdict.can_fail


def how_to_dispute(config: RepoConfig) -> Message:
    """Say how a block is overruled, and by whom."""
    if config.verdict.self_override:
        return text(
            "Wrong? Someone with write access, other than the author, can reply `/review dismiss` to the finding. "
            "They or an author with write access can comment `/review approve REASON` to pass the change."
        )
    return text(
        "Wrong? Someone with write access, other than the author, can reply `/review dismiss` to the finding, "
        "or comment `/review approve` to pass the change."
    )


def how_to_go_on(finding: Finding, review: Review, config: RepoConfig) -> Message | None:
    """Say how to get past a finding, if it stops the change."""
    if is_stopped_by_findings(review, config) and blocks(finding, config):
        return how_to_dispute(config)
    if config.verdict.can_fail and holds(finding, config):
        return text(
            "This holds the change. Someone with write access, other than the author, can accept it with an approving "
            "review, or reply `/review dismiss` if it is wrong."
        )
    return None


def approval_explained(review: Review, person: str) -> str:
    explanation = text(
        "{person} approved this, but the check still fails, because an approving review does not overrule findings. "
        "To pass the change as it is, comment `/review approve`. To drop one finding, reply `/review dismiss` to it.",
        person=person,
    )
    return MarkdownTranslator(review.language).say(explanation)


def pusher_explained(review: Review, person: str) -> str:
    return MarkdownTranslator(review.language).say(counts_as_author(person))


def counts_as_author(person: str) -> Message:
    return text(
        "{person} pushed code to this pull request, and so counts as an author. "
        "Ask someone else with write access, or a maintainer or admin.",
        person=person,
    )


def how_to_pass_unreviewed(review: Review, reason: Message) -> Message:
    if review.verdict.outcome == "request_changes":
        return text(
            "{reason} An earlier commit was blocked. Comment `/review` to have this one reviewed. "
            "Someone with write access, other than the author, can pass it unreviewed with `/review approve`.",
            reason=reason,
        )
    return text(
        "{reason} Comment `/review` to have this commit reviewed. "
        "Someone with write access, other than the author, can pass it unreviewed by approving it.",
        reason=reason,
    )


def _next_step(review: Review, config: RepoConfig, links: Links, progress: ReviewProgress) -> list[Message]:
    dispute = [how_to_dispute(config)] if is_stopped_by_findings(review, config) and links.repository_url else []
    if progress.retry_in is not None:
        return [*dispute, _retry_notice(progress.retry_in)]
    if not links.repository_url or review.verdict.conclusion != "action_required":
        return dispute
    if review.coverage.unreviewed and not progress.has_service:
        return [text("Run this review again once that is fixed, or once someone else with write access has approved.")]
    if review.coverage.unreviewed:
        return [text("It will not try again by itself. Comment `/review` to retry, or have a maintainer approve.")]
    return [text("An approving review by someone with write access, other than the author, lifts this hold.")]


def _retry_notice(seconds: float) -> Message:
    minutes = math.ceil(seconds / 60)
    if minutes <= 1:
        return text("It will try again by itself within a minute.")
    if minutes < 120:
        return text("It will try again by itself in about {count} minutes.", count=minutes)
    return text("It will try again by itself in about {count} hours.", count=round(minutes / 60))


def _message_list(sentences: tuple[Message, ...], translator: MarkdownTranslator) -> str:
    return bullets(
        with_remainder(as_many_as_fit(map(translator.say, sentences[:10]), 4000), len(sentences), translator)
    )


def _unmet(review: Review, translator: MarkdownTranslator) -> str:
    lines = (dotted(f"#{unmet.issue}", inline(unmet.ask, 300), inline(unmet.why, 500)) for unmet in review.unmet)
    return bullets(with_remainder(as_many_as_fit(lines, 3000), len(review.unmet), translator))


def _titled(title: Message, body: str, translator: MarkdownTranslator) -> str:
    return body and paragraphs(f"**{translator.say(title)}**", body)


def _config_line(files: Sequence[str] | None, translator: MarkdownTranslator, progress: ReviewProgress) -> str | None:
    """Name the config files that were read. A token cannot tell a private repository from one that does not exist."""
    if files is None:
        return None
    read = translator.say(text("Config: {files}"), files=_paths(files, translator)) if files else None
    may_be_missed = not progress.has_service and not any("/.github/" in name for name in files)
    hint = text("An organisation's config is read only if the token can see its `.github` repository")
    return small(
        dotted(read or translator.say(text("No config file")), translator.say(hint) if may_be_missed else None)
    )


def _footer(translator: MarkdownTranslator, links: Links, progress: ReviewProgress) -> str | None:
    if not links.head:
        return None
    commit = translator.say(text("For commit {commit}", commit=links.head[:7]))
    return small(
        dotted(commit, translator.say(text("`/review help` lists the commands")) if progress.has_service else None)
    )


def review_body(review: Review, config: RepoConfig, remarks: Sequence[Message] = ()) -> str:
    """Render the body of the GitHub review: the verdict and its first reason, or all reasons for an override.

    It is short because a posted review is never updated, unlike the summary.
    """
    translator = MarkdownTranslator(review.language)
    opening = translator.say(text("**{verdict}.**", verdict=verdict_name(review, config)))
    first, others = review.verdict.reasons[:1], review.verdict.reasons[1:] if review.verdict.passed_by else ()
    lead = " ".join([opening, *map(translator.say, first)])
    return fit(paragraphs(lead, bullets(map(translator.say, others)), *map(translator.say, remarks)))


def check_output(review: Review, config: RepoConfig, links: Links, progress: ReviewProgress) -> CheckOutput:
    title = verdict_name(review, config)
    if review.verdict.reasons:
        title = text("{verdict}: {reason}", verdict=title, reason=review.verdict.reasons[0])
    return CheckOutput(MarkdownTranslator(review.language).plain(title), summary(review, config, links, progress))


def check_notice(language: str, title: Message, *body: Message) -> CheckOutput:
    """Render the output of a check that has no review, such as one that is running, skipped or superseded."""
    translator = MarkdownTranslator(language)
    return CheckOutput(translator.plain(title), fit(paragraphs(*map(translator.say, body or [title]))))


def distinct_findings(review: Review) -> list[Finding]:
    """Return one finding for each root cause."""
    present = {finding.id for finding in review.findings}
    return [finding for finding in review.findings if finding.same_as not in present]


def _findings_section(
    review: Review, config: RepoConfig, translator: MarkdownTranslator, links: Links, progress: ReviewProgress
) -> str:
    """List the important findings on a line each, then the details of those that have no inline comment."""

    def is_prominent(finding: Finding) -> bool:
        wanted = finding.severity.reaches(config.comments.min_severity)
        return wanted or finding.id in progress.inline or stops(finding, config)

    found = distinct_findings(review)
    fixed = list({finding.id: finding for finding in (*review.fixed, *progress.fixed)}.values())
    if not (found or fixed or progress.dismissed):
        return ""
    first = [finding for finding in found if is_prominent(finding)][:MAX_LISTED_FINDINGS]
    lines = as_many_as_fit((_finding_line(finding, translator, links, progress) for finding in first), 8000)
    listed = {finding.id for finding in first[: len(lines)]}
    rest = [finding for finding in found if finding.id not in listed or finding.id not in progress.inline]
    return paragraphs(
        dotted(f"**{translator.say(text('Findings'))}**", *map(translator.say, _counts(found, fixed, progress))),
        bullets(lines),
        _details_section(rest, translator, links, progress),
        _closed_section(fixed, progress.dismissed, translator, links),
    )


def _counts(found: Sequence[Finding], fixed: Sequence[Finding], progress: ReviewProgress) -> list[Message]:
    new = sum(finding.id in (progress.new or ()) for finding in found)
    old = len(found) - new
    withdrawn = sum(dismissal.proof is not None for dismissal in progress.dismissed)
    dismissed = len(progress.dismissed) - withdrawn
    counts = [
        (new, text("{count} new", count=new)),
        (old, text("{count} open", count=old) if progress.new is None else text("{count} still open", count=old)),
        (len(fixed), text("{count} fixed", count=len(fixed))),
        (withdrawn, text("{count} withdrawn", count=withdrawn)),
        (dismissed, text("{count} dismissed", count=dismissed)),
    ]
    return [sentence for count, sentence in counts if count]


def _finding_line(finding: Finding, translator: MarkdownTranslator, links: Links, progress: ReviewProgress) -> str:
    where = links.lines(finding)
    if finding.also:
        where = translator.say(text("{items} and {count} more", count=len(finding.also)), items=where)
    new = f" · *{translator.say(text('new'))}*" if finding.id in (progress.new or ()) else ""
    labels = dotted(where, code(finding.id) if finding.id else None)
    return f"{headline(finding, translator, links.threads.get(finding.id))}{new}<br><sup>{labels}</sup>"


def _details_section(
    findings: Sequence[Finding], translator: MarkdownTranslator, links: Links, progress: ReviewProgress
) -> str:
    """Show findings, most severe first: in full while there is room, then a line each, then only a count."""
    without_comment = [finding for finding in findings if finding.id not in progress.inline]
    entries = as_many_as_fit((finding_entry(finding, translator, links) for finding in without_comment), 16_000)
    detailed = {id(finding) for finding in without_comment[: len(entries)]}
    others = [finding for finding in findings if id(finding) not in detailed]
    lines = as_many_as_fit((_finding_line(finding, translator, links, progress) for finding in others), 8000)
    body = "\n\n---\n\n".join(filter(None, [*entries, bullets(with_remainder(lines, len(others), translator))]))
    if links.repository_url:
        return folded(translator.say(text("More findings and detail ({count})", count=len(findings))), body)
    return folded(translator.say(text("In detail")), body, opened=True)


def _closed_section(
    fixed: Sequence[Finding], dismissed: Sequence[Dismissal], translator: MarkdownTranslator, links: Links
) -> str:
    closed = [(finding, text("Fixed.")) for finding in fixed]
    closed += [(dismissal.finding, dismissed_by(dismissal)) for dismissal in dismissed]
    lines = (
        dotted(link(title(finding), links.threads.get(finding.id)), code(finding.path), translator.say(how))
        for finding, how in closed
    )
    label = translator.say(text("No longer open ({count})", count=len(closed)))
    return folded(label, bullets(with_remainder(as_many_as_fit(lines, 3000), len(closed), translator)))


def _scores_section(scores: Scores, rules: VerdictRules, coverage: Coverage, translator: MarkdownTranslator) -> str:
    """Show the scores and how they were calculated."""
    quality, security, weights = _number(scores.quality.value), _number(scores.security.value), rules.weights
    overall = _number(scores.overall)
    label = dotted(
        translator.say(text("Score {score} of 10", score=overall)),
        translator.say(text("quality {score}", score=quality)),
        translator.say(text("security {score}", score=security)),
        translator.say(text("only for what was read")) if coverage.unreviewed else None,
        translator.say(text("from the analyzers alone")) if coverage.analyzers_only else None,
    )
    table = [
        _row("", *map(translator.say, (text("From the findings"), text("Agent's opinion"), text("Score")))),
        "|:--|:--|--:|--:|",
        _score_row(text("Quality"), scores.quality, translator),
        _score_row(text("Security"), scores.security, translator),
    ]
    if weights.quality == weights.security:
        mean = f"({quality} + {security}) / 2"
    else:
        terms = f"{weights.quality:g} × {quality} + {weights.security:g} × {security}"
        mean = f"({terms}) / {weights.quality + weights.security:g}"
    explanation = text(
        "Overall: {mean} = **{score}**, against a threshold of {threshold}. "
        "An agent's opinion can cost a point and never earn one.",
        mean=mean,
        score=overall,
        threshold=_number(rules.threshold),
    )
    return folded(label, paragraphs("\n".join(table), translator.say(explanation)))


def _score_row(name: Message, score: Score, translator: MarkdownTranslator) -> str:
    losses = "".join(
        f" − {points:g} ({translator.say(label).lower()})"
        for severity, label in SEVERITIES.items()
        if (points := score.penalties.get(severity))
    )
    sign = "→" if sum(score.penalties.values()) > 10 else "="
    facts = f"10{losses} {sign} {_number(score.from_findings)}" if losses else _number(score.from_findings)
    opinion = "–" if score.opinion is None else _number(score.opinion)
    return _row(translator.say(name), facts, opinion, f"**{_number(score.value)}**")


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _number(value: float) -> str:
    """Format a score with one decimal, or two if needed, so that 6.95 does not look like a passing 7.0."""
    return f"{value:.2f}".removesuffix("0")


def _coverage_section(coverage: Coverage, translator: MarkdownTranslator) -> str:
    """Show which files were read and by which model, which were skipped, and which could not be reviewed."""
    read, skipped, failed = len(coverage.reviewed), len(coverage.skipped), coverage.failed
    label = dotted(
        translator.say(text("Files read: {count} of {total}", count=read, total=read + skipped + len(failed))),
        translator.say(text("{count} skipped", count=skipped)) if skipped else None,
        translator.say(text("{count} not reviewed", count=len(failed))) if failed else None,
    )
    groups = [
        *((text("**Not reviewed.** {cause}", cause=cause), paths) for cause, paths in _by_cause(failed.items())),
        *_by_reader(coverage),
        *(
            (text("Skipped: {reason}", reason=reason), paths)
            for reason, paths in _by_cause((skip.path, skip.reason) for skip in coverage.skipped)
        ),
    ]
    shown = as_many_as_fit((f"{translator.say(what)}<br>{_paths(paths, translator)}" for what, paths in groups), 6000)
    lines = with_remainder(shown, len(groups), translator)
    if coverage.reused:
        lines.append(
            translator.say(
                text("Unchanged since an earlier review, and not read again: {count}", count=coverage.reused)
            )
        )
    return folded(label, bullets(lines), opened=bool(failed))


def _by_reader(coverage: Coverage) -> list[tuple[Message, Sequence[str]]]:
    groups = [(text("Read by `{model}`", model=model), paths) for model, paths in coverage.read_by.items() if paths]
    named = {path for _, paths in groups for path in paths}
    others = tuple(path for path in coverage.reviewed if path not in named)
    by_whom = text("Read by the analyzers only, with no model") if coverage.analyzers_only else text("Read")
    return [*groups, (by_whom, others)] if others else [*groups]


def _by_cause(causes: Iterable[tuple[str, Message]]) -> Iterable[tuple[Message, list[str]]]:
    paths = defaultdict(list)
    for path, cause in causes:
        paths[cause].append(path)
    return paths.items()


def _paths(paths: Sequence[str], translator: MarkdownTranslator) -> str:
    return ", ".join(
        with_remainder(as_many_as_fit((code(path, 200) for path in paths[:30]), 1200), len(paths), translator)
    )
