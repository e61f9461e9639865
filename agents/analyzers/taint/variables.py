"""Reads and writes variables, fields and items. Taints request data, and checks assignments to risky settings."""

from collections.abc import Callable, Iterable, Sequence

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.catalog import CallPattern, Language
from agents.analyzers.taint.control import ControlFlow
from agents.analyzers.taint.effects import Site
from agents.analyzers.taint.values import (
    HOLE,
    NOTHING,
    UNKNOWN,
    Origin,
    Taint,
    Value,
    cleared,
    flat,
    harmless,
    look_up,
    mark_validated,
    part,
    shallow,
    tainted,
    with_part,
)

SELF = frozenset({"self", "this", "$this", "cls", "static"})


def extended(names: Iterable[str], word: object) -> tuple[str, ...]:
    return tuple(f"{name[-160:]}.{word}" for name in names) or (f"?.{word}",)


class Variables:
    """Runs the nodes that read or write a variable, in the current scope of `flow`.

    `evaluate` runs any node. `report` checks an assignment against the sinks that match its target.
    """

    def __init__(
        self,
        language: Language,
        enums: frozenset[str],
        flow: ControlFlow,
        evaluate: Callable[[t.Node], Value],
        report: Callable[[Sequence[CallPattern], Site], None],
    ) -> None:
        self._language = language
        self._enums = enums
        self._flow = flow
        self._evaluate = evaluate
        self._report = report
        self.module = flow.scope
        """The scope of the file's top level."""
        self.imported: dict[str, str] = {}
        """The dotted path of each imported name."""

    def generalize_globals(self) -> None:
        """Forgets the exact values of module variables, which may change before a function runs. Constants stay."""
        for name, value in self.module.variables.items():
            if not name.isupper():
                is_text = isinstance(value.constant, str) and value.constant
                value = value._replace(constant=UNKNOWN, text=value.text if is_text else HOLE, length=None)
            self.module.variables[name] = value._replace(taints=tuple(taint for taint in value.taints if taint.origin))

    def global_paths(self) -> dict[str, list[str]]:
        """Returns the dotted paths that each import and module variable stands for."""
        paths = {name: [*value.names, value.type] for name, value in self.module.variables.items()}
        return paths | {name: [path] for name, path in self.imported.items()}

    def name(self, node: t.Name) -> Value:
        name = node.name
        value = self._flow.scope.get(name)
        if value is None:
            names = (self.imported.get(name, name),)
            is_variable = name not in self.imported and name.lstrip("$_@")[:1].islower() and "." not in name
            value = Value(taints=(Taint(Origin.ELSEWHERE, name, 0),) if is_variable else (), names=names)
        else:
            value = value._replace(names=tuple(dict.fromkeys(filter(None, (*value.names[:3], value.type, name)))))
        return self.from_request(value, node) or value

    def from_request(self, value: Value, node: t.Node, key: object = "") -> Value | None:
        """Returns the value tainted as request data if its name says that it is, and otherwise None."""
        known = value.constant is not UNKNOWN or any(
            taint.origin is Origin.SOURCE or taint.cleared for taint in value.taints
        )
        if known or not self._language.requests.find(value.names):
            return None
        label = f"<{value.names[0]}" + (f".{key}" if key else "")
        return self._flow.scope.apply_checks(value._replace(taints=(Taint(Origin.SOURCE, label, node.line),)))

    def member(self, node: t.Member) -> Value:
        owner = self._evaluate(node.owner)
        if isinstance(node.owner, t.Name) and node.owner.name in SELF and node.name not in owner.entries:
            field = self.module.get(node.name)
            if field is not None:
                return field._replace(names=(*field.names[:2], field.type or node.name, f"self.{node.name}"))
        return self._field(owner, node.name, node)

    def _field(self, owner: Value, name: str, node: t.Node) -> Value:
        is_decisive = self._language.means("decisive_part", name) and not self._language.requests.find(owner.names)
        value = Value(taints=owner.taints, if_false=mark_validated(owner)) if is_decisive else part(owner, name)
        if self._language.means("plain_field", name):
            value = harmless(value)
        value = value._replace(names=(*value.names[:2], *extended(owner.names, name))[:5])
        if value.taints and (sanitizers := self._language.sanitized_fields.find(value.names)):
            value = cleared(value, [sanitizer.rule.id for sanitizer in sanitizers])
        return self.from_request(value, node) or self._flow.scope.apply_checks(value)

    def index(self, node: t.Index) -> Value:
        owner, key = self._evaluate(node.owner), self._evaluate(node.key)
        if isinstance(key.constant, str):
            return self._field(owner, key.constant, node)
        value = look_up(owner, key)
        return self._flow.scope.apply_checks(value._replace(names=value.names or owner.names))

    def collection(self, node: t.Collection) -> Value:
        whole = self.gather(node.items, ())
        return whole if whole.entries or whole.taints else Value(text="", length=0)

    def gather(self, items: Sequence[t.Node], owners: Sequence[str]) -> Value:
        """Evaluates the items of a literal or the arguments of a call. Those without a key are numbered."""
        entries: dict[object, Value] = {}
        loose: list[Taint] = []
        count = 0
        for item in items:
            if not isinstance(item, t.Pair):
                entries[count] = shallow(self._evaluate(item))
                count += 1
                continue
            key, value = self._evaluate(item.key).constant, shallow(self._evaluate(item.value))
            if key is UNKNOWN:
                loose += flat(value).taints
                entries["*", len(entries)] = value
            else:
                entries[key] = value
                self.check_setting(item, extended(owners, key), value)
        return Value(
            text="", taints=tainted(loose).taints, entries=entries, length=count if count == len(entries) else None
        )

    def typed(self, node: t.Typed) -> Value:
        return self.of_type(self._evaluate(node.value), node.type)

    def of_type(self, value: Value, name: str) -> Value:
        is_plain = self._language.means("plain_type", name) or not self._enums.isdisjoint(name.split("."))
        return (harmless(value) if is_plain else value)._replace(type=name)

    def assign(self, node: t.Assign) -> Value:
        if isinstance(node.value, t.Module):
            self._import(node.target, node.value.path)
            return NOTHING
        value = self._evaluate(node.value)
        self._bind(node.target, value)
        return value

    def _import(self, target: t.Node, path: str) -> None:
        if isinstance(target, t.Name):
            self.imported[target.name] = path
        for item in target.items if isinstance(target, t.Collection) else ():
            if isinstance(item, t.Pair) and isinstance(item.key, t.Constant):
                self._import(item.value, f"{path}.{item.key.value}")

    def _bind(self, target: t.Node, value: Value) -> None:
        match target:
            case t.Name():
                self.check_setting(target, (target.name,), value)
            case t.Member():
                self.check_setting(target, extended(self._evaluate(target.owner).names, target.name), value)
            case t.Index():
                key = self._evaluate(target.key).constant
                self.check_setting(
                    target, extended(self._evaluate(target.owner).names, "[]" if key is UNKNOWN else key), value
                )
        self.store(target, value)

    def check_setting(self, node: t.Node, names: Sequence[str], value: Value) -> None:
        self._report(self._language.settings.find(names), Site(node, names, [value]))

    def store(self, target: t.Node, value: Value) -> None:
        match target:
            case t.Name():
                old = self._flow.scope.get(target.name)
                self._flow.scope.variables[target.name] = (
                    value._replace(type=old.type) if old and not value.type else value
                )
            case t.Member() | t.Index() if is_place(target.owner):
                key = target.name if isinstance(target, t.Member) else self._evaluate(target.key).constant
                self.store(target.owner, with_part(self._evaluate(target.owner), key, value))
            case t.Collection():
                self._unpack(target, value)
            case t.Operation(operands=[inner]) | t.Pair(value=inner) | t.Assign(target=inner):
                self.store(inner, value)

    def _unpack(self, target: t.Collection, value: Value) -> None:
        """Assigns to several targets. In `number, err := parse(text)`, `err` holds only the status and no data."""
        outcomes = [
            item for item in target.items[1:] if isinstance(item, t.Name) and self._language.means("outcome", item.name)
        ]
        for position, item in enumerate(target.items):
            if isinstance(item, t.Pair) and isinstance(item.key, t.Constant):
                self.store(item.value, self._field(value, str(item.key.value), item))
            elif isinstance(item, t.Name) and item in outcomes:
                self.store(item, Value(if_false=value.if_true) if item.name == "err" else Value(if_true=value.if_true))
            elif not position and isinstance(item, t.Name) and self._language.means("position", item.name):
                self.store(item, NOTHING)
            else:
                self._bind(item, value if outcomes and not value.length else part(value, position))


def is_place(node: t.Node) -> bool:
    """Whether the node can be assigned to, and is cheap to evaluate again."""
    for _ in range(4):
        if not isinstance(node, t.Member | t.Index):
            break
        node = node.owner
    return isinstance(node, t.Name)
