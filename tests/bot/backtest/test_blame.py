import pytest

from bot.backtest.blame import LandedChange, find_fixes
from bot.diffs.git.log import Commit

ID = "a1b2c3d4e5" * 4
CHANGE = Commit(ID, ("0" * 40,), 0, "Round prices (#12)", "Closes #7")


def blames(message):
    subject, _, body = message.partition("\n\n")
    fix = Commit("f" * 40, (ID,), 1, subject, body)
    return find_fixes([LandedChange(CHANGE, (CHANGE,))], [CHANGE, fix], ["acme/shop"]) == {ID: [fix]}


@pytest.mark.parametrize(
    "message",
    [
        f'Revert "Round prices"\n\nThis reverts commit {ID}.',
        'Revert "Round prices (#12)" (#15)',
        "Undo rounding\n\nReverts acme/shop#12",
        f'Keep cents\n\nFixes: {ID[:12]} ("Round prices")',
        "Keep cents\n\nFixes #12.",
        "Keep cents\n\nA regression\nfrom #3 and #12.",
        "Keep cents\n\nRegression from #7",
        "Keep cents\n\nBroken by https://github.com/acme/shop/pull/12",
        f"Keep cents\n\nCommit {ID[:7]} (Round prices) accidentally broke refunds.",
        "Fix the crash introduced in PR 12",
        "Keep cents\n\nFixes: #30\nIntroduced in: #12",
    ],
)
def test_a_revert_or_a_fix_that_names_the_change_blames_it(message):
    assert blames(message)


@pytest.mark.parametrize(
    "message",
    [
        "Fix a typo\n\nSee also #12.",
        f"Round taxes too\n\nFollow-up to {ID}.",
        "Fix taxes\n\nUses the helper introduced in #12.",
        "Document the option introduced in #12",
        "Fix taxes\n\nThis is not a regression from #12.",
        "Add a regression test for #12",
        f"Thank the reporter\n\nI left her name out of the fix {ID[:8]}.",
        "Keep cents\n\nFixes #7",
        "Keep cents\n\nRegression from #123, and from other/shop#12.",
        "Bump left-pad\n\n> Fix a regression from #12",
        f"Keep cents\n\nFixes {ID[:7]}ffff",
        'Revert "Revert "Round prices (#12)" (#15)" (#16)',
    ],
)
def test_a_mention_is_not_blame(message):
    assert not blames(message)
