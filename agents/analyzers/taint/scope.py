"""The variables on one path through a function, and what has been checked on the way."""

from collections.abc import Sequence
from functools import lru_cache

from agents.analyzers.taint.values import Proof, Taint, Value, either

_MAX_CHECKED = 64


class VariableScope:
    """A branch holds only what it changes, so a fork costs the same however many variables there are."""

    def __init__(self, parent: "VariableScope | None" = None, proof: Proof = frozenset()) -> None:
        self.parent = parent
        self.variables: dict[str, Value] = {}
        self.checked: Proof = parent.checked if parent else frozenset()
        self.ended = False
        self.trust(proof)

    def get(self, name: str) -> Value | None:
        scope: VariableScope | None = self
        while scope:
            if name in scope.variables:
                return self.vetted(scope.variables[name])
            scope = scope.parent
        return None

    def trust(self, proof: Proof) -> None:
        if proof:
            self.checked = proof | self.checked if len(self.checked) < _MAX_CHECKED else proof

    def vetted(self, value: Value) -> Value:
        if not (self.checked and value.taints):
            return value
        taints = tuple([_vetted(taint, self.checked) for taint in value.taints])
        return value if taints == value.taints else value._replace(taints=taints)

    def since(self, ancestor: "VariableScope") -> "VariableScope":
        """The state at this point, as a branch of `ancestor` that goes on."""
        branch = VariableScope(ancestor, self.checked)
        scope: VariableScope | None = self
        while scope and scope is not ancestor:
            branch.variables = scope.variables | branch.variables
            scope = scope.parent
        return branch

    def join(self, branches: Sequence["VariableScope"]) -> None:
        """Goes on from wherever any of these branches has got to."""
        live = [branch for branch in branches if not branch.ended]
        if not live:
            self.ended = True
            return
        names = dict.fromkeys(name for branch in live for name in branch.variables)
        self.variables |= {
            name: either([value for branch in live if (value := branch.get(name)) is not None]) for name in names
        }
        self.checked = frozenset.intersection(*(branch.checked for branch in live))


@lru_cache(maxsize=4096)
def _vetted(taint: Taint, checked: Proof) -> Taint:
    path = f"{taint.label}."
    rules = {rule for label, rule in checked if path.startswith(f"{label}.")}
    return taint._replace(cleared=taint.cleared | rules) if rules else taint
