import pytest

from tests.fakes.branch import file_change

BLOCK = "".join(f"step {number}\n" for number in range(9))
EDITED = BLOCK.replace("step 4", "skip 4")


def fingerprint(before, after):
    return file_change("steps.txt", before, after).fingerprint


@pytest.mark.parametrize("copies", [2, 600])
def test_look_alikes_in_one_scope_differ(copies):
    rest = BLOCK * (copies - 1)
    assert fingerprint(BLOCK + rest, EDITED + rest) != fingerprint(BLOCK + rest, rest + EDITED)


@pytest.mark.parametrize("rest", ["", BLOCK])
def test_lines_added_elsewhere_change_nothing(rest):
    assert fingerprint(rest + BLOCK, rest + EDITED) == fingerprint(f"new\n{rest}{BLOCK}", f"new\n{rest}{EDITED}")


def test_a_new_look_alike_does_not_inherit_the_place_of_another():
    assert fingerprint(BLOCK * 2, EDITED + BLOCK) != fingerprint(BLOCK * 3, EDITED + BLOCK * 2)
