"""The GitHub client: the only code that knows GitHub's API and webhook formats."""

from bot.github.app import App, AppInfo, Delivery, Installation, Webhook
from bot.github.conversation import Comment, Conversation, PostedReview, Thread
from bot.github.repo import Repo

__all__ = [
    "App",
    "AppInfo",
    "Comment",
    "Conversation",
    "Delivery",
    "Installation",
    "PostedReview",
    "Repo",
    "Thread",
    "Webhook",
]
