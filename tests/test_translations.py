import ast
import json
from functools import cache
from pathlib import Path
from string import Formatter

import pytest

from agents.analyzers import rules
from agents.types.message import translations
from bot.render.markdown import all_translations

ROOT = Path(__file__).parents[1]
STORED = {t for path in ROOT.glob("tests/upgrade/*/templates.json") for t in json.loads(path.read_bytes())}
"""Templates that a release may have stored in a review, and that are translated each time it is shown."""


@cache
def templates(package):
    trees = (ast.parse(path.read_text("utf-8")) for path in sorted((ROOT / package).rglob("*.py")))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [ast.literal_eval(call.args[0]) for call in calls if getattr(call.func, "id", "") == "text"]


def rule_wording():
    return [sentence for rule in rules() for sentence in (rule.title, rule.advice)]


def structure(template):
    fields = sorted((name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None)
    return fields, template.count("`"), template.count("**")


def test_the_review_has_chinese_for_all_that_it_says_and_nothing_else():
    assert set(translations("zh")) - STORED == {*templates("agents"), *rule_wording()} - STORED


def test_the_bot_has_chinese_for_all_that_it_says_and_nothing_else():
    assert set(translations("zh", "bot.render")) - STORED == set(templates("bot")) - set(templates("agents")) - STORED


def test_a_stored_template_keeps_its_chinese_when_it_is_reworded_or_removed():
    chinese = all_translations("zh")
    assert STORED - set(chinese) == set(), "Stored reviews hold these templates. Keep their entries in zh.toml."
    assert [t for t in STORED if structure(chinese[t]) != structure(t)] == []


@pytest.mark.parametrize("package", ["agents", "bot"])
def test_a_translation_keeps_the_values_and_the_markdown(package):
    chinese = all_translations("zh")
    assert [t for t in templates(package) if structure(chinese.get(t, t)) != structure(t)] == []
