"""Releases, back-merges and reverts: git's ancestry says what has been reviewed before."""

import pytest

from tests.e2e.samples import BROKEN, FLAW, OTHER_BROKEN, OTHER_FLAW, OTHER_PATH, OTHER_SOUND, PATH, SOUND

FILLER = "".join(f"STEP_{number} = {number}\n" for number in range(12))


@pytest.fixture
def people(in_process):
    people = in_process.people()
    in_process.model.flaws += [FLAW, OTHER_FLAW]
    people.on_main({"shared.py": "LIMIT = 1\n"})
    people.git.point("refs/heads/release", people.git.tip("main"))
    return people


@pytest.fixture
def review(in_process, people):
    """Opens a pull request whose head has these parents, and returns it with the changed lines that the agents got."""

    def review(parents, files, base="release"):
        head = people.git.commit(["refs/heads/topic"], parents, files) if files else parents[0]
        pull = people.open({}, at=head, base=base, title='Release: revert "everything"')
        in_process.drain()
        lines = (line for call in in_process.model.of("quality") for line in call.prompt.splitlines())
        return pull, "\n".join(line for line in lines if line.lstrip("0123456789")[:2] in ("+ ", "- "))

    return review


def on(people, branch, files):
    return people.git.commit([f"refs/heads/{branch}"], [people.git.tip(branch)], files)


def move_on(people, branch):
    """More commits than a first fetch brings."""
    for number in range(20):
        on(people, branch, {f"{branch}.txt": f"{number}\n"})


def test_a_release_of_the_default_branch_reads_nothing_and_says_why(people, review):
    pull, read = review([on(people, "main", {PATH: BROKEN, ".gitattributes": "* text\n"})], {})
    assert (pull.conclusions, read) == (["neutral"], "") and "from the default branch" in pull.summaries[0].shown


def test_a_release_reads_its_extra_lines_however_far_the_default_branch_has_moved_on(people, review):
    cut = on(people, "main", {PATH: BROKEN + FILLER})
    move_on(people, "main")
    pull, read = review([cut], {PATH: BROKEN + FILLER + "EXTRA = 1\n", OTHER_PATH: OTHER_BROKEN})
    assert "EXTRA = 1" in read and "grams" not in read
    assert pull.conclusions == ["failure"] and [thread.path for thread in pull.threads] == [OTHER_PATH]


def test_a_back_merge_reads_what_was_resolved_or_slipped_in_by_hand(people, review):
    on(people, "release", {"shared.py": "LIMIT = 2\n", "hotfix.py": "FIXED = True\n"})
    on(people, "main", {"shared.py": "LIMIT = 3\n", PATH: BROKEN, "tidy.py": "TIDY = 1\n"})
    move_on(people, "main")
    merged = {"shared.py": "LIMIT = 3\n", PATH: BROKEN, "tidy.py": "TIDY = 666\n", "main.txt": "19\n"}
    pull, read = review([people.git.tip("release"), people.git.tip("main")], merged)
    assert "LIMIT = 3" in read and "TIDY = 666" in read and "grams" not in read and "FIXED" not in read
    assert pull.conclusions == ["success"]


def test_a_commit_from_the_middle_of_a_merged_branch_is_read(people, review):
    start = people.git.tip("main")
    middle = people.git.commit(["refs/heads/side"], [start], {PATH: BROKEN})
    people.git.commit(["refs/heads/main"], [start, on(people, "side", {PATH: SOUND})], {PATH: SOUND})
    assert review([middle], {})[0].conclusions == ["failure"]


def test_what_a_forced_push_takes_off_the_default_branch_is_read_and_needs_a_new_approval(in_process, people, review):
    start = people.git.tip("main")
    pull, _ = review([on(people, "main", {".gitattributes": "* text\n"})], {"CODEOWNERS": "* @me\n"})
    people.approve(pull, "writer")
    in_process.drain()
    people.rewind("main", start)
    in_process.drain()
    assert pull.conclusions == ["action_required", "success", "action_required"]


def test_a_copy_of_the_default_branchs_code_is_read(people, review):
    people.on_main({PATH: BROKEN})
    assert review([people.git.tip("release")], {PATH: BROKEN})[0].conclusions == ["failure"]


def test_an_exact_revert_is_held_until_a_colleague_approves_and_blocks_once_it_is_more(in_process, people, review):
    people.on_main({PATH: BROKEN + FILLER})
    fix = on(people, "main", {PATH: SOUND + FILLER, OTHER_PATH: OTHER_SOUND})
    people.on_main({PATH: SOUND + FILLER + "LATER = 1\n"})
    move_on(people, "main")
    pull, _ = review([people.git.tip("main")], {PATH: BROKEN + FILLER + "LATER = 1\n", OTHER_PATH: None}, base="main")
    assert pull.conclusions == ["action_required"] and fix[:7] in pull.summaries[0].shown and len(pull.threads) == 1
    people.approve(pull, "writer")
    in_process.drain()
    assert pull.conclusions[-1] == "success"
    people.push(pull, {"README.md": "And more.\n"})
    in_process.drain()
    assert pull.conclusions == ["failure"]


@pytest.mark.parametrize("files", [{PATH: BROKEN}, {PATH: BROKEN + " ", OTHER_PATH: None}], ids=["partial", "altered"])
def test_a_revert_that_is_not_exact_blocks(people, review, files):
    people.on_main({PATH: BROKEN})
    fix = on(people, "main", {PATH: SOUND, OTHER_PATH: OTHER_SOUND})
    assert review([fix], files, base="main")[0].conclusions == ["failure"]
