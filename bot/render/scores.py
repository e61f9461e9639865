"""The scores, with the arithmetic behind them."""

from agents.types.message import Message, text
from agents.types.review import Coverage, Score, Scores
from bot.render.comment import SEVERITIES
from bot.render.layout import blocks, dotted, folded
from bot.render.translator import MarkdownTranslator
from config.repo import VerdictRules


def scores_section(scores: Scores, rules: VerdictRules, coverage: Coverage, translator: MarkdownTranslator) -> str:
    quality, security, weights = _number(scores.quality.value), _number(scores.security.value), rules.weights
    overall = _number(scores.overall)
    label = dotted(
        translator.say(text("Score {score} of 10", score=overall)),
        translator.say(text("quality {score}", score=quality)),
        translator.say(text("security {score}", score=security)),
        translator.say(text("only for what was read")) if coverage.gaps else None,
        translator.say(text("from the analyzers alone")) if coverage.analyzers_only else None,
    )
    table = [
        _row("", *map(translator.say, (text("From the findings"), text("Agent's opinion"), text("Score")))),
        "|:--|:--|--:|--:|",
        _axis(text("Quality"), scores.quality, translator),
        _axis(text("Security"), scores.security, translator),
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
    return folded(label, blocks("\n".join(table), translator.say(explanation)))


def _axis(name: Message, score: Score, translator: MarkdownTranslator) -> str:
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
    """One decimal, or two where one would round 6.95 up to a threshold that it misses."""
    return f"{value:.2f}".removesuffix("0")
