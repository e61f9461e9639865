"""Follows values from sources to sinks through one file, by running its functions on what is known of their values."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ast_grep_py import SgRoot

from agents.analyzers.code import catalog
from agents.analyzers.code import tree as t
from agents.analyzers.code.calls import Calls
from agents.analyzers.code.catalog import Language, Match
from agents.analyzers.code.control import Exits
from agents.analyzers.code.interest import Interest
from agents.analyzers.code.operators import operate
from agents.analyzers.code.patterns import Table, regex
from agents.analyzers.code.scope import Scope
from agents.analyzers.code.sinks import Flaw, Judge, Site
from agents.analyzers.code.translate import Translator
from agents.analyzers.code.values import HOLE, NOTHING, UNKNOWN, Origin, Taint, Value, constant, either, flat
from agents.analyzers.code.variables import SELF, is_place

_MAX_DEPTH = 100
_MAX_CALLS_DEEP = 4
_SHORT_FUNCTION = 600
_STEPS_FOR_A_FUNCTION = 5_000
_STEPS_FOR_A_FILE = 50_000


def find_flaws(source: str, grammar: str) -> list[Flaw]:
    language = catalog.language(catalog.LANGUAGES[grammar])
    interest = Interest(source, language)
    if not interest:
        return []
    for pattern, code in language.rewrites:
        source = _rewritten(source, pattern, code)
    translator = Translator(language.grammar)
    return Flow(language, translator, Judge(source), interest).run(translator.translate(SgRoot(source, grammar).root()))


def _rewritten(source: str, pattern: str, code: str) -> str:
    return regex(pattern).sub(lambda found: code + "\n" * found[0].count("\n"), source)


class Flow(Calls):
    def __init__(self, language: Language, translator: Translator, judge: Judge, interest: Interest) -> None:
        super().__init__(language)
        self._translator, self._judge, self._interest = translator, judge, interest
        self._flaws: dict[Flaw, None] = {}
        self._waiting: list[t.Function] = []
        self._running: list[t.Function] = []
        self._followed: list[t.Function] = []
        self._named: dict[str, list[t.Function]] = defaultdict(list)
        self._depth = self._steps = self._deadline = 0
        self._forms: dict[type, Callable[[Any], Value]] = {
            t.Constant: lambda node: constant(node.value), t.Name: self.name, t.Member: self.member,
            t.Index: self.index, t.Call: self.call, t.Collection: self.collection, t.Operation: self.operation,
            t.Typed: self.typed, t.Assign: self.assign, t.Block: self.block, t.If: self.choice, t.Loop: self.loop,
            t.Switch: self.switch, t.Try: self.attempt, t.Leave: self.leave, t.Function: self.define,
            t.Pair: lambda node: self.gather([node], ()),
        }  # fmt: skip

    def run(self, program: t.Node) -> list[Flaw]:
        """The top level comes first, so that the functions see its imports and constants."""
        for function in self._translator.functions:
            self._named[function.name].append(function)
        self._deadline = _STEPS_FOR_A_FUNCTION
        self.evaluate(program)
        self._settle()
        while self._waiting or self._translator.too_deep:
            self._deadline = min(self._steps + _STEPS_FOR_A_FUNCTION, _STEPS_FOR_A_FILE)
            if self._translator.too_deep:
                self.within(Scope(self.module), self._translator.translate(self._translator.too_deep.pop()))
            elif self._interest.covers(function := self._waiting.pop()):
                self._enter(function, Scope(self.module), self._declared(function, Origin.PARAMETER))
        return list(self._flaws)

    def _settle(self) -> None:
        """By the time a function runs, a variable of the module or a field may hold anything. A constant may not."""
        for name, value in self.module.variables.items():
            if not name.isupper():
                is_text = isinstance(value.constant, str) and value.constant
                value = value._replace(constant=UNKNOWN, text=value.text if is_text else HOLE, length=None)
            self.module.variables[name] = value._replace(taints=tuple(taint for taint in value.taints if taint.origin))
        paths = {name: (*value.names, value.type) for name, value in self.module.variables.items()}
        self._interest.learn(
            paths | {name: (path,) for name, path in self.imported.items()}, self._translator.functions
        )

    def evaluate(self, node: t.Node) -> Value:
        form = self._forms.get(type(node))
        if form is None:
            return NOTHING
        self._steps += 1
        self._depth += 1
        value = form(node)
        self._depth -= 1
        return value

    def has_time(self) -> bool:
        return self._steps < self._deadline

    def operation(self, node: t.Operation) -> Value:
        if node.operator in ("and", "or") and node.operands:
            return self.short_circuit(node)
        operands = [self.evaluate(operand) for operand in node.operands]
        lines = [
            at.line if value.taints or value.entries else 0 for at, value in zip(node.operands, operands, strict=True)
        ]
        value = operate(node.operator, operands, lines, self.language.dangerous)
        if node.operator == "<<" and node.operands and is_place(node.operands[0]):
            self.store(node.operands[0], value)
        return value

    def leave(self, node: t.Leave) -> Value:
        value = super().leave(node)
        if node.how == "return" and self._running and not self._followed:
            self.report(self.language.returns, Site(node, [self._running[-1].name], [value]))
        return value

    def report(self, sinks: Sequence[Match], site: Site) -> None:
        for sink in sinks:
            if sink.tracks not in self.kinds:
                continue
            for flaw in self._judge.flaws(sink, site, self._function, self.scope):
                if not self._is_the_callees_own(flaw):
                    self._flaws[flaw] = None

    def _is_the_callees_own(self, flaw: Flaw) -> bool:
        """Such a flaw is found when that function is run by itself, and another caller does not make it new."""
        if not self._followed or not flaw.taint or flaw.taint.origin is Origin.SOURCE:
            return False
        return any(flaw.place in function.lines for function in self._followed)

    @property
    def _function(self) -> t.Function | None:
        return self._running[-1] if self._running else None

    def matching(self, table: Table[Match], site: Site) -> list[Match]:
        return [match for match in table.find(site.names) if self._judge.applies(match, site, self._function)]

    def define(self, function: t.Function) -> Value:
        if not self._running or self._depth > _MAX_DEPTH // 2:
            self._waiting.append(function)
        elif not self._followed:
            self._named[function.name] = [function]
            self._enter(function, Scope(self.scope), self._declared(function, Origin.PARAMETER))
        return NOTHING

    def callback(self, function: t.Function, given: Value | None) -> Value:
        if (not self._running and given is None) or self._depth > _MAX_DEPTH // 2:
            return self.define(function)
        declared = self._declared(function, Origin.ELSEWHERE)
        branch = Scope(self.scope)
        value = self._enter(function, branch, declared if given is None else [given] * len(declared))
        changes = Scope(self.scope)
        own = {parameter.target.name for parameter in function.parameters if isinstance(parameter.target, t.Name)}
        changes.variables = {
            name: new for name, new in branch.variables.items() if name not in own and self.scope.get(name)
        }
        self.scope.join([Scope(self.scope), changes])
        return value

    def follow(self, node: t.Call, site: Site) -> Value | None:
        function = self._callee(node)
        if not function or function in self._running or len(self._followed) >= _MAX_CALLS_DEEP:
            return None
        if not (self.has_time() and self._depth < _MAX_DEPTH // 2 and self._is_worth_following(function, site)):
            return None
        positional = iter(site.arguments)
        names = [getattr(parameter.target, "name", "") for parameter in function.parameters]
        values = [
            site.receiver if name in SELF else site.keywords.get(name) or next(positional, NOTHING) for name in names
        ]
        self._followed.append(function)
        value = self._enter(function, Scope(self.module, self.scope.checked), values)
        self._followed.pop()
        if self.means("enforcer", function.name) or self.means("sanitizer", function.name):
            return Value(if_true=value.if_true, if_false=value.if_false)
        return value._replace(constant=UNKNOWN)  # A subclass may answer otherwise.

    def _is_worth_following(self, function: t.Function, site: Site) -> bool:
        if any(taint.origin is Origin.SOURCE and taint.direct for value in site.inputs for taint in flat(value).taints):
            return True
        return len(function.source) < _SHORT_FUNCTION and (not self._followed or self._interest.reads_request(function))

    def _callee(self, node: t.Call) -> t.Function | None:
        callee = node.callee
        if not isinstance(callee, t.Name | t.Member) or len(self._named.get(callee.name, ())) != 1:
            return None
        function = self._named[callee.name][0]
        if isinstance(callee, t.Name):
            is_method = any(getattr(parameter.target, "name", "") in SELF for parameter in function.parameters[:1])
            return None if is_method or callee.name in self.imported else function
        owner = callee.owner.callee if isinstance(callee.owner, t.Call) else callee.owner
        name = owner.name if isinstance(owner, t.Name) else ""
        is_ours = name in SELF or (name[:1].isupper() and self._judge.mentions(rf"\bclass {re.escape(name)}\b"))
        return function if is_ours else None

    def _enter(self, function: t.Function, scope: Scope, arguments: Sequence[Value]) -> Value:
        outer, self.scope = self.scope, scope
        for parameter, value in zip(function.parameters, arguments, strict=True):
            is_plain = self.means("plain_type", parameter.type)
            self.store(parameter.target, (NOTHING if is_plain else value)._replace(type=parameter.type))
        self._running.append(function)
        self.exits.append(Exits(function, scope))
        self.evaluate(function.body)
        exits = self.exits.pop()
        returned = exits.values
        if self._followed[-1:] == [function] and (ways_out := [*exits.scopes, *[scope] * (not scope.ended)]):
            outer.trust(frozenset.intersection(*(way.checked for way in ways_out)))
        self._running.pop()
        self.scope = outer
        return either(returned if scope.ended else [*returned, NOTHING])

    def _declared(self, function: t.Function, origin: Origin) -> list[Value]:
        """What the parameters hold when nothing is known of the caller."""
        values = []
        for parameter in function.parameters:
            name = getattr(parameter.target, "name", "") or parameter.at.text()
            found = (
                Origin.ELSEWHERE
                if name in SELF
                else Origin.SOURCE
                if self._is_filled(function, parameter, name)
                else origin
            )
            values.append(Value(taints=(Taint(found, name, parameter.line),)))
        return values

    def _is_filled(self, function: t.Function, parameter: t.Parameter, name: str) -> bool:
        """Whether a framework fills this parameter from the request."""
        own = parameter.at.text()
        return any(
            regex(handler.marker).search(function.header if handler.on == "function" else own)
            and not regex(handler.unless).search(own)
            and not re.search(rf"<(?:int|float|uuid|any\(.*?\)):{re.escape(name)}>", function.header)
            for handler in self.language.handlers
        )
