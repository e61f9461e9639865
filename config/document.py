"""YAML as nodes that know their lines. Nothing is constructed, so `no` stays a word until its key is known."""

import re

import yaml

from config.typed import decode

MAX_BYTES = 128 * 1024
MAX_EXPANDED = 4 * MAX_BYTES
MAX_DEPTH = 20


class Mistake(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause


def line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def is_empty(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and node.value.lower() in ("", "~", "null")


def compose(data: bytes) -> yaml.Node | None:
    if len(data) > MAX_BYTES:
        raise Mistake(1, f"the file is larger than {MAX_BYTES // 1024} KB")
    source = _with_plain_spaces(decode(data))
    try:
        _check_events(source)
        documents = [node for node in yaml.compose_all(source, yaml.BaseLoader) if not is_empty(node)]
    except yaml.MarkedYAMLError as error:
        raise _explained(error, source) from None
    except yaml.reader.ReaderError as error:
        raise Mistake(source.count("\n", 0, error.position) + 1, "a control character is not allowed in YAML") from None
    if len(documents) > 1:
        raise Mistake(line_of(documents[1]), "a second document starts here: remove the --- above it")
    return documents[0] if documents else None


def _with_plain_spaces(source: str) -> str:
    """YAML forbids tabs, and would take the spaces that come with text pasted from a page for part of a key."""
    return re.sub(r"\r\n?", "\n", source).replace("\xa0", " ").replace("\u3000", "  ").expandtabs(2)


def _check_events(source: str) -> None:
    """Measures what the aliases would expand to, without expanding them."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(source, yaml.BaseLoader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if not (getattr(event, "tag", None) or "tag:").startswith("tag:"):
            raise Mistake(line, "a value that starts with ! needs quotes around it")
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 10
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_EXPANDED  # An alias inside its own anchor never ends.
            total += 10
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if total > MAX_EXPANDED or len(opened) > MAX_DEPTH:
            raise Mistake(line, "the file is too large or too deeply nested once its aliases are expanded")


def _explained(error: yaml.MarkedYAMLError, source: str) -> Mistake:
    cause = ", ".join(filter(None, [error.context, error.problem]))
    # An unclosed bracket or quote is noticed further down, but is to be mended where it opens.
    unclosed = re.search("flow|quoted|simple key", error.context or "")
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    line = min(mark.line + 1 if mark else 1, source.rstrip("\n").count("\n") + 1)
    if "alias" in cause:
        return Mistake(line, "a value that starts with * needs quotes around it")
    if found := re.search(r"but got '(\[)'|character '(@)'", cause):  # as in [renovate[bot]] and @someone
        return Mistake(line, f"a value with {found[1] or found[2]} in it needs quotes around it")
    if "escape" in cause:
        return Mistake(line, "between double quotes a backslash starts an escape: write / between folders")
    return Mistake(line, f"not valid YAML: {cause}")
