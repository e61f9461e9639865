"""Random edits to random repositories, judged by git's own counts and contents."""

import random
import re

import pytest

from bot.diffs import from_local, from_patch

NAMES = [
    "a.py",
    "x b/y.py",
    "价格 表.md",
    'q"uote',
    "tab\there",
    "new\nline",
    "*",
    "-dash",
    "back\\slash",
    "b/a/c",
    "end ",
]
LINES = [
    "",
    " ",
    "-- a",
    "++ b",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "\\ No newline",
    "a\rb",
    "\f",
    "\u2028",
    "crlf\r",
]


def random_line(rng):
    return rng.choice(LINES) if rng.random() < 0.4 else f"value = {rng.randrange(1000)}"


def edited(rng, text):
    lines = text.removesuffix("\n").split("\n") if text else []
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randint(0, 3)] = [random_line(rng) for _ in range(rng.randint(0, 4 if text else 25))]
    return "\n".join(lines) + ("\n" if lines and rng.random() < 0.8 else "")


def random_edits(rng, tree, unused):
    edits = {}
    for path, text in tree.items():
        action = rng.choice(["keep", "edit", "edit", "edit", "delete", "rename"])
        if action == "edit":
            edits[path] = edited(rng, text)
        elif action != "keep":
            edits[path] = None
        if action == "rename":
            edits[next(unused)] = rng.choice([text, edited(rng, text)])
    return edits | {next(unused): edited(rng, "")}


def history(git, seed, length):
    """The first tree and the last."""
    rng = random.Random(seed)
    unused = (f"{number}/{rng.choice(NAMES)}" for number in range(1000))
    first = tree = {name: edited(rng, "") for name in rng.sample(NAMES, 6)}
    tip = git.commit(["refs/heads/main"], [], first)
    for _ in range(length):
        edits = random_edits(rng, tree, unused)
        tip = git.commit(["refs/heads/topic"], [tip], edits)
        tree = {path: text for path, text in (tree | edits).items() if text is not None}
    return first, tree


def split(tree):
    return {path: text.removesuffix("\n").split("\n") if text else [] for path, text in tree.items()}


def assert_leads_from_to(change, before, after):
    """Each line is where its numbers say, and applying the hunks to the one tree gives the other."""
    before, after = split(before), split(after)
    left = {name for file in change.files if file.status != "added" for name in (file.base_path,)}
    result = {path: lines for path, lines in before.items() if path not in left}
    for file in change.files:
        old = before.get(file.base_path, [])
        new = [text for number, text in enumerate(old, 1) if number not in file.removed]
        for line in file.lines():
            assert line.old is None or old[line.old - 1] == line.text
            assert line.new is None or after[file.path][line.new - 1] == line.text
            if line.sign == "+":
                new.insert(line.new - 1, line.text)
        if file.status != "deleted":
            result[file.path] = new
    assert result == after


@pytest.mark.parametrize("seed", range(20))
def test_the_parsed_lines_are_gits(git, seed):
    before, after = history(git, seed, 1)
    change = from_local(git.folder, "main...topic").change
    assert_leads_from_to(change, before, after)

    numstat = git.run("diff", "-M", "--numstat", "-z", "main...topic").decode()
    counts = re.findall(r"(\d+)\t(\d+)\t(?:\0[^\0]+\0)?([^\0]+)\0", numstat)
    assert [(str(len(file.added)), str(len(file.removed)), file.path) for file in change.files] == counts

    printed = from_patch(git.diff("main", "topic")).change
    assert [(f.path, f.status, f.hunks) for f in printed.files] == [(f.path, f.status, f.hunks) for f in change.files]


@pytest.mark.parametrize("seed", range(15))
def test_a_series_of_patches_folds_into_its_net_change(git, seed):
    before, after = history(git, seed, 4)
    for command in (["format-patch", "--stdout"], ["format-patch", "--stdout", "-U0"], ["log", "-p", "--color"]):
        assert_leads_from_to(from_patch(git.run(*command, "-M", "main..topic")).change, before, after)
