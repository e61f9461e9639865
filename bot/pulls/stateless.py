"""A pull request reviewed from the command line or an Action: no database, no queue, and still no comment twice."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from agents import Review, reconsider
from agents.llm.model import Model
from agents.workflow.trace import Trace
from bot.diffs import GitCache
from bot.github import Repo
from bot.pulls.publish.human_approvals import human_approvals
from bot.pulls.publish.posted import Posted, recover
from bot.pulls.publish.publisher import Publisher, fetch_if_unchanged
from bot.pulls.source import fetch, read_rules
from bot.store.pull_state import PullChanged, PullState, StoredReview
from bot.types import NotFound, Pull
from config import RepoConfig, Settings
from config.loader import ConfigFile

PULL_PATH = re.compile(r"/(?P<owner>[\w.-]+)/(?P<name>[\w.-]+)/pull/(?P<number>\d+)(?:[/.].*)?")


def review_url(
    url: str, settings: Settings, *, post: bool, config_file: ConfigFile | None, model: Model | None, trace: Trace
) -> tuple[Review, RepoConfig]:
    """`config_file` takes the place of the repository's. Raises `ValueError`, worded for the user, or `GitHubError`."""
    repo, pull = _find(url, settings)
    if post and not pull.open:
        raise ValueError(f"{url} is closed, so no review can be posted on it.")
    try:
        state = PullState()
        reviewed = _review(repo, pull, state, settings, config_file, model, trace)
        return _post(repo, pull, state, reviewed) if post else reviewed.review, reviewed.config
    except PullChanged:
        raise ValueError(f"{url} changed while it was being reviewed. Nothing was posted.") from None


def _find(url: str, settings: Settings) -> tuple[Repo, Pull]:
    address, home = urlsplit(url), urlsplit(settings.github_web_url)
    found = PULL_PATH.fullmatch(address.path)
    if not found:
        raise ValueError(f"{url} is not a pull request's address, like {home.geturl()}/OWNER/REPOSITORY/pull/1")
    if address.netloc.lower().removeprefix("www.") != home.netloc.lower():
        raise ValueError(f"{url} is not on {home.netloc}. For GitHub Enterprise Server, set GITHUB_API_URL.")
    if not settings.github_token:
        raise ValueError("Set GITHUB_TOKEN to review a pull request by its address.")
    token = settings.github_token.get_secret_value()
    repo = Repo.with_token(settings.github_api_url, token, found["owner"], found["name"])
    try:
        return repo, repo.pull(int(found["number"]))
    except NotFound:
        raise ValueError(f"{url} does not exist, or GITHUB_TOKEN may not read it.") from None


def _review(
    repo: Repo,
    pull: Pull,
    state: PullState,
    settings: Settings,
    config_file: ConfigFile | None,
    model: Model | None,
    trace: Trace,
) -> StoredReview:
    conversation = repo.conversation(pull.number)
    history = recover(state, Posted.read(conversation))
    with (
        TemporaryDirectory() as folder,
        fetch(repo, pull, GitCache(Path(folder), settings.git_cache_mb), "pull") as found,
    ):
        if found.source.base == pull.head and (pull.changed_files or not pull.open):
            raise ValueError(f"The base of {pull.url} already holds its commits. Review them as a range in a clone.")
        layers = [lambda: config_file] if config_file else [repo.organisation_config, found.config_file]
        rules = read_rules(settings.default_mode, *layers)
        review = found.review(rules, conversation, history, model, trace)
    reviewed = StoredReview.of(pull, review, rules.config, history, merge_base=found.source.base)
    state.add_review(reviewed)
    state.human_approvals = human_approvals(conversation, state, reviewed, repo.permission)
    reviewed.review = reconsider(review, rules.config, state.history)
    return reviewed


def _post(repo: Repo, pull: Pull, state: PullState, reviewed: StoredReview) -> Review:
    """There is no check run: only an App may make one, and in Actions the job itself is the check."""
    posted = Posted.read(fetch_if_unchanged(repo, pull.number, reviewed))
    publisher = Publisher(repo, pull.number, state, reviewed, posted, listening=False)
    publisher.publish()
    return reviewed.review.model_copy(update={"notes": (*reviewed.review.notes, *publisher.remarks)})
