"""Converts PR-Agent's `.pr_agent.toml`."""

import re
from functools import partial
from typing import Any, Final

import rtoml

from bot.cli.convert.conversion import Conversion, NotCarried, as_text
from bot.cli.convert.globs import from_fnmatch, from_regex
from config.fields import decode, split_list
from config.loader import ConfigError, check_size

NAME: Final = "PR-Agent"
FILE_NAME = r"pr.agent.*\.toml$"
SECTIONS = r"^\[(config|ignore|pr_\w+|github_app|github_action_config|review_agent)\]\s*$"
_REASONS = {
    r"model|^(openai|anthropic|ollama|litellm)\.": "the operator chooses the model, with DIFFJURY_MODEL",
    r"auto(matic)?_review$|(pr|push)_commands$|handle_p": "diffjury reviews each push, unless auto_review says not to",
}
_INSTRUCTIONS = (
    "pr_reviewer.extra_instructions",
    "pr_code_suggestions.extra_instructions",
    "review_agent.issues_user_guidelines",
    "review_agent.compliance_user_guidelines",
    "best_practices.content",
)


def convert(data: bytes) -> Conversion:
    ours = Conversion(_parse(data), _REASONS)
    ours.copy("config.response_language", "language")
    ours.copy("pr_reviewer.num_max_findings", "comments.max")
    ours.each("ignore.glob", partial(_ignore_globs, ours))
    ours.each("ignore.regex", lambda regex: ours.ignore(from_fnmatch(from_regex(as_text(regex), open_end=True))))

    for key in _INSTRUCTIONS:
        ours.each(key, ours.instruct)
    ours.each("config.repo_context_files", partial(ours.add, "guidelines"))

    ours.copy("config.disable_auto_feedback", "auto_review.enabled", {"true": False, "false": True})
    ours.copy("github_app.feedback_on_draft_pr", "auto_review.drafts")
    ours.each("config.ignore_pr_labels", partial(ours.add, "auto_review.skip_labels"))
    ours.each("config.ignore_pr_authors", partial(_skip_author, ours))
    ours.each("config.ignore_pr_target_branches", partial(_skip_branch, ours))
    return ours


def _parse(data: bytes) -> dict[str, Any]:
    check_size(data)
    try:
        return rtoml.loads(decode(data))
    except rtoml.TomlParsingError as error:
        place = re.search(r" at line (\d+) column \d+$", str(error))
        line, cause = (int(place[1]), str(error)[: place.start()]) if place else (1, str(error))
        raise ConfigError(line, f"not valid TOML: {cause}") from None


def _ignore_globs(ours: Conversion, value: Any) -> None:
    """One string may hold several patterns, as in `"[*.md, *.txt]"`."""
    for glob in split_list(re.sub(r"^\[(.*[,.*/].*)\]$", r"\1", as_text(value))):
        try:
            if glob.startswith(("!", "#")):
                raise NotCarried("PR-Agent reads it as part of a file's name")
            ours.ignore(from_fnmatch(glob))
        except NotCarried as error:
            ours.refuse(f"ignore.glob {glob!r}", str(error))


def _skip_author(ours: Conversion, regex: Any) -> None:
    login = as_text(regex).removeprefix("^").removesuffix("$").replace("\\", "")
    if not re.fullmatch(r"[\w-]+(\[bot\])?", login) or re.search(r"\\\w", regex):
        raise NotCarried("auto_review.skip_authors takes whole logins")
    ours.add("auto_review.skip_authors", login)


def _skip_branch(ours: Conversion, regex: Any) -> None:
    ours.add("auto_review.branches", f"!{from_regex(as_text(regex), open_start=True, open_end=True)}")
