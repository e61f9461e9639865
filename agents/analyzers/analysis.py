"""Runs the analyzers over a change, and prepares their findings for display."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial

from agents.analyzers import credentials, ignores, lockfiles, malformed, taint
from agents.analyzers.catalog import disabled_names, rule_ids, rules_by_analyzer
from agents.analyzers.linters import LINTERS
from agents.analyzers.linters.linter import Linter
from agents.analyzers.types import AnalyzedFile, RemovedElsewhere, removals
from agents.files.linter_process import OPTIONAL, ProgramFailed, locate
from agents.files.skips import is_lock_file
from agents.secrets import Masker, mask
from agents.types.change import Change, FileChange
from agents.types.finding import Finding, Place
from agents.types.message import Message, listing, text
from agents.types.replace import replace
from agents.types.review import UnreviewedPart
from agents.types.workspace import Workspace, WorkspaceError
from agents.workflow.stopping import stop_if_unwanted
from config import RepoConfig

log = logging.getLogger(__name__)

Result = Finding | UnreviewedPart

FileCheck = Callable[[AnalyzedFile, str], Iterable[Finding]]


def _flaws(analyzed: AnalyzedFile, language: str) -> list[Finding]:
    return taint.check(analyzed.file, analyzed.head, analyzed.base, language, moved=analyzed.moved)


_FOR_LOCK_FILES: Mapping[str, FileCheck] = {"lockfiles": lockfiles.check, "secrets": credentials.check}
_FOR_OTHER_FILES: Mapping[str, FileCheck] = {
    "code": _flaws,
    "secrets": credentials.check,
    "conflicts": malformed.conflict_markers,
    "bidi": malformed.bidi_controls,
    "syntax": malformed.syntax_errors,
}


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...] = ()
    unreviewed: tuple[UnreviewedPart, ...] = ()
    hold_reasons: tuple[Message, ...] = ()
    notes: tuple[Message, ...] = ()


def analyze(
    files: Sequence[FileChange],
    workspace: Workspace,
    config: RepoConfig,
    language: str,
    held_hosts: Set[str] = frozenset(),
) -> Analysis:
    """Returns the problems that the change introduces. The input is unmasked, and all of the output is masked."""
    disabled = disabled_names(config)
    analyzed_files, unreviewed = _read([file for file in files if _has_new_text(file)], workspace)
    removed = removals(files)
    analyzed_files = [
        replace(analyzed, moved=RemovedElsewhere(removed, analyzed.path), held_hosts=held_hosts)
        for analyzed in analyzed_files
    ]
    by_path: defaultdict[str, list[Finding]] = defaultdict(list)
    for result in _run(analyzed_files, workspace, disabled, language):
        if isinstance(result, UnreviewedPart):
            unreviewed.append(result)
        elif (result.rule or "").lower() not in disabled:
            by_path[result.path].append(result)

    masker = Masker.of(Change(tuple(files))) if by_path else Masker()
    findings: list[Finding] = []
    hold_reasons: list[Message] = []
    for analyzed in analyzed_files:
        kept, reasons = ignores.apply(analyzed, by_path[analyzed.path], rule_ids())
        findings += _prepare(analyzed, kept, masker)
        hold_reasons += reasons
    return Analysis(
        tuple(findings),
        _merge_unreviewed(unreviewed),
        tuple(hold_reasons),
        tuple(_notes(analyzed_files, workspace, disabled)),
    )


def scan_for_secrets(files: Sequence[FileChange], workspace: Workspace, config: RepoConfig, language: str) -> Analysis:
    """Like `analyze`, with the secrets analyzer alone: for text that nothing else reads."""
    disabled = disabled_names(config)
    enabled = credentials.RULE_IDS - disabled
    analyzed_files, unreviewed = _read([file for file in files if enabled and _has_new_text(file)], workspace)
    findings: list[Finding] = []
    hold_reasons: list[Message] = []
    for analyzed in analyzed_files:
        results = _guarded("secrets", [analyzed], partial(credentials.check, analyzed, language))
        unreviewed += [result for result in results if isinstance(result, UnreviewedPart)]
        found = [result for result in results if isinstance(result, Finding) and result.rule in enabled]
        kept, reasons = ignores.apply(analyzed, found, enabled)
        findings += _prepare(analyzed, kept, Masker())
        hold_reasons += reasons
    return Analysis(tuple(findings), _merge_unreviewed(unreviewed), tuple(hold_reasons))


def _has_new_text(file: FileChange) -> bool:
    """Whether the change gives the file new text. A symlink's target and a submodule's commit do not count."""
    return file.kind == "text" and file.status != "deleted" and bool(file.hunks) and not file.unreadable


def _read(files: list[FileChange], workspace: Workspace) -> tuple[list[AnalyzedFile], list[UnreviewedPart]]:
    """Reads both versions of each file. A converted file gets only its hunks, whose lines differ from the file's."""
    plain = [file for file in files if not file.converted_for_display]
    old = [file.base_path for file in plain if file.status != "added"]
    try:
        heads = workspace.read_many([file.path for file in plain]) if plain else {}
        bases = workspace.read_many(old, "base") if old else {}
    except WorkspaceError:
        cause = text("The analyzers could not read the changed files. Review again.")
        part = UnreviewedPart(cause=cause, source="analyzers", paths=tuple(file.path for file in plain), retry_after=30)
        return [AnalyzedFile(file, None, None) for file in files], [part]
    return [
        AnalyzedFile(file, None, None)
        if file.converted_for_display or file.path not in heads
        else AnalyzedFile(file, heads[file.path], None if file.status == "added" else bases.get(file.base_path))
        for file in files
    ], []


def _run(
    analyzed_files: list[AnalyzedFile], workspace: Workspace, disabled: Collection[str], language: str
) -> list[Result]:
    """Runs every enabled analyzer. The linters run in their own processes while this thread runs the rest."""
    results: list[Result] = []
    with ThreadPoolExecutor(len(LINTERS), "linter") as pool:
        running = [
            pool.submit(copy_context().run, _guarded, tool.name, files, partial(tool.check, files, workspace, language))
            for tool, files in _files_by_linter(analyzed_files, disabled)
            if not _is_absent(tool)
        ]
        for analyzed in analyzed_files:
            checks = _FOR_LOCK_FILES if is_lock_file(analyzed.path) else _FOR_OTHER_FILES
            for name, check in checks.items():
                if name not in disabled:
                    results += _guarded(name, [analyzed], partial(check, analyzed, language))
    return results + [result for linter in running for result in linter.result()]


def _files_by_linter(
    analyzed_files: list[AnalyzedFile], disabled: Collection[str]
) -> Iterator[tuple[Linter, list[AnalyzedFile]]]:
    for tool in LINTERS:
        files = [analyzed for analyzed in analyzed_files if analyzed.head and tool.suffix(analyzed)]
        if files and tool.name not in disabled:
            yield tool, files


def _is_absent(tool: Linter) -> bool:
    return tool.name in OPTIONAL and not locate(tool.name)


def _guarded(name: str, analyzed_files: list[AnalyzedFile], check: Callable[[], Iterable[Result]]) -> list[Result]:
    """Runs a check. If it fails, its files are reported as unreviewed."""
    stop_if_unwanted()
    try:
        return list(check())
    except ProgramFailed as failure:
        cause = failure.cause
    except Exception as error:  # noqa: BLE001 - one analyzer's fault must not cost the others' findings
        log.error("The %s analyzer crashed\n%s", name, mask(traceback.format_exc()))
        cause = text(
            "The {name} analyzer crashed with {error}. Tell the operator.", name=name, error=type(error).__name__
        )
    return [UnreviewedPart(cause=cause, source=name, paths=tuple(analyzed.path for analyzed in analyzed_files))]


def _merge_unreviewed(unreviewed: list[UnreviewedPart]) -> tuple[UnreviewedPart, ...]:
    paths: defaultdict[UnreviewedPart, list[str]] = defaultdict(list)
    for part in unreviewed:
        paths[replace(part, paths=())] += part.paths
    return tuple(replace(part, paths=tuple(names)) for part, names in paths.items())


def _notes(analyzed_files: list[AnalyzedFile], workspace: Workspace, disabled: set[str]) -> Iterable[Message]:
    hunks_only = [
        analyzed.path
        for analyzed in analyzed_files
        if analyzed.head is None and not analyzed.file.converted_for_display
    ]
    if hunks_only and not workspace.whole:
        yield text("There was only a diff to read, so the analyzers saw the hunks and not the code around them.")
    elif hunks_only:
        yield text(
            "The analyzers saw only the hunks of files that could not be read whole: {paths}.",
            paths=listing(hunks_only),
        )
    minified = [
        analyzed.path
        for analyzed in analyzed_files
        if taint.has_overlong_line(analyzed.language, analyzed.lines.values())
    ]
    if minified and "code" not in disabled:
        yield text("The code rules did not check lines of over 100,000 characters in {paths}.", paths=listing(minified))
    for tool, files in _files_by_linter(analyzed_files, disabled):
        if _is_absent(tool):
            paths = listing([analyzed.path for analyzed in files])
            yield text("This machine has no {tool}, so it did not check {paths}.", tool=tool.name, paths=paths)
    if unknown := sorted(disabled - set(rules_by_analyzer()) - rule_ids()):
        yield text("analyzers.disable names no rule or analyzer: {names}.", names=", ".join(unknown))


_LINTERS_RULES = {rule for tool in LINTERS for rule in tool.rules}


def _prepare(analyzed: AnalyzedFile, findings: list[Finding], masker: Masker) -> list[Finding]:
    """Prepares one file's findings for display: masks secrets, marks those outside the diff and merges repeats."""
    if not findings:
        return []
    if any(finding.rule == malformed.CONFLICT.id for finding in findings):
        findings = [finding for finding in findings if finding.rule != malformed.SYNTAX.id]
    # The whole file is masked, because it may be the lines above that show a value to be a secret.
    masked = dict(zip(analyzed.lines, masker.mask(analyzed.after, analyzed.path).split("\n"), strict=False))
    hunk_of = {line.new: n for n, hunk in enumerate(analyzed.file.hunks) for line in hunk.lines}

    def shown(finding: Finding) -> Finding:
        detail = masker.mask(finding.detail)
        numbers = range(finding.line, finding.end_line + 1)
        if all(number in masked for number in numbers):
            hunks = {hunk_of.get(number) for number in numbers}
            quote = "\n".join(masked[number] for number in numbers)
            in_diff = len(hunks) == 1 and None not in hunks and not analyzed.file.converted_for_display
            return replace(finding, detail=detail, quote=quote, in_diff=in_diff)
        return replace(finding, detail=detail, quote=masker.mask(finding.quote, analyzed.path))

    return list(_merge_repeats(_one_per_line(map(shown, findings))))


def _one_per_line(findings: Iterable[Finding]) -> list[Finding]:
    """Keeps the most severe finding of each line. A second security flaw there is added to its text."""
    kept: dict[int, Finding] = {}
    for finding in sorted(findings, key=lambda each: (each.line, -each.severity.rank, each.category != "security")):
        first = kept.setdefault(finding.line, finding)
        if finding.category == "security" and finding.cwe != first.cwe:
            kept[finding.line] = replace(first, detail=f"{first.detail}\n\n{finding.title}: {finding.detail}")
    return list(kept.values())


def _merge_repeats(findings: list[Finding]) -> Iterator[Finding]:
    """Merges a linter's repeated findings, such as each use of a missing name, into one. It prefers a diff line."""
    same: defaultdict[object, list[Finding]] = defaultdict(list)
    for n, finding in enumerate(findings):
        same[(finding.rule, finding.detail, finding.severity) if finding.rule in _LINTERS_RULES else n].append(finding)
    for group in same.values():
        first = next((finding for finding in group if finding.in_diff), group[0])
        lines = sorted({finding.line for finding in group} - {first.line})
        yield replace(first, also=(*first.also, *(Place(path=first.path, line=line) for line in lines)))
