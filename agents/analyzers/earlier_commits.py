"""Reports the secrets that one commit of a change adds and a later one removes. They stay in the git history."""

from collections.abc import Iterable, Iterator

from agents.analyzers import credentials
from agents.analyzers.analysis import Analysis
from agents.analyzers.catalog import disabled_names
from agents.analyzers.types import AnalyzedFile
from agents.secrets import mask
from agents.types.change import Change, EarlierVersion, FileChange, Hunk, Line
from agents.types.finding import Finding
from agents.types.message import UserFacingError, text, translations
from agents.types.replace import replace
from agents.types.review import UnreviewedPart
from agents.types.workspace import Workspace, WorkspaceError
from config import RepoConfig

MAX_MEGABYTES = 512
_CONTEXT_LINES = 8


def check(change: Change, workspace: Workspace, config: RepoConfig, language: str) -> Analysis:
    """Returns a finding for each certain secret that is in neither the base nor the head."""
    rules = credentials.RULE_IDS - disabled_names(config)
    try:
        return Analysis(tuple(f for f in _findings(change, workspace, language) if f.rule in rules) if rules else ())
    except UserFacingError as error:
        return Analysis(unreviewed=(UnreviewedPart(cause=error.cause),))
    except WorkspaceError:
        cause = text("The earlier commits could not be scanned for secrets. Review again.")
        return Analysis(unreviewed=(UnreviewedPart(cause=cause, retry_after=30),))


def _findings(change: Change, workspace: Workspace, language: str) -> Iterator[Finding]:
    seen: dict[str, set[str]] = {}
    known: list[str] = []
    for version in _within_limit(change.earlier_versions()):
        if not seen:
            known.append("\n".join(line.text for file in change.files for line in file.lines()))
        if version.path not in seen:
            ends = [workspace.read(version.path, "base") or "", workspace.read(version.path) or ""]
            seen[version.path] = {line for end in ends for line in end.split("\n")}
            known += ends
        lines = version.text.split("\n")
        new = AnalyzedFile(_new_lines(version.path, lines, seen[version.path]), None, None)
        seen[version.path].update(lines)
        if found := [f for f in credentials.check(new, language, known) if credentials.is_leak(f)]:
            masked = mask(version.text, version.path).split("\n")
            known.append(new.after)
            added = text("Commit {commit} added it, and it stays in the git history.", commit=version.commit[:12])
            for finding in found:
                quoted = replace(finding, quote=masked[finding.line - 1])
                yield credentials.in_history(quoted, added.render(translations(language)), language)


def _within_limit(versions: Iterable[EarlierVersion]) -> Iterator[EarlierVersion]:
    size = 0
    for version in versions:
        size += len(version.text)
        if size > MAX_MEGABYTES * 2**20:
            cause = text("The earlier commits have over {limit} MB of text to scan for secrets.", limit=MAX_MEGABYTES)
            raise UserFacingError(cause)
        yield version


def _new_lines(path: str, lines: list[str], seen: set[str]) -> FileChange:
    """Returns the lines that no version so far has had, with enough around them to judge them by."""
    new = {n for n, line in enumerate(lines, 1) if line not in seen}
    near = {n + distance for n in new for distance in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    shown = (
        Line("+", None, n, line) if n in new else Line(" ", n, n, line) for n, line in enumerate(lines, 1) if n in near
    )
    return FileChange(path, hunks=(Hunk(tuple(shown)),))
