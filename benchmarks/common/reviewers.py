"""The interface of a reviewer under test, and its implementation for diffjury."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from benchmarks.common.changes import FLAW
from tests.fakes.github import FakeGitHub, Pull
from tests.fakes.model import Call, FakeModel


class Reviewer(Protocol):
    health: str
    webhook: str

    @property
    def program(self) -> Path:
        """Its command line."""

    def command(self, port: int) -> Sequence[str | Path]: ...

    def connect(self, github: FakeGitHub, model: FakeModel) -> dict[str, str]:
        """Sets up the fakes for this reviewer, and returns the environment that points it at them."""

    def has_finished(self, pull: Pull) -> bool:
        """Whether the pull request shows all that it should, the planted flaw included."""

    def readings(self, calls: Sequence[Call]) -> list[list[Call]]:
        """The calls of each pass that reviews the code. A file counts as read if every pass had it."""


@dataclass(frozen=True)
class Diffjury:
    programs: Path = Path(sys.executable).parent
    settings: dict[str, str] = field(default_factory=dict)
    health = "/healthz"
    webhook = "/webhook"

    @property
    def program(self) -> Path:
        return self.programs / "diffjury"

    def command(self, port: int) -> list[str | Path]:
        return [self.program, "serve", "--port", str(port)]

    def connect(self, github: FakeGitHub, model: FakeModel) -> dict[str, str]:
        return github.env | model.env | self.settings

    def has_finished(self, pull: Pull) -> bool:
        commented = any(FLAW.title in thread.body for thread in pull.threads)
        return commented and bool(pull.summaries) and pull.conclusions == ["failure"]

    def readings(self, calls: Sequence[Call]) -> list[list[Call]]:
        return [[call for call in calls if call.agent == agent] for agent in ("quality", "security")]
