"""The definitions that a change uses."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice

from agents.files.kinds import is_test, nearest_first
from agents.retrieval import names
from agents.retrieval.outline import CONSTRUCTORS, Definition, Outline
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles
from agents.retrieval.resolution import LIKELY, FileScope, Use
from agents.types.change import FileChange

Located = tuple[str, Definition]

_MAX_PARSED, _MAX_NAMESAKES = 40, 30
_WHOLE, _OPENING = 40, 20
"""Lines. A definition longer than the one is shown only up to the other."""


def used_by(files: Sequence[FileChange], repo_files: RepoFiles, scope: Sequence[str]) -> list[LineRange]:
    """Best first. `files` are of one family, and `scope` is where to look."""
    users = {FileScope(file.path, repo_files): file for file in files if file.added}
    uses = {user: _added_uses(user, file) for user, file in users.items()}
    by_name = _candidates(uses, repo_files, scope)
    shown = {(file.path, line.new) for file in files for line in file.lines()}
    scores: dict[LineRange, float] = defaultdict(float)
    for user, counts in uses.items():
        for use in sorted(use for use in counts if use.name in by_name):
            for confidence, (path, found) in _resolve(user, use, by_name[use.name]):
                worth = confidence * _importance(user, found) * (1 + math.log(counts[use]) / 8)
                for rank, each in enumerate(_with_constructor(use, found, repo_files.outline(path))):
                    if (path, each.line) not in shown:
                        span = opening(path, each)
                        scores[span] = max(scores[span], worth / (1 + rank)) + 0.02
    return sorted(scores, key=lambda span: -scores[span])


def opening(path: str, found: Definition) -> LineRange:
    return LineRange(path, found.start, found.end if found.end - found.line < _WHOLE else found.line + _OPENING)


def _added_uses(user: FileScope, file: FileChange) -> Counter[Use]:
    """A new file is not parsed: whatever it defines for itself is in plain sight."""
    if file.status != "added":
        return Counter(user.uses(file.added))
    own = names.declared(user.source, user.family)
    return Counter(use for use in user.uses(file.added, parse=False) if use.receiver or use.name not in own)


def _candidates(
    uses: Mapping[FileScope, Counter[Use]], repo_files: RepoFiles, scope: Sequence[str]
) -> dict[str, list[Located]]:
    """Parses the files most likely to hold the definitions, and lists those by name, nearest first."""
    around = [user.path for user in uses]
    declaring = repo_files.declaring({use.name for counts in uses.values() for use in counts}, scope)
    nearest = {name: nearest_first(paths, around)[:_MAX_NAMESAKES] for name, paths in declaring.items()}
    promise: dict[str, float] = defaultdict(float)
    for user, counts in uses.items():
        for name in sorted({use.name for use in counts} & nearest.keys()):
            for path in nearest[name]:
                promise[path] += user.link(path) ** 2 / len(declaring[name])
    likely = sorted(filter(promise.__getitem__, promise), key=lambda path: -promise[path])[:_MAX_PARSED]
    repo_files.load(likely)
    by_name = defaultdict(list)
    for path in nearest_first(likely, around):
        for found in repo_files.outline(path).definitions:
            by_name[found.name].append((path, found))
    return by_name


def _resolve(user: FileScope, use: Use, candidates: Sequence[Located]) -> list[tuple[float, Located]]:
    """The likeliest meaning, or the two likeliest if they tie. Of overloads, the last: Python's has the body."""
    distinct = {(path, found.owner): (path, found) for path, found in candidates}
    rated = [(user.confidence(use, *located), located) for located in distinct.values()]
    best = max(confidence for confidence, _ in rated)
    tied = [located for confidence, located in rated if confidence == best]
    return [(best / len(tied) ** 0.5, located) for located in tied[:2]] if best >= LIKELY else []


def _importance(user: FileScope, found: Definition) -> float:
    """A field says less than a function does, and what only a test uses matters a little less."""
    return (0.4 if found.kind == "value" and found.owner else 1) * (0.9 if is_test(user.path) else 1)


def _with_constructor(use: Use, found: Definition, outline: Outline) -> list[Definition]:
    """The definition and, for a type that is being built, its constructor."""
    members = (each for each in outline.definitions if each.owner == found.name)
    constructors = (each for each in members if each.name in {*CONSTRUCTORS, found.name})
    return [found, *islice(constructors, 1)] if found.kind == "type" and use.called else [found]
