"""The payloads that GitHub sends, each as `(event, payload)`."""

from tests.fakes.github import shapes
from tests.fakes.github.published import conforming


def event(home, name, action, sender, **parts):
    common = {"repository": shapes.repository(home), "installation": {"id": home.installation.id}}
    model = "Webhook" + f"{name}_{action}".title().replace("_", "")
    return name, conforming(model, {"action": action, "sender": shapes.user(sender), **common, **parts})


def pull_event(pull, action, sender=None, **parts):
    parts |= {"number": pull.number, "pull_request": shapes.pull(pull)}
    return event(pull.repository, "pull_request", action, sender or pull.author, **parts)


def push_event(home, branch, before, after, sender, *, forced):
    parts = {"ref": f"refs/heads/{branch}", "before": before, "after": after, "forced": forced}
    common = {"repository": shapes.repository(home), "installation": {"id": home.installation.id}}
    return "push", conforming("WebhookPush", {"sender": shapes.user(sender), **common, **parts})


def review_event(pull, review, action, sender=None):
    """A webhook spells a review's state in lower case, and the API in upper."""
    parts = {"review": shapes.review(pull, review) | {"state": review.state.lower()}}
    parts["pull_request"] = shapes.listed_pull(pull)
    return event(pull.repository, "pull_request_review", action, sender or review.author, **parts)


def comment_event(pull, comment):
    name = "pull_request_review_comment" if comment.path else "issue_comment"
    subject = {"pull_request": shapes.listed_pull(pull)} if comment.path else {"issue": shapes.issue(pull)}
    return event(pull.repository, name, "created", comment.author, comment=shapes.comment(pull, comment), **subject)
