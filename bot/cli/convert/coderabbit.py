"""Converts CodeRabbit's `.coderabbit.yaml`."""

from functools import partial
from typing import Any, Final

from bot.cli.convert.conversion import NO_SUCH_SETTING, Conversion, NotCarried, as_text, fields_of
from bot.cli.convert.globs import from_minimatch, from_regex
from config.loader import plain_values

NAME: Final = "CodeRabbit"
FILE_NAME = r"^\.?coderabbit\.ya?ml$"
SECTIONS = r"^(reviews|tone_instructions|knowledge_base|remote_config) *:"
_REASONS = {
    r"^(remote_config|inheritance)": "convert the shared file, and put it in the organisation's .github repository",
    r"^reviews\.tools\.": "diffjury runs its own analyzers",
}
_FALSE = ("false", "no", "off")


def convert(data: bytes, default_branch: str | None) -> Conversion:
    ours = Conversion(plain_values(data), _REASONS)
    ours.copy("language", "language")
    ours.copy("reviews.profile", "comments.min_severity", {"quiet": "high", "chill": "medium", "assertive": "low"})
    ours.each("reviews.request_changes_workflow", partial(_request_changes, ours))
    ours.each("reviews.path_filters", partial(_path_filter, ours))
    for linter in ("ruff", "shellcheck", "zizmor"):
        ours.each(f"reviews.tools.{linter}.enabled", partial(_linter, ours, linter))

    ours.each("tone_instructions", ours.instruct)
    ours.each("reviews.instructions", ours.instruct)
    ours.each("reviews.path_instructions", partial(_path_instructions, ours))
    ours.each("reviews.pre_merge_checks.custom_checks", partial(_custom_check, ours))
    ours.each("knowledge_base.code_guidelines.filePatterns", partial(_guideline, ours))
    ours.each("knowledge_base.code_guidelines.enabled", partial(_guidelines_enabled, ours))

    _labels_and_enabled(ours)
    ours.copy("reviews.auto_review.drafts", "auto_review.drafts")
    ours.each("reviews.auto_review.ignore_usernames", partial(ours.add, "auto_review.skip_authors"))
    _base_branches(ours, default_branch)
    return ours


def _is_off(value: Any) -> bool:
    return as_text(value).lower() in _FALSE


def _request_changes(ours: Conversion, value: Any) -> None:
    if _is_off(value):
        raise NotCarried("diffjury requests changes; to have it only comment, set verdict.mode: advise")
    ours.set("verdict.mode", "approve")


def _path_filter(ours: Conversion, value: Any) -> None:
    """Carries an exclusion over. It starts at the root, and one that ends in a lone `*` leaves subfolders alone."""
    if not as_text(value).startswith("!"):
        raise NotCarried("diffjury reads every file that is not in ignore")
    glob = from_minimatch(as_text(value)[1:]).removeprefix("./")
    pattern = glob if "/" in glob.rstrip("/") and "{" not in glob.partition("/")[0] else f"/{glob.lstrip('/')}"
    is_shallow = pattern.endswith("/*") and not pattern.endswith("**/*")
    ours.ignore(pattern, *[f"!{pattern}/"] * is_shallow)


def _linter(ours: Conversion, name: str, enabled: Any) -> None:
    if _is_off(enabled):
        ours.add("analyzers.disable", name)


def _path_instructions(ours: Conversion, entry: Any) -> None:
    path, instructions = fields_of(entry, "path", "instructions")
    match = from_minimatch(as_text(path))
    ours.instruct(instructions, f"**, {match}" if match.startswith("!") else match)
    for name in sorted(entry.keys() - {"path", "instructions"}):
        ours.refuse(f"reviews.path_instructions.{name} for {path}", NO_SUCH_SETTING)


def _custom_check(ours: Conversion, entry: Any) -> None:
    name, instructions = map(as_text, fields_of(entry, "name", "instructions"))
    if _is_off(entry.get("mode") or "warning"):
        raise NotCarried("it is turned off")
    ours.instruct(f"{name}: {instructions}")
    for field in sorted(entry.keys() - {"name", "instructions"}):
        why = "the check is now among the instructions, and a finding blocks by its severity"
        ours.refuse(f"reviews.pre_merge_checks.custom_checks.{field} of {name}", why)


def _guideline(ours: Conversion, glob: Any) -> None:
    ours.add("guidelines", from_minimatch(as_text(glob)))


def _guidelines_enabled(ours: Conversion, enabled: Any) -> None:
    if _is_off(enabled):
        ours.values["guidelines"] = []


def _labels_and_enabled(ours: Conversion) -> None:
    """Leaves reviews on where a label asked for them, since those pull requests would otherwise pass unread."""
    asking = []

    def label(name: Any) -> None:
        if not as_text(name).startswith("!"):
            asking.append(name)
            raise NotCarried("a label can only skip a review; /review asks for one")
        ours.add("auto_review.skip_labels", as_text(name)[1:])

    def enabled(value: Any) -> None:
        if asking and _is_off(value):
            raise NotCarried("the pull requests with those labels would pass unread, so all are reviewed")
        ours.set("auto_review.enabled", value)

    ours.each("reviews.auto_review.labels", label)
    ours.each("reviews.auto_review.enabled", enabled)


def _base_branches(ours: Conversion, default_branch: str | None) -> None:
    """Carries over all or none, with the default branch, since a pull request into any other would pass unread."""
    key, regexes = "reviews.auto_review.base_branches", list[Any]()
    ours.each(key, regexes.append)
    try:
        globs = [from_regex(as_text(regex)) for regex in regexes]
        if globs and "*" not in globs:
            if not default_branch:
                raise NotCarried("the default branch is not known, since there is no origin/HEAD")
            ours.set("auto_review.branches", [*dict.fromkeys([default_branch, *globs])])
    except NotCarried as error:
        ours.refuse(key, f"{error}. Until auto_review.branches is set, all branches are reviewed")
