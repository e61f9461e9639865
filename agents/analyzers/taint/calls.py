"""Runs calls: looks for a sink, then works out what comes back."""

from abc import abstractmethod

from agents.analyzers.taint import tree as t
from agents.analyzers.taint.catalog import CallPattern
from agents.analyzers.taint.effects import EFFECTS, convert, unknown
from agents.analyzers.taint.operators import mark_validated
from agents.analyzers.taint.patterns import Table
from agents.analyzers.taint.site import Outcome, Site
from agents.analyzers.taint.values import (
    EVERY_RULE,
    IN_QUOTES,
    INPUT,
    NOTHING,
    UNKNOWN,
    Origin,
    Taint,
    Value,
    cleared,
    concatenate,
    either,
    harmless,
    part,
    tainted,
)
from agents.analyzers.taint.variables import Variables, extended, is_place


class Calls(Variables):
    @abstractmethod
    def matching(self, table: Table[CallPattern], site: Site) -> list[CallPattern]: ...

    @abstractmethod
    def follow(self, node: t.Call, site: Site) -> Value | None:
        """What a function of this same file returns, if the call is to one and it is worth running."""

    @abstractmethod
    def callback(self, function: t.Function, given: Value | None) -> Value: ...

    def call(self, node: t.Call) -> Value:
        site = self._site(node)
        effect = next(iter(self.language.effects.find(site.names)), "")
        given = part(site.receiver, UNKNOWN) if effect in ("each", "map") else None
        answers = [self.callback(argument, given) for argument in node.arguments if isinstance(argument, t.Function)]
        value = self.follow(node, site)
        if value is None:
            self.report(self.language.sinks.find(site.names), site)
            value = either(answers) if answers and effect == "map" else self._result(node, site, effect)
        value = self._checked(site, value, effect)
        self.scope.ended |= effect == "exit"
        # A call that fills its argument from the request returns only an error, which must not pass for the request.
        names = value.names if effect in ("module", "fill") else (*site.names, *value.names)[:4]
        return self.scope.vetted(value._replace(names=names))

    def _site(self, node: t.Call) -> Site:
        callee = node.callee
        if isinstance(callee, t.Member):
            receiver = self.evaluate(callee.owner)
            names = extended(receiver.names, callee.name)
        else:
            receiver, names = NOTHING, self.evaluate(callee).names
        given = self.gather(
            [argument for argument in node.arguments if not isinstance(argument, t.Function)], names
        ).entries
        arguments = [value for key, value in given.items() if not isinstance(key, str)]
        keywords = {key: value for key, value in given.items() if isinstance(key, str)}
        return Site(callee, names, arguments, keywords, receiver)

    def _result(self, node: t.Call, site: Site, effect: str) -> Value:
        key = site.arguments[0].constant if site.arguments else ""
        read = self.from_request(Value(names=tuple(site.names)), site.node, site.node.line if key is UNKNOWN else key)
        sources = self.matching(self.language.sources, site)
        if sources:
            self.kinds.update(source.tracks for source in sources)
            read = tainted(Taint(Origin.SOURCE, site.word, site.node.line, source.tracks) for source in sources)
        if read and effect != "fill":
            return read
        if sanitizers := self.matching(self.language.sanitizers, site):
            rules = [sanitizer.rule.id + IN_QUOTES * sanitizer.quoted for sanitizer in sanitizers]
            return cleared(convert(site, self.language).result, rules)
        if effect == "map" and any(self._makes_plain(argument) for argument in site.arguments):
            effect = "plain"
        if not effect:
            return self._guess(site)
        return self._apply(node, EFFECTS[effect](site._replace(receiver=read or site.receiver), self.language))

    def _makes_plain(self, function: Value) -> bool:
        """As in `ids.map(Number)`."""
        return not {"plain", "parse"}.isdisjoint(self.language.effects.find(function.names))

    def _guess(self, site: Site) -> Value:
        """What a function is called is all there is to go by."""
        word = site.word
        if self.means("sanitizer", word) or self.means("lookup", word) or self.means("predicate", word):
            return harmless(unknown(site))
        if any(sink.tracks == INPUT and not sink.when for sink in self.language.sinks.find(site.names)):
            return NOTHING
        if not site.arguments and word.startswith("get") and not self.means("decisive_part", word):
            return part(tainted(site.receiver.taints), word)
        return unknown(site)

    def _apply(self, node: t.Call, outcome: Outcome) -> Value:
        if outcome.receiver is not None:
            self._change_receiver(node, outcome.receiver)
        if outcome.argument is not None:
            position, value = outcome.argument
            target = node.arguments[min(position, len(node.arguments) - 1)]
            self.store(target, value)
        return outcome.result

    def _change_receiver(self, node: t.Node, value: Value) -> None:
        """In `text.append(a).append(b)` both calls change `text`."""
        while isinstance(node, t.Call) and isinstance(node.callee, t.Member):
            node = node.callee.owner
            if is_place(node):
                self.store(node, value)
            elif not (isinstance(node, t.Call) and self._appends(node.callee)):
                return

    def _appends(self, callee: t.Node) -> bool:
        effects = self.language.effects.find([callee.name]) if isinstance(callee, t.Member) else []
        return any(effect.startswith("append") for effect in effects)

    def _checked(self, site: Site, value: Value, effect: str) -> Value:
        """A test vouches for its input where it holds. A function that raises on bad input does so by returning."""
        checks = self.matching(self.language.checks, site)
        passed = [check.rule.id for check in checks if not check.refuses]
        refused = [check.rule.id for check in checks if check.refuses]
        if effect != "fresh" and self.means("validator", site.word):
            passed = [EVERY_RULE]
        if effect == "parse":
            self.scope.trust(mark_validated(site.operands[0]))
        elif self.means("enforcer", site.word):
            self.scope.trust(mark_validated(concatenate(site.arguments[:1] or [site.receiver])))
        if not (passed or refused):
            return value
        analyzed = concatenate(site.inputs)
        return value._replace(if_true=mark_validated(analyzed, passed), if_false=mark_validated(analyzed, refused))
