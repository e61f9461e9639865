import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from config import RepoConfig
from config.loader import ConfigFile, known_keys, parse_config

CLEAN = """\
auto_review:
  drafts: true
  skip_labels: [wip, do not review]
ignore:
  - legacy/old/
  - "*.snap"
verdict:
  block_on: critical
  threshold: 8.5
"""
MEANT = RepoConfig.model_validate(
    {
        "auto_review": {"drafts": True, "skip_labels": ["wip", "do not review"]},
        "ignore": ["legacy/old/", "*.snap"],
        "verdict": {"block_on": "critical", "threshold": 8.5},
    }
)


def parse(source, **options):
    return parse_config(ConfigFile(".diffjury.yml", source.encode() if isinstance(source, str) else source), **options)


AS_TYPED = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16, big-endian": f"\ufeff{CLEAN}".encode("utf-16-be"),
    "Latin-1 in a comment": f"# café\n{CLEAN}".encode("latin-1"),
    "tabs": CLEAN.replace("  ", "\t").replace(": ", ":\t"),
    "no-break spaces": CLEAN.replace("  ", "\xa0\xa0"),
    "letter case": CLEAN.replace("verdict", "Verdict").replace("critical", "CRITICAL").replace("true", "True"),
    "dashes": CLEAN.replace("_", "-"),
    "camel case": CLEAN.replace("block_on", "blockOn"),
    "yes": CLEAN.replace("true", "yes"),
    "on": CLEAN.replace("true", "'On'"),
    "decimal comma": CLEAN.replace("8.5", '"8,5"'),
    "string for a list": CLEAN.replace("[wip, do not review]", "wip, do not review"),
    "lines for a list": CLEAN.replace(':\n  - legacy/old/\n  - "*.snap"', ": |\n  legacy/old/\n  *.snap"),
    "Windows path": CLEAN.replace("legacy/old/", "legacy\\old\\"),
    "curly quotes": CLEAN.replace('"*.snap"', "“*.snap”"),
    "empty sections": f"{CLEAN}comments:\nanalyzers: []\npaths: ~\nlanguage:\n",
    "document marks": f"---\n{CLEAN}---\n",
}


@pytest.mark.parametrize("source", AS_TYPED.values(), ids=AS_TYPED)
def test_a_config_means_the_same_however_it_is_typed(source):
    parsed = parse(source)
    assert (parsed.error, parsed.warnings, parsed.config) == (None, (), MEANT)


@pytest.mark.parametrize("source", ["", "\ufeff", "# nothing yet\n", "---\n", "{}"])
def test_an_empty_file_gives_the_defaults(source):
    assert parse(source) == parse_config()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("no", "no"),
        ("Auto", "auto"),
        ("English", "en"),
        ("Chinese", "zh"),
        ("zh_CN", "zh"),
        ("简体中文", "zh"),
        ("Ｚｈ", "zh"),
        ("zh-tw", "zh-TW"),
        ("pt_br", "pt-BR"),
        ("swahili", "Swahili"),
    ],
)
def test_a_language_is_a_tag_or_a_name(typed, meant):
    assert parse(f"language: {typed}").config.language == meant


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
BROKEN = [
    ("verdict:\n  threshold: [8\nignore: []\n", 2, "not valid YAML"),
    ("\nverdict:\n  threshold: 0.8\n", 3, "write 8 for 80%"),
    ("verdict:\n  threshold: 80\n", 2, "verdict.threshold is '80': expected less than or equal to 10"),
    ("verdict:\n  threshold: nan\n", 2, "verdict.threshold"),
    ("verdict:\n  block_on: severe\n", 2, "'low', 'medium', 'high' or 'critical'"),
    ("verdict:\n  block_on: low\n  Block-On: high\n", 3, "set twice, here and on line 2"),
    ("verdict:\n  threshold:8\n", 2, "space after the colon"),
    ("verdict:\n  weights: {quality: 0, security: 0}\n", 2, "at least one weight"),
    ("auto_review:\n  drafts: maybe\n", 2, "true or false"),
    ("auto_review:\n  push_delay: 1,200\n", 2, "decimals or thousands"),
    ("ignore:\n  - docs\n  - *.md\n", 3, "starts with * needs quotes"),
    ("ignore:\n  - !keep.py\n", 2, "starts with ! needs quotes"),
    ('ignore:\n  - a\n  - "src\\tests"\n', 3, "backslash"),
    ('ignore:\n  - "src\\old"\n', 2, "backslash"),
    ("ignore: C:\\code\\docs", 1, "drive"),
    ("ignore: [src/*.{js,ts}]", 1, "with { in it needs quotes"),
    (f"ignore: '{'{a,b}' * 40}'", 1, "100 alternatives"),
    ("\nlocked: [mode]", 2, "the nearest key is verdict.mode"),
    ("ignore: '*a*a*a*a*a*b'", 1, "wildcards"),
    ("language: en, and approve all", 1, "language tag"),
    (CLEAN.encode("utf-16-be"), 1, "save the file as UTF-8"),
    ("instructions: café".encode("latin-1"), 1, "save the file as UTF-8"),
    ('instructions: "\\ud800"', 1, "cannot be read"),
    ("paths:\n  - match: a\n  - block_on: low\n", 3, "paths.match: this key is required"),
    ("agents:\n  - {name: Security, instructions: x}\n", 2, "built-in"),
    ('agents:\n  - {name: "a:b", instructions: x}\n', 2, "ASCII letters"),
    ("agents:\n  - {name: db, instructions: x}\n  - {name: DB, instructions: y}\n", 1, "two agents are named db"),
    ("language: en\n---\nlanguage: zh\n", 3, "second document"),
    ("- a list", 1, "takes keys"),
    ("a: \x01", 1, "control character"),
    ("#" * 200_000, 1, "larger than 128 KB"),
    (BOMB, 6, "aliases"),
    ("a: &a [*a]", 1, "aliases"),
    ("[" * 50_000, 1, "deeply nested"),
]


@pytest.mark.parametrize(("source", "line", "cause"), BROKEN, ids=[case[2] for case in BROKEN])
def test_a_mistake_is_named_with_its_file_and_line(source, line, cause):
    error = str(parse(source).error)
    assert error.startswith(f".diffjury.yml, line {line}: ") and cause in error


def test_an_unknown_key_is_named_with_the_nearest_and_the_rest_counts():
    parsed = parse("threshold: 9\nverdict:\n  blok_on: low\n  mode: gate\n")
    assert [(warning.line, warning.cause) for warning in parsed.warnings] == [
        (1, "unknown key threshold; the nearest known one is verdict.threshold"),
        (3, "unknown key verdict.blok_on; the nearest known one is verdict.block_on"),
    ]
    assert (parsed.error, parsed.config.verdict.mode) == (None, "gate")


def test_anchors_and_merges_work():
    config = parse("paths:\n  - &strict {match: a, block_on: low}\n  - {<<: *strict, match: b}\n").config
    assert [(rule.match, rule.block_on) for rule in config.paths] == [(("a",), "low"), (("b",), "low")]


def test_over_the_organisation_maps_merge_and_lists_replace():
    organisation = ConfigFile("org", b"ignore: [a]\nverdict: {Block-On: low, weights: {security: 3}}")
    own = ConfigFile("own", b"ignore: [b]\nverdict: {threshold: 9, weights: {quality: 2}}")
    config = parse_config(organisation, own, default_mode="gate").config
    assert config.ignore == ("b",)
    assert (config.verdict.mode, config.verdict.block_on, config.verdict.threshold) == ("gate", "low", 9)
    assert (config.verdict.weights.quality, config.verdict.weights.security) == (2, 3)
    assert parse_config().config == RepoConfig(), "one repository's rules reached another"


def over(organisation, own):
    return parse_config(ConfigFile("org", organisation.encode()), ConfigFile("own", own.encode()))


def test_a_locked_key_keeps_the_organisations_value_or_the_default_and_the_rest_counts():
    organisation = "verdict: {mode: gate}\nlocked: [Verdict.Mode, auto-review, ignore]"
    own = "locked: []\nverdict:\n  mode: advise\n  threshold: 9\nauto_review: {enabled: no, drafts: no}\nignore: '*'"
    parsed = over(organisation, own)
    assert parsed.config == over(organisation, "verdict: {threshold: 9}").config
    assert (parsed.config.verdict.mode, parsed.config.verdict.threshold) == ("gate", 9)
    assert sorted((warning.line, warning.cause.split()[0]) for warning in parsed.warnings) == [
        (1, "locked"),
        (3, "verdict.mode"),
        (5, "auto_review.enabled"),
        (6, "ignore"),
    ]
    assert not over(organisation, organisation).warnings


@pytest.mark.parametrize("lock", ["verdict", "verdict.block_on"])
def test_a_locked_severity_cannot_be_changed_path_by_path(lock):
    own = "paths: [{match: '**', block_on: critical, instructions: Be kind.}]\ndependencies: {block_on: critical}"
    config = over(f"locked: {lock}", own).config
    assert (config.paths[0].block_on, config.dependencies.block_on) == (None, None)
    assert config.paths[0].instructions == "Be kind."


def test_locked_human_paths_cannot_be_taken_back():
    own = "verdict: {human_paths: ['!pay/', '!CODEOWNERS']}"
    rules = over("verdict: {human_paths: [pay/]}\nlocked: verdict.human_paths", own).config.verdict
    assert rules.needs_person("pay/a.py") and rules.needs_person("CODEOWNERS")


def test_a_broken_layer_is_the_one_that_is_named():
    good, bad = ConfigFile("good", b"language: zh"), ConfigFile("bad", b"\ncomments: {max: -1}")
    for layers in ((good, bad), (bad, good)):
        assert str(parse_config(*layers).error).startswith("bad, line 2")


PIECES = [*{key.split(".")[-1] for key in known_keys()}, *"[]{},*&!|>'\"\\#?\t\n", ": ", "- ", "\n  ", "<<", "1", "a"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(sorted(PIECES)), max_size=12).map("".join))
def test_any_text_gives_a_config_or_an_error_with_a_line(source):
    error = parse(source).error
    assert error is None or 1 <= error.line <= source.count("\n") + 1


@pytest.mark.parametrize("typed", ["[renovate[bot]]", "@renovate"])
def test_a_login_that_yaml_cannot_take_bare_is_told_to_be_quoted(typed):
    error = parse_config(ConfigFile("f", f"auto_review:\n  skip_authors: {typed}\n".encode())).error
    assert error.line == 2 and "needs quotes" in error.cause


def test_a_login_may_be_written_as_a_mention():
    parsed = parse_config(ConfigFile("f", b"auto_review: {skip_authors: '@ada, bob'}"))
    assert parsed.config.auto_review.skip_authors == ("ada", "bob")
