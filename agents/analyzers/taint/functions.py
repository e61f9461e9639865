"""Runs functions: by themselves, as callbacks, and where another function of the same file calls them."""

import re
from collections import defaultdict
from collections.abc import Sequence

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.calls import Calls
from agents.analyzers.taint.catalog import Language
from agents.analyzers.taint.control import Exits
from agents.analyzers.taint.patterns import regex
from agents.analyzers.taint.prefilter import Prefilter
from agents.analyzers.taint.scope import VariableScope
from agents.analyzers.taint.site import Site
from agents.analyzers.taint.values import NOTHING, UNKNOWN, Origin, Taint, Value, either, flat
from agents.analyzers.taint.variables import SELF

_MAX_DEPTH = 50
"""Deeper than this in the evaluation no further function is entered, which keeps the stack within Python's limit."""
_MAX_CALLS_DEEP = 4
_SHORT_FUNCTION = 600


class Functions(Calls):
    def __init__(self, language: Language, interest: Prefilter, classes: frozenset[str]) -> None:
        super().__init__(language)
        self.interest = interest
        self.classes = classes
        self.named: dict[str, list[t.Function]] = defaultdict(list)
        self.waiting: list[t.Function] = []
        self.running: list[t.Function] = []
        self.followed: list[t.Function] = []
        self.depth = 0

    def run_alone(self, function: t.Function, around: VariableScope) -> None:
        self._enter(function, VariableScope(around), self._declared(function, Origin.PARAMETER))

    def define(self, function: t.Function) -> Value:
        if not self.running or self.depth > _MAX_DEPTH:
            self.waiting.append(function)
        elif not self.followed:
            self.named[function.name] = [function]
            self.run_alone(function, self.scope)
        return NOTHING

    def callback(self, function: t.Function, given: Value | None) -> Value:
        """It may or may not be called, and it can change the variables around it."""
        if (not self.running and given is None) or self.depth > _MAX_DEPTH:
            return self.define(function)
        declared = self._declared(function, Origin.ELSEWHERE)
        inside, after = VariableScope(self.scope), VariableScope(self.scope)
        if given is not None:
            later = [NOTHING if self.means("position", each.name) else given for each in function.parameters[1:]]
            declared = [given, *later][: len(declared)]
        value = either(self._enter(function, inside, declared).values)
        own = {parameter.name for parameter in function.parameters}
        after.variables = {
            name: new for name, new in inside.variables.items() if name not in own and self.scope.get(name)
        }
        self.scope.join([VariableScope(self.scope), after])
        return value

    def follow(self, node: t.Call, site: Site) -> Value | None:
        function = self._callee(node)
        if not (function and self._can_follow(function) and self._is_worth_following(function, site)):
            return None
        positional = iter(site.arguments)
        arguments = [
            site.receiver if parameter.name in SELF else site.keywords.get(parameter.name) or next(positional, NOTHING)
            for parameter in function.parameters
        ]
        self.followed.append(function)
        exits = self._enter(function, VariableScope(self.module, self.scope.checked), arguments)
        self.followed.pop()
        if exits.scopes:
            self.scope.trust(frozenset.intersection(*(scope.checked for scope in exits.scopes)))
        value = either(exits.values)
        if self.means("sanitizer", function.name):
            return Value(if_true=value.if_true, if_false=value.if_false)
        return value._replace(constant=UNKNOWN)  # A subclass may answer otherwise.

    def _callee(self, node: t.Call) -> t.Function | None:
        callee = node.callee
        if not isinstance(callee, t.Name | t.Member) or len(self.named.get(callee.name, ())) != 1:
            return None
        (function,) = self.named[callee.name]
        if isinstance(callee, t.Name):
            is_method = any(parameter.name in SELF for parameter in function.parameters)
            return None if is_method or callee.name in self.imported else function
        owner = callee.owner.callee if isinstance(callee.owner, t.Call) else callee.owner
        return function if isinstance(owner, t.Name) and (owner.name in SELF or owner.name in self.classes) else None

    def _can_follow(self, function: t.Function) -> bool:
        has_room = len(self.followed) < _MAX_CALLS_DEEP and self.depth < _MAX_DEPTH
        return has_room and self.has_time() and function not in self.running

    def _is_worth_following(self, function: t.Function, site: Site) -> bool:
        if any(taint.origin is Origin.SOURCE and taint.direct for value in site.inputs for taint in flat(value).taints):
            return True
        return len(function.source) < _SHORT_FUNCTION and (not self.followed or self.interest.reads_request(function))

    def _enter(self, function: t.Function, scope: VariableScope, arguments: Sequence[Value]) -> Exits:
        outer, self.scope = self.scope, scope
        for parameter, value in zip(function.parameters, arguments, strict=True):
            self.store(parameter.target, self.of_type(value, parameter.type))
        self.running.append(function)
        if not self.followed:
            self.setting(function, (function.name,), NOTHING)
        self.exits.append(Exits(function, scope))
        self.evaluate(function.body)
        self.jump("return", NOTHING)
        self.running.pop()
        self.scope = outer
        return self.exits.pop()

    def _declared(self, function: t.Function, origin: Origin) -> list[Value]:
        """What the parameters hold when nothing is known of the caller."""
        return [
            Value(taints=(Taint(self._origin(function, parameter, origin), parameter.name, parameter.line),))
            for parameter in function.parameters
        ]

    def _origin(self, function: t.Function, parameter: t.Parameter, otherwise: Origin) -> Origin:
        if parameter.name in SELF:
            return Origin.ELSEWHERE
        own = parameter.at.text()
        for handler in self.language.handlers:
            if regex(handler.marker).search(function.header if handler.on == "function" else own):
                converted = handler.converted and parameter.name in re.findall(handler.converted, function.header)
                return Origin.ELSEWHERE if converted or regex(handler.unless).search(own) else Origin.SOURCE
        return otherwise
