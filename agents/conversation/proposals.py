"""Lets an agent propose a convention. Only a command by someone with write access can store one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar

from agents.llm.model import Model, Question, Tool
from agents.llm.tools import tool
from agents.prompts.compose import joined, named, quoted, section
from agents.retrieval.conventions import ProposedConvention, conventions_for, most_relevant, show_convention
from agents.reviewers.answer import Done
from agents.reviewers.definitions import prompt
from agents.secrets import PROSE, mask
from agents.types.history import Convention, Dismissal

T = TypeVar("T")


def confirmation_tool(request: Callable[..., T], pending: list[T]) -> Tool:
    """Makes a tool whose calls a person must confirm. A call is validated and added to `pending`, and nothing more."""

    @wraps(request)
    def hold(**arguments: Any) -> str:
        pending.append(request(**arguments))
        return "Held. It will be shown below your answer, and takes effect only if a maintainer confirms it."

    plain = tool(hold)
    return replace(plain, description=f"{plain.description} Sensitive: a maintainer must confirm it.")


# The model sees this function's name, parameters and docstring.
def propose_convention(convention: str, paths: str = "") -> ProposedConvention:
    """Propose a lasting convention for later reviews, in one sentence. `paths` is an optional gitignore pattern."""
    return ProposedConvention.of(convention, paths)


def first_new(proposed: Sequence[ProposedConvention], conventions: Sequence[Convention]) -> ProposedConvention | None:
    known = {convention.id for convention in conventions}
    return next((proposal for proposal in proposed if proposal.id not in known), None)


def conventions_section(conventions: Sequence[Convention], subject: str) -> str:
    return section("Conventions that are already remembered", map(show_convention, most_relevant(conventions, subject)))


def convention_from_dismissal(
    dismissal: Dismissal, conventions: Sequence[Convention], model: Model
) -> ProposedConvention | None:
    """Asks the model whether the reason for a dismissal implies a new convention. Raises `ModelError`."""
    finding, reason = dismissal.finding, mask(dismissal.reason, PROSE)
    user = joined(
        conventions_section(conventions_for(conventions, [finding.path]), f"{finding.title} {reason}"),
        section("The finding", [quoted(f"{named(finding.path)}: {finding.title}\n{finding.detail}", 1_200)]),
        section("The maintainer's reason", [quoted(reason)]),
    )
    proposed: list[ProposedConvention] = []
    tools = [confirmation_tool(propose_convention, proposed)]
    model.ask(Question("reflector", prompt("reflector"), user, Done, tools, "fast"))
    return first_new(proposed, conventions)
