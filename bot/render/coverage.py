"""What was read and by which model, what was skipped by rule, and what should have been read and was not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from agents.types.message import Message, text
from agents.types.review import Coverage
from bot.render.escape import code
from bot.render.findings import counted
from bot.render.layout import as_many_as_fit, bullets, dotted, folded
from bot.render.translator import MarkdownTranslator


def coverage_section(coverage: Coverage, translator: MarkdownTranslator) -> str:
    read, skipped, failed = len(coverage.reviewed), len(coverage.skipped), coverage.failed
    label = dotted(
        translator.say(text("Files read: {count} of {total}", count=read, total=read + skipped + len(failed))),
        translator.say(text("{count} skipped", count=skipped)) if skipped else None,
        translator.say(text("{count} not reviewed", count=len(failed))) if failed else None,
    )
    groups = [
        *((text("**Not reviewed.** {cause}", cause=cause), paths) for cause, paths in _by_cause(failed.items())),
        *_readers(coverage),
        *(
            (text("Skipped: {reason}", reason=reason), paths)
            for reason, paths in _by_cause((skip.path, skip.reason) for skip in coverage.skipped)
        ),
    ]
    shown = as_many_as_fit((f"{translator.say(what)}<br>{_paths(paths, translator)}" for what, paths in groups), 6000)
    lines = counted(shown, len(groups), translator)
    if coverage.reused:
        lines.append(
            translator.say(
                text("Unchanged since an earlier review, and not read again: {count}", count=coverage.reused)
            )
        )
    return folded(label, bullets(lines), opened=bool(failed))


def _readers(coverage: Coverage) -> list[tuple[Message, Sequence[str]]]:
    groups = [(text("Read by `{model}`", model=model), paths) for model, paths in coverage.read_by.items() if paths]
    named = {path for _, paths in groups for path in paths}
    others = tuple(path for path in coverage.reviewed if path not in named)
    by_whom = text("Read by the analyzers only, with no model") if coverage.analyzers_only else text("Read")
    return [*groups, (by_whom, others)] if others else [*groups]


def _by_cause(causes: Iterable[tuple[str, Message]]) -> Iterable[tuple[Message, list[str]]]:
    paths = defaultdict(list)
    for path, cause in causes:
        paths[cause].append(path)
    return paths.items()


def _paths(paths: Sequence[str], translator: MarkdownTranslator) -> str:
    return ", ".join(counted(as_many_as_fit((code(path, 200) for path in paths[:30]), 1200), len(paths), translator))
