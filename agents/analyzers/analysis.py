"""Running every analyzer over a change."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from agents.analyzers import catalogue, credentials, ignores, taint
from agents.analyzers.analyzed_file import AnalyzedFile, RemovedElsewhere, removals
from agents.analyzers.linters import LINTERS
from agents.analyzers.tidying import tidy
from agents.files.linter_process import ProgramFailed
from agents.files.skips import is_lock_file
from agents.secrets import Masker, mask
from agents.types.change import Change, FileChange
from agents.types.finding import Finding
from agents.types.message import Message, listing, text
from agents.types.review import UnreviewedPart
from agents.types.workspace import Workspace, WorkspaceError
from config import RepoConfig

log = logging.getLogger(__name__)

Result = Finding | UnreviewedPart


@dataclass(frozen=True)
class Analysis:
    findings: tuple[Finding, ...] = ()
    gaps: tuple[UnreviewedPart, ...] = ()
    hold_reasons: tuple[Message, ...] = ()
    notes: tuple[Message, ...] = ()


def analyze(files: Sequence[FileChange], workspace: Workspace, config: RepoConfig, language: str) -> Analysis:
    """What the change introduces. The input is unmasked, and all of the output is masked."""
    disabled = catalogue.disabled(config)
    analyzed_files, gaps = _read([file for file in files if _has_new_text(file)], workspace)
    removed = removals(files)
    analyzed_files = [replace(analyzed, moved=RemovedElsewhere(removed, analyzed.path)) for analyzed in analyzed_files]
    by_path: defaultdict[str, list[Finding]] = defaultdict(list)
    for result in _run(analyzed_files, disabled, language):
        if isinstance(result, UnreviewedPart):
            gaps.append(result)
        elif (result.rule or "").lower() not in disabled:
            by_path[result.path].append(result)

    masker = Masker.of(Change(tuple(files))) if by_path else Masker()
    findings: list[Finding] = []
    hold_reasons: list[Message] = []
    for analyzed in analyzed_files:
        kept, excuses = ignores.apply(analyzed, by_path[analyzed.path], catalogue.rule_ids())
        findings += tidy(analyzed, kept, masker)
        hold_reasons += excuses
    return Analysis(
        tuple(findings), _merged(gaps), tuple(hold_reasons), tuple(_notes(analyzed_files, workspace, disabled))
    )


def scan_for_secrets(files: Sequence[FileChange], workspace: Workspace, config: RepoConfig, language: str) -> Analysis:
    """Like `analyze`, with the secrets analyzer alone: for text that nothing else reads."""
    disabled = catalogue.disabled(config)
    rules = {rule.id for rule in credentials.RULES.values()} - disabled
    subjects, gaps = _read([file for file in files if rules and _has_new_text(file)], workspace)
    findings: list[Finding] = []
    hold_reasons: list[Message] = []
    for subject in subjects:
        results = _guarded("secrets", [subject], partial(credentials.check, subject, language))
        gaps += [result for result in results if isinstance(result, UnreviewedPart)]
        found = [result for result in results if isinstance(result, Finding) and result.rule in rules]
        kept, excuses = ignores.apply(subject, found, rules)
        findings += tidy(subject, kept, Masker())
        hold_reasons += excuses
    return Analysis(tuple(findings), _merged(gaps), tuple(hold_reasons))


def _has_new_text(file: FileChange) -> bool:
    """A symlink's target and a submodule's commit look like text in a diff, and are not."""
    return file.kind == "text" and file.status != "deleted" and bool(file.hunks) and not file.unreadable


def _read(files: list[FileChange], workspace: Workspace) -> tuple[list[AnalyzedFile], list[UnreviewedPart]]:
    """A transcribed file is judged by its hunks, since their lines are not the file's."""
    plain = [file for file in files if not file.converted_for_display]
    old = [file.base_path for file in plain if file.status != "added"]
    try:
        heads = workspace.read_many([file.path for file in plain]) if plain else {}
        bases = workspace.read_many(old, "base") if old else {}
    except WorkspaceError:
        cause = text("The analyzers could not read the changed files. Review again.")
        gap = UnreviewedPart(cause=cause, source="analyzers", paths=tuple(file.path for file in plain), retry_after=30)
        return [AnalyzedFile(file, None, None) for file in files], [gap]
    return [
        AnalyzedFile(file, None, None)
        if file.converted_for_display or file.path not in heads
        else AnalyzedFile(file, heads[file.path], None if file.status == "added" else bases.get(file.base_path))
        for file in files
    ], []


def _run(analyzed_files: list[AnalyzedFile], disabled: Collection[str], language: str) -> list[Result]:
    """The linters work in processes of their own while this thread does the rest."""
    results: list[Result] = []
    with ThreadPoolExecutor(len(LINTERS), "linter") as pool:
        running = [
            pool.submit(_guarded, tool.name, relevant, partial(tool.check, relevant, language))
            for tool in LINTERS
            if tool.name not in disabled
            if (relevant := [analyzed for analyzed in analyzed_files if analyzed.head and tool.ending(analyzed)])
        ]
        for analyzed in analyzed_files:
            checks = catalogue.FOR_LOCK_FILES if is_lock_file(analyzed.path) else catalogue.FOR_OTHER_FILES
            for name, check in checks.items():
                if name not in disabled:
                    results += _guarded(name, [analyzed], partial(check, analyzed, language))
    return results + [result for linter in running for result in linter.result()]


def _guarded(name: str, analyzed_files: list[AnalyzedFile], check: Callable[[], Iterable[Result]]) -> list[Result]:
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


def _merged(gaps: list[UnreviewedPart]) -> tuple[UnreviewedPart, ...]:
    paths: defaultdict[UnreviewedPart, list[str]] = defaultdict(list)
    for gap in gaps:
        paths[gap.model_copy(update={"paths": ()})] += gap.paths
    return tuple(gap.model_copy(update={"paths": tuple(names)}) for gap, names in paths.items())


def _notes(analyzed_files: list[AnalyzedFile], workspace: Workspace, disabled: set[str]) -> Iterable[Message]:
    in_part = [
        analyzed.path
        for analyzed in analyzed_files
        if analyzed.head is None and not analyzed.file.converted_for_display
    ]
    if in_part and not workspace.whole:
        yield text("There was only a diff to read, so the analyzers saw the hunks and not the code around them.")
    elif in_part:
        yield text(
            "The analyzers saw only the hunks of files that could not be read whole: {paths}.", paths=listing(in_part)
        )
    minified = [
        analyzed.path for analyzed in analyzed_files if taint.passes_over(analyzed.path, analyzed.lines.values())
    ]
    if minified and "code" not in disabled:
        yield text("The code rules did not check lines of over 100,000 characters in {paths}.", paths=listing(minified))
    if unknown := sorted(disabled - catalogue.names() - catalogue.rule_ids()):
        yield text("analyzers.disable names no rule or analyzer: {names}.", names=", ".join(unknown))
