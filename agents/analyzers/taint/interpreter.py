"""Follows values from sources to sinks in one file, by running its code on what is known about its values."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ast_grep_py import SgRoot

from agents.analyzers.taint import catalog
from agents.analyzers.taint import tree as t
from agents.analyzers.taint.catalog import INPUT, CallPattern, Language, PatternIndex, regex
from agents.analyzers.taint.control import ControlFlow, Exits, VariableScope
from agents.analyzers.taint.effects import EFFECTS, CallResult, Site, convert, unknown
from agents.analyzers.taint.matching import CallMatcher, Flaw, Prefilter
from agents.analyzers.taint.translate import TreeBuilder
from agents.analyzers.taint.values import (
    EVERY_RULE,
    FAILED_TEST,
    IN_QUOTES,
    NOTHING,
    PASSED_TEST,
    UNKNOWN,
    Origin,
    Taint,
    Value,
    cleared,
    concatenate,
    constant,
    either,
    flat,
    harmless,
    mark_validated,
    operate,
    part,
    tainted,
)
from agents.analyzers.taint.variables import SELF, Variables, extended, is_place
from agents.files.parser_process import in_child_process

_MAX_DEPTH = 50
"""No function is entered below this depth of evaluation, which keeps the stack within Python's limit."""
_MAX_CALL_DEPTH = 4
_MAX_SHORT_FUNCTION_CHARACTERS = 600


# After this many steps, calls are no longer followed and loops run once. Every line is still read.
_MAX_FUNCTION_STEPS = 5_000
_MAX_FILE_STEPS = 50_000

MAX_LINE_LENGTH = 100_000
"""ast-grep finds a node's position by scanning its line, so a minified bundle would take minutes."""


@in_child_process
def find_flaws(source: str, grammar: str) -> list[Flaw]:
    language = catalog.language(catalog.LANGUAGES[grammar])
    if len(source) > MAX_LINE_LENGTH:
        source = "\n".join(line if len(line) <= MAX_LINE_LENGTH else "" for line in source.split("\n"))
    for pattern, code in language.rewrites:
        source = _rewritten(source, pattern, code)
    prefilter = Prefilter(source, language)
    return Interpreter(source, language, prefilter).run(SgRoot(source, grammar)) if prefilter else []


def _rewritten(source: str, pattern: str, code: str) -> str:
    return regex(pattern).sub(lambda found: found.expand(code) + "\n" * found[0].count("\n"), source)


class Interpreter:
    """Runs one file. It handles calls and functions, and hands other nodes to `ControlFlow` and `Variables`."""

    def __init__(self, source: str, language: Language, prefilter: Prefilter) -> None:
        self._language = language
        self._prefilter = prefilter
        self._matcher = CallMatcher(source)
        self._classes = frozenset(re.findall(r"class (\w+)", source))
        self._functions_by_name: dict[str, list[t.Function]] = defaultdict(list)
        self._pending: list[t.Function] = []
        """Functions that are defined, and have yet to be run on their own."""
        self._running: list[t.Function] = []
        self._followed: list[t.Function] = []
        """The running functions that were entered from a call."""
        self._kinds = {"", INPUT}
        """The kinds of taint seen so far."""
        self._flaws: dict[Flaw, None] = {}
        self._depth, self._steps, self._deadline = 0, 0, _MAX_FUNCTION_STEPS

        enums = frozenset(map("".join, re.findall(r"enum (\w+)|class (\w+)\([\w., ]*Enum\)", source)))
        self._flow = flow = ControlFlow(self._evaluate, self._has_time)
        self._variables = variables = Variables(language, enums, flow, self._evaluate, self._report)
        self._forms: dict[type, Callable[[Any], Value]] = {
            t.Block: flow.block, t.If: flow.choice, t.Loop: flow.loop, t.Switch: flow.switch, t.Try: flow.attempt,
            t.Name: variables.name, t.Member: variables.member, t.Index: variables.index, t.Assign: variables.assign,
            t.Typed: variables.typed, t.Collection: variables.collection,
            t.Pair: lambda node: variables.gather([node], ()), t.Constant: lambda node: constant(node.value),
            t.Call: self._call, t.Operation: self._operation, t.Leave: self._leave, t.Function: self._define,
        }  # fmt: skip

    def run(self, syntax: SgRoot) -> list[Flaw]:
        """Returns the file's flaws. The top level runs first, so that functions see its imports and constants."""
        translator = TreeBuilder(self._language.grammar)
        program = translator.translate(syntax.root())
        for function in translator.functions:
            self._functions_by_name[function.name].append(function)
        self._evaluate(program)
        self._variables.generalize_globals()
        self._prefilter.learn(self._variables.global_paths(), translator.functions)
        while self._pending or translator.too_deep:
            self._deadline = min(self._steps + _MAX_FUNCTION_STEPS, _MAX_FILE_STEPS)
            if translator.too_deep:
                deep = translator.translate(translator.too_deep.pop())
                self._flow.within(VariableScope(self._variables.module), deep)
            elif self._prefilter.covers(function := self._pending.pop()):
                self._run_alone(function, self._variables.module)
        return list(self._flaws)

    def _evaluate(self, node: t.Node) -> Value:
        form = self._forms.get(type(node))
        if form is None:
            return NOTHING
        self._steps += 1
        self._depth += 1
        value = form(node)
        self._depth -= 1
        return value

    def _has_time(self) -> bool:
        return self._steps < self._deadline

    def _operation(self, node: t.Operation) -> Value:
        if node.operator in ("and", "or") and node.operands:
            return self._flow.short_circuit(node)
        operands = [self._evaluate(operand) for operand in node.operands]
        pairs = zip(node.operands, operands, strict=True)
        lines = [operand.line if value.taints or value.entries else 0 for operand, value in pairs]
        value = operate(node.operator, operands, lines, self._language.dangerous)
        if node.operator == "<<" and node.operands and is_place(node.operands[0]):
            self._variables.store(node.operands[0], value)
        return value

    def _leave(self, node: t.Leave) -> Value:
        value = self._evaluate(node.value)
        if node.how == "return" and self._running and not self._followed:
            self._report(self._language.returns, Site(node, [self._running[-1].name], [value]))
        self._flow.jump(node.how, value)
        return value

    def _matching(self, table: PatternIndex[CallPattern], site: Site) -> list[CallPattern]:
        return [match for match in table.find(site.names) if self._matcher.applies(match, site, self._function)]

    def _report(self, sinks: Sequence[CallPattern], site: Site) -> None:
        for sink in sinks:
            if sink.tracks in self._kinds:
                flaws = self._matcher.flaws(sink, site, self._function, self._flow.scope)
                self._flaws |= {flaw: None for flaw in flaws if not self._belongs_to_callee(flaw)}

    def _belongs_to_callee(self, flaw: Flaw) -> bool:
        """Whether the flaw is in a called function and has no source. It is found when that function runs alone."""
        if not flaw.taint or flaw.taint.origin is Origin.SOURCE:
            return False
        return any(flaw.place in function.lines for function in self._followed)

    @property
    def _function(self) -> t.Function | None:
        return self._running[-1] if self._running else None

    # Calls

    def _call(self, node: t.Call) -> Value:
        """Runs a call: reports what reaches a sink, then works out the result."""
        site = self._site(node)
        effect = next(iter(self._language.effects.find(site.names)), "")
        given = part(site.receiver, UNKNOWN) if effect in ("each", "map") else None
        returned = [self._callback(argument, given) for argument in node.arguments if isinstance(argument, t.Function)]
        value = self._follow(node, site)
        if value is None:
            self._report(self._language.sinks.find(site.names), site)
            value = either(returned) if returned and effect == "map" else self._result(node, site, effect)
        value = self._record_checks(site, value, effect)
        self._flow.scope.ended |= effect == "exit"
        # A call that fills its argument from the request returns only an error, so that must not get the call's names.
        names = value.names if effect in ("module", "fill") else (*site.names, *value.names)[:4]
        return self._flow.scope.apply_checks(value._replace(names=names))

    def _site(self, node: t.Call) -> Site:
        callee = node.callee
        if isinstance(callee, t.Member):
            receiver = self._evaluate(callee.owner)
            names = extended(receiver.names, callee.name)
        else:
            receiver, names = NOTHING, self._evaluate(callee).names
        given = self._variables.gather(
            [argument for argument in node.arguments if not isinstance(argument, t.Function)], names
        ).entries
        arguments = [value for key, value in given.items() if not isinstance(key, str)]
        keywords = {key: value for key, value in given.items() if isinstance(key, str)}
        return Site(callee, names, arguments, keywords, receiver)

    def _result(self, node: t.Call, site: Site, effect: str) -> Value:
        key = site.arguments[0].constant if site.arguments else ""
        read = self._variables.from_request(
            Value(names=tuple(site.names)), site.node, site.node.line if key is UNKNOWN else key
        )
        sources = self._matching(self._language.sources, site)
        if sources:
            self._kinds.update(source.tracks for source in sources)
            read = tainted(Taint(Origin.SOURCE, site.word, site.node.line, source.tracks) for source in sources)
        if read and effect != "fill":
            return read
        if sanitizers := self._matching(self._language.sanitizers, site):
            rules = [sanitizer.rule.id + IN_QUOTES * sanitizer.quoted for sanitizer in sanitizers]
            return cleared(convert(site, self._language).result, rules)
        if effect == "map" and any(self._makes_plain(argument) for argument in site.arguments):
            effect = "plain"
        if not effect:
            return self._guess(site)
        return self._apply(node, EFFECTS[effect](site._replace(receiver=read or site.receiver), self._language))

    def _makes_plain(self, function: Value) -> bool:
        """Whether a function passed as an argument converts to a safe type, as in `ids.map(Number)`."""
        return not {"plain", "parse"}.isdisjoint(self._language.effects.find(function.names))

    def _guess(self, site: Site) -> Value:
        """Guesses the result of an unknown function from its name."""
        word = site.word
        if not SELF.isdisjoint(site.receiver.names):  # A method's result seldom holds the object's other fields.
            site = site._replace(receiver=tainted(site.receiver.taints))
        if (
            self._language.means("sanitizer", word)
            or self._language.means("lookup", word)
            or self._language.means("predicate", word)
        ):
            return harmless(unknown(site))
        if any(sink.tracks == INPUT and not sink.when for sink in self._language.sinks.find(site.names)):
            return NOTHING
        if not site.arguments and word.startswith("get") and not self._language.means("decisive_part", word):
            return part(tainted(site.receiver.taints), word)
        return unknown(site)

    def _apply(self, node: t.Call, outcome: CallResult) -> Value:
        if outcome.receiver is not None:
            self._change_receiver(node, outcome.receiver)
        if outcome.argument is not None:
            position, value = outcome.argument
            target = node.arguments[min(position, len(node.arguments) - 1)]
            self._variables.store(target, value)
        return outcome.result

    def _change_receiver(self, node: t.Node, value: Value) -> None:
        """Stores the receiver's new value. In `text.append(a).append(b)`, both calls change `text`."""
        while isinstance(node, t.Call) and isinstance(node.callee, t.Member):
            node = node.callee.owner
            if is_place(node):
                self._variables.store(node, value)
            elif not (isinstance(node, t.Call) and self._appends(node.callee)):
                return

    def _appends(self, callee: t.Node) -> bool:
        effects = self._language.effects.find([callee.name]) if isinstance(callee, t.Member) else []
        return any(effect.startswith("append") for effect in effects)

    def _record_checks(self, site: Site, value: Value, effect: str) -> Value:
        """Records what the call validates: a test when it returns true, a function that raises when it returns."""
        checks = self._matching(self._language.checks, site)
        passed = [check.rule.id for check in checks if not check.refuses]
        refused = [check.rule.id for check in checks if check.refuses]
        if effect != "fresh" and self._language.means("validator", site.word):
            passed = [EVERY_RULE]
        elif not (effect or checks or value.if_true or value.if_false) and self._language.means("test", site.word):
            passed, refused = [PASSED_TEST], [FAILED_TEST]
        if effect == "parse":
            self._flow.scope.trust(mark_validated(site.operands[0]))
        elif self._language.means("enforcer", site.word):
            self._flow.scope.trust(mark_validated(concatenate(site.arguments[:1] or [site.receiver])))
        if not (passed or refused):
            return value
        tested = concatenate(site.inputs)
        return value._replace(if_true=mark_validated(tested, passed), if_false=mark_validated(tested, refused))

    # Functions defined in this file

    def _run_alone(self, function: t.Function, around: VariableScope) -> None:
        self._enter(function, VariableScope(around), self._declared(function, Origin.PARAMETER))

    def _define(self, function: t.Function) -> Value:
        """Runs a nested function now, and queues any other to run after the top level."""
        if not self._running or self._depth > _MAX_DEPTH:
            self._pending.append(function)
        elif not self._followed:
            self._functions_by_name[function.name] = [function]
            self._run_alone(function, self._flow.scope)
        return NOTHING

    def _callback(self, function: t.Function, given: Value | None) -> Value:
        """Runs a function that is passed as an argument. It may never be called, and may change outer variables."""
        if (not self._running and given is None) or self._depth > _MAX_DEPTH:
            return self._define(function)
        declared = self._declared(function, Origin.ELSEWHERE)
        inside, after = VariableScope(self._flow.scope), VariableScope(self._flow.scope)
        if given is not None:
            later = [
                NOTHING if self._language.means("position", each.name) else given for each in function.parameters[1:]
            ]
            declared = [given, *later][: len(declared)]
        value = either(self._enter(function, inside, declared).values)
        own = {parameter.name for parameter in function.parameters}
        after.variables = {
            name: new for name, new in inside.variables.items() if name not in own and self._flow.scope.get(name)
        }
        self._flow.scope.join([VariableScope(self._flow.scope), after])
        return value

    def _follow(self, node: t.Call, site: Site) -> Value | None:
        """Runs the called function and returns its result. None if it is not in this file or not worth running."""
        function = self._callee(node)
        if not (function and self._can_follow(function) and self._is_worth_following(function, site)):
            return None
        positional = iter(site.arguments)
        arguments = [
            site.receiver if parameter.name in SELF else site.keywords.get(parameter.name) or next(positional, NOTHING)
            for parameter in function.parameters
        ]
        self._followed.append(function)
        exits = self._enter(function, VariableScope(self._variables.module, self._flow.scope.checked), arguments)
        self._followed.pop()
        if exits.scopes:
            self._flow.scope.trust(frozenset.intersection(*(scope.checked for scope in exits.scopes)))
        value = either(exits.values)
        if self._language.means("sanitizer", function.name):
            return Value(if_true=value.if_true, if_false=value.if_false)
        return value._replace(constant=UNKNOWN)  # A subclass may override the function.

    def _callee(self, node: t.Call) -> t.Function | None:
        """Returns the function of this file that is called, if there is exactly one candidate."""
        callee = node.callee
        if not isinstance(callee, t.Name | t.Member) or len(self._functions_by_name.get(callee.name, ())) != 1:
            return None
        (function,) = self._functions_by_name[callee.name]
        if isinstance(callee, t.Name):
            is_method = any(parameter.name in SELF for parameter in function.parameters)
            return None if is_method or callee.name in self._variables.imported else function
        owner = callee.owner.callee if isinstance(callee.owner, t.Call) else callee.owner
        return function if isinstance(owner, t.Name) and (owner.name in SELF or owner.name in self._classes) else None

    def _can_follow(self, function: t.Function) -> bool:
        has_room = len(self._followed) < _MAX_CALL_DEPTH and self._depth < _MAX_DEPTH
        return has_room and self._has_time() and function not in self._running

    def _is_worth_following(self, function: t.Function, site: Site) -> bool:
        if any(taint.origin is Origin.SOURCE and taint.direct for value in site.inputs for taint in flat(value).taints):
            return True
        return len(function.source) < _MAX_SHORT_FUNCTION_CHARACTERS and (
            not self._followed or self._prefilter.reads_request(function)
        )

    def _enter(self, function: t.Function, scope: VariableScope, arguments: Sequence[Value]) -> Exits:
        with self._flow.inside(function, scope) as exits:
            for parameter, value in zip(function.parameters, arguments, strict=True):
                self._variables.store(parameter.target, self._variables.of_type(value, parameter.type))
            self._running.append(function)
            if not self._followed:
                self._variables.check_setting(function, (function.name,), NOTHING)
            self._evaluate(function.body)
            self._running.pop()
        return exits

    def _declared(self, function: t.Function, origin: Origin) -> list[Value]:
        """Returns the values of the parameters when the caller is unknown."""
        return [
            Value(taints=(Taint(self._origin(function, parameter, origin), parameter.name, parameter.line),))
            for parameter in function.parameters
        ]

    def _origin(self, function: t.Function, parameter: t.Parameter, otherwise: Origin) -> Origin:
        if parameter.name in SELF:
            return Origin.ELSEWHERE
        own = parameter.at.text()
        for handler in self._language.handlers:
            if regex(handler.marker).search(function.header if handler.on == "function" else own):
                converted = handler.converted and parameter.name in re.findall(handler.converted, function.header)
                return Origin.ELSEWHERE if converted or regex(handler.unless).search(own) else Origin.SOURCE
        return otherwise
