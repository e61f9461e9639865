"""What one test of the set-up comes to."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "problem", "skipped"]
"""A problem stops reviews, or loses some. With a warning they work, but less well than they could."""


@dataclass(frozen=True)
class Diagnosis:
    status: Status
    topic: str
    found: str
    remedy: str = ""


def ok(topic: str, found: str) -> Diagnosis:
    return Diagnosis("ok", topic, found)


def skipped(topic: str, why: str) -> Diagnosis:
    return Diagnosis("skipped", topic, why)


def warning(topic: str, found: str, remedy: str) -> Diagnosis:
    return Diagnosis("warning", topic, found, remedy)


def problem(topic: str, found: str, remedy: str) -> Diagnosis:
    return Diagnosis("problem", topic, found, remedy)
