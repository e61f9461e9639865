"""Follows values from sources to sinks through one file, by running its code on what is known of its values.

The evaluator is built in layers, each in the module of its name: Control, Variables, Calls, Functions, and Flow here.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from ast_grep_py import SgRoot

from agents.analyzers.taint import catalog
from agents.analyzers.taint import tree as t
from agents.analyzers.taint.catalog import CallPattern, Language
from agents.analyzers.taint.functions import Functions
from agents.analyzers.taint.operators import operate
from agents.analyzers.taint.patterns import Table, regex
from agents.analyzers.taint.prefilter import Prefilter
from agents.analyzers.taint.scope import VariableScope
from agents.analyzers.taint.sinks import Flaw, Judge
from agents.analyzers.taint.site import Site
from agents.analyzers.taint.statements import TreeBuilder
from agents.analyzers.taint.values import HOLE, NOTHING, UNKNOWN, Origin, Value, constant
from agents.analyzers.taint.variables import is_place

# Past these, calls are no longer followed and loops are run once. Every line is still read.
_STEPS_FOR_A_FUNCTION = 5_000
_STEPS_FOR_A_FILE = 50_000

MAX_LINE_LENGTH = 100_000
"""ast-grep finds a node's position by scanning its line, so a minified bundle would take minutes."""


def find_flaws(source: str, grammar: str) -> list[Flaw]:
    language = catalog.language(catalog.LANGUAGES[grammar])
    if len(source) > MAX_LINE_LENGTH:
        source = "\n".join(line if len(line) <= MAX_LINE_LENGTH else "" for line in source.split("\n"))
    for pattern, code in language.rewrites:
        source = _rewritten(source, pattern, code)
    interest = Prefilter(source, language)
    return Flow(source, language, interest).run(SgRoot(source, grammar)) if interest else []


def _rewritten(source: str, pattern: str, code: str) -> str:
    return regex(pattern).sub(lambda found: found.expand(code) + "\n" * found[0].count("\n"), source)


class Flow(Functions):
    def __init__(self, source: str, language: Language, interest: Prefilter) -> None:
        super().__init__(language, interest, frozenset(re.findall(r"class (\w+)", source)))
        self.enums = frozenset(map("".join, re.findall(r"enum (\w+)|class (\w+)\([\w., ]*Enum\)", source)))
        self._judge = Judge(source)
        self._flaws: dict[Flaw, None] = {}
        self._steps, self._deadline = 0, _STEPS_FOR_A_FUNCTION
        self._forms: dict[type, Callable[[Any], Value]] = {
            t.Constant: lambda node: constant(node.value), t.Name: self.name, t.Member: self.member,
            t.Index: self.index, t.Call: self.call, t.Collection: self.collection, t.Operation: self.operation,
            t.Typed: self.typed, t.Assign: self.assign, t.Block: self.block, t.If: self.choice, t.Loop: self.loop,
            t.Switch: self.switch, t.Try: self.attempt, t.Leave: self.leave, t.Function: self.define,
            t.Pair: lambda node: self.gather([node], ()),
        }  # fmt: skip

    def run(self, syntax: SgRoot) -> list[Flaw]:
        """The top level comes first, so that the functions see its imports and constants."""
        translator = TreeBuilder(self.language.grammar)
        program = translator.translate(syntax.root())
        for function in translator.functions:
            self.named[function.name].append(function)
        self.evaluate(program)
        self._settle(translator.functions)
        while self.waiting or translator.too_deep:
            self._deadline = min(self._steps + _STEPS_FOR_A_FUNCTION, _STEPS_FOR_A_FILE)
            if translator.too_deep:
                self.within(VariableScope(self.module), translator.translate(translator.too_deep.pop()))
            elif self.interest.covers(function := self.waiting.pop()):
                self.run_alone(function, self.module)
        return list(self._flaws)

    def _settle(self, functions: Sequence[t.Function]) -> None:
        """By the time a function runs, a variable of the module or a field may hold anything. A constant may not."""
        for name, value in self.module.variables.items():
            if not name.isupper():
                is_text = isinstance(value.constant, str) and value.constant
                value = value._replace(constant=UNKNOWN, text=value.text if is_text else HOLE, length=None)
            self.module.variables[name] = value._replace(taints=tuple(taint for taint in value.taints if taint.origin))
        paths = {name: [*value.names, value.type] for name, value in self.module.variables.items()}
        self.interest.learn(paths | {name: [path] for name, path in self.imported.items()}, functions)

    def evaluate(self, node: t.Node) -> Value:
        form = self._forms.get(type(node))
        if form is None:
            return NOTHING
        self._steps += 1
        self.depth += 1
        value = form(node)
        self.depth -= 1
        return value

    def has_time(self) -> bool:
        return self._steps < self._deadline

    def operation(self, node: t.Operation) -> Value:
        if node.operator in ("and", "or") and node.operands:
            return self.short_circuit(node)
        operands = [self.evaluate(operand) for operand in node.operands]
        pairs = zip(node.operands, operands, strict=True)
        lines = [operand.line if value.taints or value.entries else 0 for operand, value in pairs]
        value = operate(node.operator, operands, lines, self.language.dangerous)
        if node.operator == "<<" and node.operands and is_place(node.operands[0]):
            self.store(node.operands[0], value)
        return value

    def leave(self, node: t.Leave) -> Value:
        value = self.evaluate(node.value)
        if node.how == "return" and self.running and not self.followed:
            self.report(self.language.returns, Site(node, [self.running[-1].name], [value]))
        self.jump(node.how, value)
        return value

    def matching(self, table: Table[CallPattern], site: Site) -> list[CallPattern]:
        return [match for match in table.find(site.names) if self._judge.applies(match, site, self._function)]

    def report(self, sinks: Sequence[CallPattern], site: Site) -> None:
        for sink in sinks:
            if sink.tracks in self.kinds:
                flaws = self._judge.flaws(sink, site, self._function, self.scope)
                self._flaws |= {flaw: None for flaw in flaws if not self._is_the_callees_own(flaw)}

    def _is_the_callees_own(self, flaw: Flaw) -> bool:
        """Such a flaw is found when that function is run by itself, and another caller does not make it new."""
        if not flaw.taint or flaw.taint.origin is Origin.SOURCE:
            return False
        return any(flaw.place in function.lines for function in self.followed)

    @property
    def _function(self) -> t.Function | None:
        return self.running[-1] if self.running else None
