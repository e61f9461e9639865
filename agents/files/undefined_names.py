"""Finds the names that a file uses and neither imports nor defines."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ast_grep_py import SgNode

from agents.files import linter_process
from agents.files.kinds import language_of
from agents.files.parser_process import in_child_process
from agents.files.syntax import parse, ruff_reports


@dataclass(frozen=True)
class _NameRules:
    use: str
    """Matches at the start of a name that is used in a way which needs an import or a definition in the file."""
    builtins: str
    """Matches the names that need neither."""
    identifiers: tuple[str, ...] = ("identifier", "type_identifier")
    """The kinds of node that hold a name."""
    imports: str = "import_statement"
    """The kind of node that imports."""
    wildcard: str = "(?!)"
    """Matches an import that brings in names which it does not list."""


_JAVASCRIPT = _NameRules(
    use=r"[\w$]+\s*(?:\??\.|\()",
    builtins=r"Array|ArrayBuffer|Atomics|BigInt|Boolean|DataView|Date|Function|Intl|JSON|Map|Math|Number|Object|Promise"
    r"|Proxy|Reflect|RegExp|Set|String|Symbol|Weak(?:Map|Ref|Set)|\w+\d+(?:Clamped)?Array|isFinite|isNaN|parseFloat"
    r"|(?:Aggregate|Eval|Range|Reference|Syntax|Type|URI)?Error|parseInt|(?:en|de)codeURI(?:Component)?|globalThis"
    r"|(?:set|clear)(?:Timeout|Interval|Immediate)|queueMicrotask|structuredClone|console|fetch|atob|btoa|crypto"
    r"|performance|Abort(?:Controller|Signal)|Blob|File|FormData|Headers|Request|Response|Text(?:En|De)coder|URL"
    r"|URLSearchParams|(?:Custom)?Event|WebSocket|Buffer|process|require|module|exports|arguments|window|document"
    r"|navigator|location|history|(?:local|session)Storage|(?:request|cancel)AnimationFrame|CSS|DOMParser|\w+Observer",
    identifiers=("identifier", "shorthand_property_identifier_pattern"),
)
_NAME_RULES = {
    "javascript": _JAVASCRIPT,
    "typescript": _JAVASCRIPT,
    "tsx": _JAVASCRIPT,
    "go": _NameRules(r"\w+\.", "", ("identifier", "package_identifier"), "import_spec"),
    "java": _NameRules(
        use=r"[A-Z]\w*[a-z]",
        builtins=r"AutoCloseable|Boolean|Byte|Character|CharSequence|Class|Comparable|Deprecated|Double|Enum|Float"
        r"|Integer|Iterable|Long|Math|Number|Object|Override|Process(?:Builder)?|Runnable|Runtime|Short|StrictMath"
        r"|String(?:Buffer|Builder)?|SuppressWarnings|System|Thread(?:Local)?|Throwable|Void|(?:Assertion)?Error"
        r"|(?:Arithmetic|ClassCast|ClassNotFound|Illegal(?:Access|Argument|State)|(?:Array|String)?IndexOutOfBounds"
        r"|Interrupted|NullPointer|NumberFormat|Runtime|Security|UnsupportedOperation)?Exception",
        imports="import_declaration",
        wildcard=r"\*",
    ),
    "rust": _NameRules(
        use=r"[A-Z]\w*[a-z]",
        builtins=r"AsMut|AsRef|Box|Clone|Copy|Debug|Default|Drop|Eq|Err|Extend|Fn(?:Mut|Once)?|(?:Try)?(?:From|Into)"
        r"|(?:From|Into)?Iterator|Hash|None|Ok|Option|Ord|Partial(?:Eq|Ord)|Result|Self|Send|Sized|Some|String|Sync"
        r"|ToOwned|ToString|Vec",
        imports="use_declaration",
        wildcard=r"\*",
    ),
}
_DECLARATION = re.compile(r"(?:declaration|declarator|definition|_item|enum_variant|enum_constant|type_parameter)$")


def undefined_names(files: Sequence[tuple[str, str]]) -> list[set[str]]:
    """Returns, for each path and source, the names that it uses and neither imports nor defines.

    Nothing is found in a language whose imports do not list names. A name may come from a framework or from another
    file of the package, so compare with the old file.
    """
    python = {n: source for n, (path, source) in enumerate(files) if language_of(path) == "python"}
    names = [set[str]() for _ in files]
    for n, file in enumerate(files):
        with suppress(linter_process.ProgramFailed):
            names[n] = set() if n in python else _undefined(*file)
    for n, report in ruff_reports(python, "F821") or ():
        if report["code"] == "F821":
            names[n].update(re.findall(r"`(\w+)`", report["message"])[:1])
    return names


@in_child_process
def _undefined(path: str, source: str) -> set[str]:
    language = _NAME_RULES.get(language_of(path) or "")
    if language is None or (root := parse(path, source)) is None:
        return set()
    imports = " ".join(node.text() for node in root.find_all(kind=language.imports))
    if re.search(language.wildcard, imports):
        return set()
    used, defined, use = set[str](), set(re.findall(r"[\w$]+", imports)), re.compile(language.use)
    for node in root.find_all(any=[{"kind": kind} for kind in language.identifiers]):
        start = node.range().start.index
        if source.endswith((".", "::"), 0, start):  # A member of something else.
            continue
        (used if use.match(source, start) and not _is_declared(node) else defined).add(node.text())
    return {name for name in used - defined if not re.fullmatch(language.builtins, name)}


def _is_declared(node: SgNode) -> bool:
    parent = node.parent()
    name = parent.field("name") if parent and _DECLARATION.search(parent.kind()) else None
    return name is not None and name.range().start.index == node.range().start.index
