"""The GitHub client: the only code that knows GitHub's API, its webhook formats and their signatures.

PyGithub signs the App's tokens and sends each request. Its high-level client is not used, for these reasons:

It sends a POST up to 11 times after a 5xx or a timeout, which would post a comment twice. It sleeps through a rate
limit inside the call, and pauses between requests. It returns a 307 as success, and reading an attribute can send a
hidden request. It is not thread-safe. It renews a token only 20 seconds before it expires, too late for a git fetch. It
cannot limit a token to one repository, list an App's deliveries or resolve a thread.
"""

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
