"""Finds passages that share words with a change or a query."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from agents.files.kinds import DATA, DOCUMENTS, is_test
from agents.retrieval import names
from agents.retrieval.passages import LineRange, Passage, bm25, idf, is_phrase, terms, words
from agents.retrieval.repo_files import RepoFiles
from agents.types.change import FileChange

_MAX_SEARCHED_FILES = 8
_MAX_FILES_WITH_RARE_NAME = 5
"""A name that is in more files says little about any one of them."""
_MAX_QUERY_LENGTH = 20_000


def edited_text(files: Sequence[FileChange]) -> str:
    """The added and removed lines, with an equal share of the query for each file."""
    share = _MAX_QUERY_LENGTH // max(1, len(files))
    return "\n".join("\n".join(line.text for line in file.lines() if line.sign != " ")[:share] for file in files)


def search_documents(query: str, repo_files: RepoFiles, around: Collection[str] = ()) -> list[tuple[str, Passage]]:
    """Every passage that shares a word with the query, best first."""
    scope = repo_files.scope(DOCUMENTS, around)
    return _ranked(terms(query), _shortlist(repo_files.mentioning(words(query), scope), len(scope)), repo_files)


def documents_about(
    files: Sequence[FileChange], changed_names: Collection[str], repo_files: RepoFiles
) -> list[LineRange]:
    """Finds passages that name a changed definition, or share many phrases with the change."""
    if DOCUMENTS not in repo_files.families:
        return []
    text = edited_text(files)
    query = "\n".join(
        [*changed_names, *filter(names.is_distinctive, names.NAME.findall(text)), *_non_ascii_words(text)]
    )
    phrases = set(filter(is_phrase, terms(query)))
    named = [set(terms(name)) for name in changed_names if names.is_distinctive(name)]

    def relevant(passage: Passage) -> bool:
        names_it = any(len(parts) > 1 and parts <= passage.terms.keys() for parts in named)
        return names_it or len(phrases.intersection(passage.terms)) >= max(4, len(phrases) / 4)

    found = search_documents(query, repo_files, [file.path for file in files])
    return [LineRange(path, passage.start, passage.end) for path, passage in found[:10] if relevant(passage)][:2]


def code_sharing_names(files: Sequence[FileChange], repo_files: RepoFiles, scope: Sequence[str]) -> list[LineRange]:
    """Finds links that are not symbols: a column in a schema, a key in a config file, a string that files share."""
    changed = {file.path for file in files}
    text = edited_text([file for file in files if not is_test(file.path)])
    distinctive = set(filter(names.is_distinctive, names.mentioned(text)))
    keys = {name for name in distinctive & names.quoted(text) if "_" in name.strip("_")}
    others = [path for path in scope if path not in changed and not is_test(path)]
    in_data = repo_files.mentioning(
        distinctive, [path for path in repo_files.scope(DATA, changed) if path not in changed]
    )
    in_code = repo_files.mentioning(keys, others)
    files_with = {name: in_data.get(name, []) + in_code.get(name, []) for name in sorted({*in_data, *in_code})}
    rare = {name: paths for name, paths in files_with.items() if len(paths) <= _MAX_FILES_WITH_RARE_NAME}
    found = []
    for path, passage in _ranked(
        terms("\n".join(rare)), _shortlist(rare, len(others) + _MAX_FILES_WITH_RARE_NAME), repo_files
    )[:10]:
        if rare.keys() & names.mentioned("\n".join(repo_files.lines(path)[passage.start - 1 : passage.end])):
            found.append(LineRange(path, passage.start, passage.end))
    return found[:2]


def _non_ascii_words(text: str) -> list[str]:
    """Returns the words of comments and messages in other scripts, which identifiers do not contain."""
    return [word for word in text.split() if not word.isascii()]


def _shortlist(files_with: Mapping[str, Sequence[str]], total: int) -> list[str]:
    """Returns the files with the most rare words. Only these are split into passages."""
    scores: dict[str, float] = defaultdict(float)
    for paths in files_with.values():
        for path in paths:
            scores[path] += idf(len(paths), total)
    return sorted(scores, key=lambda path: -scores[path])[:_MAX_SEARCHED_FILES]


def _ranked(query: Collection[str], paths: Sequence[str], repo_files: RepoFiles) -> list[tuple[str, Passage]]:
    repo_files.load(paths)
    passages = [(path, passage) for path in paths for passage in repo_files.passages(path).all]
    scores = bm25(query, [passage.terms for _, passage in passages])
    return [passages[at] for at in sorted(range(len(passages)), key=lambda at: -scores[at]) if scores[at]]
