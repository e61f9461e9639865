import pytest

from bot.diffs import DiffError, from_listing, from_patch
from bot.diffs import source as limits
from bot.github.payloads import parse_file

HUNK = "@@ -1,3 +1,3 @@\n keep\n\n-old é\n+new é\n"
DIFF = f"diff --git a/src/a.py b/src/a.py\nindex 1234567..89abcde 100644\n--- a/src/a.py\n+++ b/src/a.py\n{HUNK}"
LINES = [(" ", 1, 1, "keep"), (" ", 2, 2, ""), ("-", 3, None, "old é"), ("+", None, 3, "new é")]
MAIL = f"From {'1' * 40} Mon Sep 17 00:00:00 2001\nSubject: Mend\n\nUndoes:\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n---\n"
FORMS = {
    "git": DIFF,
    "no last line feed": DIFF.rstrip(),
    "no prefixes": DIFF.replace(" a/", " ").replace(" b/", " "),
    "other prefixes": DIFF.replace(" a/", " i/").replace(" b/", " w/"),
    "coloured": "".join(f"\x1b[1;32m{line}\x1b[m\n" for line in DIFF.splitlines()),
    "PowerShell": DIFF.replace("\n", "\r\n").encode("utf-16"),
    "BOM": f"\ufeff{DIFF}",
    "mail": f"{MAIL} src/a.py | 2 +-\n\n{DIFF}-- \n2.39.5\n",
    "in a fence": f"Please look:\n```diff\n{DIFF}```\n",
    "diff -ru": f"diff -ru v1/src/a.py v2/src/a.py\n--- v1/src/a.py\t2020-01-01\n+++ v2/src/a.py\t2020-01-02\n{HUNK}",
    "diff -u": f"--- src/a.py.orig  2020-01-01 10:00:00\n+++ ./src/a.py  2020-01-02 10:00:00\n{HUNK}",
    "svn": f"Index: src/a.py\n{'=' * 67}\n--- src/a.py\t(revision 4)\n+++ src/a.py\t(working copy)\n{HUNK}",
    "hg": f"diff -r 0123456789ab src/a.py\n--- a/src/a.py\tThu Jan 02\n+++ b/src/a.py\tFri Jan 03\n{HUNK}",
}


def read(source):
    return from_patch(source.encode() if isinstance(source, str) else source)


def lines(file):
    return [(line.sign, line.old, line.new, line.text) for line in file.lines()]


@pytest.mark.parametrize("source", FORMS.values(), ids=FORMS)
def test_a_diff_is_the_same_however_it_was_made_or_saved(source):
    [file] = read(source).change.files
    assert (file.path, file.status, lines(file)) == ("src/a.py", "modified", LINES)


def test_a_files_own_carriage_returns_and_colour_codes_stay():
    [file] = read(DIFF.replace("new é", "\x1b[31mnew\r")).change.files
    assert lines(file)[-1][-1] == "\x1b[31mnew\r"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("<html>Sign in</html>", "not a unified diff"),
        (b"\x89PNG\0\1\2", "not a unified diff"),
        ("3c3\n< old\n---\n> new\n", "not a unified diff"),
        (HUNK, "line 1: a hunk belongs to no file"),
        (DIFF.removesuffix("+new é\n"), "starts on line 5 does not have the lines"),
        (DIFF + "+smuggled()\n", "line 10: the hunk that starts on line 5 has more lines"),
        (DIFF.removesuffix(HUNK), "expected a hunk"),
        (DIFF.replace("+1,3", "+0,3"), "expected a hunk"),
        (DIFF + "diff --git a/b b/b\n", "cut short"),
        (DIFF + "diff --cc merged.py\n", "combined diff"),
        (DIFF + DIFF, "changed twice"),
    ],
)
def test_what_is_not_a_whole_diff_is_refused(source, cause):
    with pytest.raises(DiffError, match=cause):
        read(source)


@pytest.mark.parametrize(("name", "padding", "tab"), [("b.py", "   ", ""), ("b.py ", "", "\t")])
def test_spaces_that_a_terminal_added_are_no_part_of_a_name(name, padding, tab):
    source = (
        f"diff --git a/{name} b/{name}\nnew file mode 100644\n--- /dev/null\n+++ b/{name}{tab}\n@@ -0,0 +1 @@\n+x\n"
    )
    assert read(source.replace("\n", f"{padding}\n")).change.files[0].path == name


def test_a_blank_input_is_an_empty_change():
    assert read("\r\n").change.files == ()


def test_files_without_hunks_are_accounted_for():
    source = (
        "diff --git a/x b/y.png b/x b/y.png\nnew file mode 100644\nBinary files /dev/null and b/x b/y.png differ\n"
        "diff --git a/tool b/tool\nnew file mode 100755\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\n"
        "diff --git a/nul.py b/nul.py\nindex 1234567..89abcde 100644\nBinary files a/nul.py and b/nul.py differ\n"
        "diff --git a/one b/two\nsimilarity index 100%\ncopy from one\ncopy to two\n"
        "diff --git a/run b/run\nold mode 100644\nnew mode 100755\n"
        "diff --git a/empty b/empty\nnew file mode 100644\nindex 0000000..e69de29\n"
        "diff --git a/cut b/cut\nnew file mode 100644\nindex 0000000..89abcde\n"
        "Only in v2: extra.c\n"
    )
    assert [(f.path, f.status, f.kind, f.executable_binary, bool(f.unreadable)) for f in read(source).change.files] == [
        ("x b/y.png", "added", "binary", False, False),
        ("tool", "added", "binary", True, False),
        ("nul.py", "modified", "text", False, True),
        ("two", "copied", "text", False, False),
        ("run", "modified", "text", False, False),
        ("empty", "added", "text", False, False),
        ("cut", "added", "text", False, True),
        ("v2/extra.c", "modified", "text", False, True),
    ]


def test_links_submodules_and_notebooks_are_known_in_a_diff(git):
    base = git.commit(["refs/heads/main"], [], {"guard": "check()\n"})
    edits = {
        "guard": ("120000", "elsewhere"),
        "lib": ("160000", "1" * 40),
        "link": ("120000", "guard"),
        "n.ipynb": '{"cells": [{"cell_type": "code", "source": "run()", "outputs": ["noise"]}]}',
    }
    source = from_patch(git.diff(base, git.commit(["refs/heads/topic"], [base], edits)))
    assert [file.kind for file in source.change.files] == ["text", "submodule", "symlink", "text"]
    assert lines(source.change.files[0]) == [("-", 1, None, "check()"), ("+", None, 1, "elsewhere")]
    assert source.workspace.read("n.ipynb") == "# %%\nrun()\n"


def test_the_workspace_of_a_diff_has_only_what_the_diff_shows():
    workspace = read(DIFF + "--- /dev/null\n+++ b/b.py\n@@ -0,0 +1 @@\n+renew\n").workspace
    assert not workspace.whole and workspace.read_many(["src/a.py", "b.py"]) == {"b.py": "renew\n"}
    assert [(match.path, match.line) for match in workspace.search(["new"])] == [("src/a.py", 3), ("b.py", 1)]


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_LINES", "MAX_BYTES"])
def test_a_diff_past_a_limit_is_incomplete(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    assert "limit" in str(read(DIFF + DIFF.replace("a.py", "b.py")).change.incomplete)


def entry(name, **fields):
    usual = {"filename": name, "status": "modified", "changes": 2, "sha": "1" * 40, "patch": HUNK.rstrip()}
    return parse_file(usual | fields)


def test_githubs_list_gives_the_same_lines():
    change = from_listing([entry("new.py", status="renamed", previous_filename="old.py")], 1).change
    [file] = change.files
    assert (file.names, lines(file), change.incomplete) == (("new.py", "old.py"), LINES, None)


@pytest.mark.parametrize(
    "fields", [{"patch": None}, {"patch": None, "changes": 0}, {"changes": 9}, {"patch": HUNK[:22]}]
)
def test_a_patch_that_github_left_out_or_cut_is_unreadable(fields):
    assert from_listing([entry("a.py", **fields)], 1).change.files[0].unreadable


def test_a_list_that_falls_short_is_incomplete():
    assert "only 1 of the 3,500 files" in str(from_listing([entry("a.py")], 3500).change.incomplete)
