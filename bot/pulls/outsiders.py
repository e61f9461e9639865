"""Whether a review is paid from the daily allowance of a person without write access."""

from collections.abc import Callable

from bot.pulls.publish.human_approvals import WRITERS
from bot.tasks import ReviewPull
from bot.types import NotPermitted, Permission, Pull, Refused


def paying_outsider(task: ReviewPull, pull: Pull, permission: Callable[[str], Permission]) -> str | None:
    """Whoever asked for the review, or else the author, unless the team's budget pays."""
    if task.by is None and _is_team_work(task, pull):
        return None
    person = task.by or pull.author
    try:
        return None if permission(person) in WRITERS else person
    except (NotPermitted, Refused):
        return person


def _is_team_work(task: ReviewPull, pull: Pull) -> bool:
    """True where GitHub need not be asked, so that an ordinary review makes no call for this.

    Only writers push to the repository's own branches. But in a public repository anyone can open a pull request
    between two of them, so a branch there is not enough.
    """
    return not pull.from_fork and (task.trigger == "pushed" or pull.by_insider or pull.author.endswith("[bot]"))
