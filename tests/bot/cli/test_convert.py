import json
import subprocess
from pathlib import Path

import pytest
import yaml

from config import RepoConfig

CODERABBIT = """\
language: zh-CN
tone_instructions: Be brief.
reviews:
  profile: assertive
  poem: true
  request_changes_workflow: false
  path_filters: ["!legacy/**", "src/**", "!*.md", "!assets/*", "!**/*.{lock,snap}", "!**/*", "!**/!(a).js"]
  path_instructions:
    - path: "db/**/*.@(sql|py)"
      instructions: |
        Migrations must be reversible.
        迁移必须可回滚。
    - {path: "api/**"}
  auto_review:
    drafts: true
    labels: ["!wip", ready]
    ignore_usernames: ["renovate[bot]"]
    base_branches: [develop, "release/.*"]
  tools: {ruff: {enabled: false}, eslint: {enabled: true}}
  pre_merge_checks:
    custom_checks: [{name: Money, mode: error, instructions: Count in cents.}]
knowledge_base: {code_guidelines: {filePatterns: [docs/style.md]}}
"""
PR_AGENT = r"""
[config]
model = "large"
response_language = "ja-JP"
ignore_pr_labels = ["wip"]
ignore_pr_authors = ['^dependabot\[bot\]$', ".*-bot"]
ignore_pr_target_branches = ["^gh-pages$"]
[openai]
key = "not-to-be-shown"
[PR_REVIEWER]
extra_instructions = "Count in cents."
num_max_findings = -1
[pr_code_suggestions]
extra_instructions = "Count in cents."
[ignore]
glob = ["docs/*.md", "TODO", "*.snap", "uv.lock"]
regex = ['.*_pb2\.py$', '^(dist|build)/', '\d+']
"""


@pytest.fixture
def convert(diffjury):
    def run(name, source):
        Path(name).write_text(source)
        done = diffjury("config", "init", "--from", name)
        assert done.exit_code == 0, done.output
        return RepoConfig.model_validate_json(diffjury("config", "check", "--show").stdout), done.stdout

    return run


def named(report):
    return {line.strip() for line in report.partition("Not carried")[2].splitlines() if line.startswith("  ")}


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


def cloned():
    git("init")
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")


def test_each_coderabbit_setting_is_carried_over_or_named(convert):
    cloned()
    config, report = convert(".coderabbit.yaml", CODERABBIT)
    assert (config.language, config.comments.min_severity, config.verdict.mode) == ("zh", "low", "approve")
    assert (config.instructions, config.analyzers.disable) == ("Be brief.\n\nMoney: Count in cents.", ("ruff",))
    [rule] = config.paths
    assert rule.match.matches("db/1/a.sql") and rule.instructions == "Migrations must be reversible.\n迁移必须可回滚。"
    ignored, read = "legacy/a/b.py README.md assets/a.js a/b.snap", "a.py docs/a.md assets/js/a.js uv.lock"
    assert [*filter(config.ignore.matches, f"{ignored} {read}".split())] == ignored.split()
    auto = config.auto_review
    assert (auto.drafts, auto.skip_labels, auto.skip_authors) == (True, ("no-review", "wip"), ("renovate[bot]",))
    assert [*filter(auto.branches.matches, ["trunk", "release/1/a", "topic"])] == ["trunk", "release/1/a"]
    assert config.guidelines.matches("docs/style.md") and config.guidelines.matches("AGENTS.md")
    assert named(report) == {
        "reviews.poem",
        "reviews.request_changes_workflow",
        *(f"reviews.path_filters '{each}'" for each in ("src/**", "!**/*.{lock,snap}", "!**/*", "!**/!(a).js")),
        "reviews.path_instructions entry 2",
        "reviews.auto_review.labels 'ready'",
        "reviews.tools.eslint.enabled",
        "reviews.pre_merge_checks.custom_checks.mode of Money",
    }


def test_each_pr_agent_setting_is_carried_over_or_named(convert):
    config, report = convert(".pr_agent.toml", PR_AGENT)
    assert (config.language, config.instructions, config.comments.max) == ("ja-JP", "Count in cents.", 15)
    ignored, read = (
        "docs/a.md docs/a/b.md TODO a/b.snap a/b_pb2.py dist/a/b.js",
        "a/TODO a/docs/a.md a/dist/a.js uv.lock",
    )
    assert [*filter(config.ignore.matches, f"{ignored} {read}".split())] == ignored.split()
    assert config.auto_review.skip_authors == ("dependabot[bot]",)
    assert [*filter(config.auto_review.branches.matches, ["main", "gh-pages"])] == ["main"]
    assert named(report) == {
        "config.model",
        "config.ignore_pr_authors '.*-bot'",
        "openai.key",
        "PR_REVIEWER.num_max_findings",
        "ignore.glob 'uv.lock'",
        r"ignore.regex '\\d+'",
    }
    assert "not-to-be-shown" not in report + Path(".diffjury.yml").read_text()


@pytest.mark.parametrize(("is_clone", "branches"), [(False, ["develop"]), (True, ["develop", r"v\d+"])])
def test_all_branches_are_reviewed_unless_the_whole_list_is_known(convert, is_clone, branches):
    if is_clone:
        cloned()
    config, report = convert(".coderabbit.yaml", json.dumps({"reviews": {"auto_review": {"base_branches": branches}}}))
    assert config == RepoConfig() and named(report) == {"reviews.auto_review.base_branches"}


def test_instructions_past_our_limit_are_kept_whole(convert):
    words = "\n".join(f"Rule {number} must hold." for number in range(900))
    config, _ = convert(".pr_agent.toml", f'[pr_reviewer]\nextra_instructions = """{words}"""')
    assert " ".join(rule.instructions for rule in config.paths).split() == words.split()


@pytest.mark.parametrize("value", [7, "a: b", [["a"]], [{"path": ["a"], "instructions": {"a": "b"}}], {"a": True}])
def test_a_value_of_the_wrong_shape_is_named(convert, value):
    keys = ("path_filters", "path_instructions", "profile", "auto_review")
    config, report = convert(".coderabbit.yml", yaml.dump({"reviews": dict.fromkeys(keys, value)}))
    assert config == RepoConfig() and all(f"reviews.{key}" in report for key in keys)


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        (".pr_agent.toml", "[config]\nmodel = large\n", "line 2: not valid TOML"),
        (".coderabbit.yaml", "reviews:\n  path_filters:\n    - !dist/**\n", "line 3: a value that starts with !"),
        ("notes.txt", "Hello", "neither"),
    ],
)
def test_a_file_that_cannot_be_read_writes_nothing(diffjury, name, source, cause):
    Path(name).write_text(source)
    done = diffjury("config", "init", "--from", name)
    assert done.exit_code == 2 and cause in done.stderr and not Path(".diffjury.yml").exists()


@pytest.mark.parametrize(
    ("name", "source"), [(".coderabbit.yaml", "language: en"), ("copy.yml", CODERABBIT), ("copy.toml", PR_AGENT)]
)
def test_another_bots_file_is_not_taken_for_ours(diffjury, name, source):
    Path(name).write_text(source)
    done = diffjury("config", "check", name)
    assert done.exit_code == 1 and "config init --from" in done.stderr and not done.stdout
    assert diffjury("review", "-", "--config", name, stdin="").exit_code == 2


def test_check_names_the_files_that_are_not_read(diffjury):
    git("init")
    Path("api").mkdir()
    Path("api/.diffjury.yml").write_text("paths: [{match: '*.sql', block_on: low}]")
    Path(".pr_agent.toml").write_text(PR_AGENT)
    git("add", ".")
    said = diffjury("config", "check").stderr
    assert 'paths: [{"match": ["api/**/*.sql"], "block_on": "low"}]' in said and "init --from .pr_agent.toml" in said


def test_ignoring_a_file_type_leaves_its_lock_files_checked(convert):
    config, report = convert(".coderabbit.yaml", 'reviews: {path_filters: ["!**/*.{json,yaml}", "!dist/**"]}')
    ignored, read = "a/b.json a.yaml dist/package-lock.json", "package-lock.json web/pnpm-lock.yaml"
    assert [*filter(config.ignore.matches, f"{ignored} {read}".split())] == ignored.split()
    assert "'**/*.yaml' for pnpm-lock.yaml" in named(report)


def test_reviews_that_a_label_asked_for_are_not_turned_off(convert):
    config, report = convert(".coderabbit.yaml", "reviews: {auto_review: {enabled: false, labels: [ai]}}")
    assert config.auto_review.enabled and "reviews.auto_review.enabled" in named(report)
