import pytest

from config import RepoConfig


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        (".github/**", ".github/work\nflows/a.yml", True),
        ("CODEOWNERS", "odd\nfolder/CODEOWNERS", True),
        ("*.md", "run.md\n", False),
        ("docs/", "docs\\run.py", False),
        ("*.py", "价格 表/ *[.py", True),
        ("src\\*.py", "src/a.py", True),
        (".\\src\\old", "src/old/a.py", True),
        ("./old", "src/old", False),
        ("app/\\[id\\]/", "app/[id]/page.tsx", True),
        ("\\#notes", "#notes", True),
        ("**/fixtures/**", "a/b/fixtures/c/d.json", True),
        ("**.md", "docs/a.md", True),
        ("*.{js, ts}", "src/a.ts", True),
        ("*.{js,ts}", "src/a.tsx", False),
        ("{**/old,lib/{a,b}}/*.{c,h}, *.md", "lib/b/x.h", True),
        ("{**/old,lib/{a,b}}/*.{c,h}, *.md", "a/b/old/x.c", True),
        ("*.js, !{a,b}.js", "b.js", False),
        ("*.js{,x}", "a.js", True),
        ("{{cookiecutter.name}}/", "{{cookiecutter.name}}/a.py", True),
        ("docs/*, !docs/conf.py", "docs/conf.py", False),
    ],
)
def test_a_pattern_matches_as_it_was_meant(pattern, path, matches):
    assert RepoConfig.model_validate({"ignore": pattern}).ignore.matches(path) is matches


def test_a_branch_is_matched_from_its_start():
    branches = RepoConfig.model_validate({"auto_review": {"branches": "{main,release/*}"}}).auto_review.branches
    assert [*filter(branches.matches, ["main", "feature/main", "release/1.0", "mainline"])] == ["main", "release/1.0"]
    assert RepoConfig().auto_review.branches.matches("any/branch")
