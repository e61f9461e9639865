"""GitHub, as the rest of the bot sees it: a few calls, small frozen results and five kinds of failure."""

from bot.github.app import App, AppInfo, Delivery, Installation, Webhook
from bot.github.conversation import Comment, Conversation, PostedReview, Thread
from bot.github.errors import GitHubError, NotFound, NotPermitted, RateLimited, Refused, Unavailable
from bot.github.repo import Repo
from bot.github.types import Action, CheckOutput, CheckRun, InlineComment, Posted, Pull

__all__ = [
    "Action",
    "App",
    "AppInfo",
    "CheckOutput",
    "CheckRun",
    "Comment",
    "Conversation",
    "Delivery",
    "GitHubError",
    "InlineComment",
    "Installation",
    "NotFound",
    "NotPermitted",
    "Posted",
    "PostedReview",
    "Pull",
    "RateLimited",
    "Refused",
    "Repo",
    "Thread",
    "Unavailable",
    "Webhook",
]
