"""How an agent proposes a convention. It has no way to store one: only a writer's command does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

from agents.llm.model import Model, Question, Tool
from agents.llm.tools import tool
from agents.prompts.compose import joined, named, prompt, quoted, section
from agents.retrieval.conventions import ProposedConvention, conventions_for, most_relevant, show_convention
from agents.reviewers.answer import Done
from agents.secrets import mask
from agents.types.history import Convention, Dismissal

T = TypeVar("T")


def sensitive(request: Callable[..., T], held: list[T]) -> Tool:
    """A tool that needs a person's consent. A call is checked and put in `held`, and has no other effect."""

    @wraps(request)
    def hold(**arguments: Any) -> str:
        held.append(request(**arguments))
        return "Held. It will be shown below your answer, and takes effect only if a maintainer confirms it."

    plain = tool(hold)
    return replace(plain, description=f"{plain.description} Sensitive: a maintainer must confirm it.")


def propose_learning(convention: str, paths: str = "") -> ProposedConvention:
    """Propose a lasting convention for later reviews, in one sentence. `paths` is an optional gitignore pattern."""
    return ProposedConvention.of(convention, paths)


def first_new(proposed: Sequence[ProposedConvention], conventions: Sequence[Convention]) -> ProposedConvention | None:
    known = {convention.id for convention in conventions}
    return next((proposal for proposal in proposed if proposal.id not in known), None)


def conventions_section(conventions: Sequence[Convention], subject: str) -> str:
    return section("Conventions that are already remembered", map(show_convention, most_relevant(conventions, subject)))


def reflect(dismissal: Dismissal, conventions: Sequence[Convention], model: Model) -> ProposedConvention | None:
    """The convention behind a maintainer's reason for a dismissal, if there is one. Raises `ModelError`."""
    finding, reason = dismissal.finding, mask(dismissal.reason)
    user = joined(
        conventions_section(conventions_for(conventions, [finding.path]), f"{finding.title} {reason}"),
        section("The finding", [quoted(f"{named(finding.path)}: {finding.title}\n{finding.detail}", 1_200)]),
        section("The maintainer's reason", [quoted(reason)]),
    )
    proposed: list[ProposedConvention] = []
    model.ask(Question("reflector", prompt("reflector"), user, Done, [sensitive(propose_learning, proposed)], "fast"))
    return first_new(proposed, conventions)
