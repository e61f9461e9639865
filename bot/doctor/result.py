"""The result of one check of the set-up."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "problem", "skipped"]
"""A problem stops reviews or loses some. With a warning they work, but less well."""


@dataclass(frozen=True)
class Diagnosis:
    status: Status
    topic: str
    message: str
    remedy: str = ""


def ok(topic: str, message: str) -> Diagnosis:
    return Diagnosis("ok", topic, message)


def skipped(topic: str, message: str) -> Diagnosis:
    return Diagnosis("skipped", topic, message)


def warning(topic: str, message: str, remedy: str) -> Diagnosis:
    return Diagnosis("warning", topic, message, remedy)


def problem(topic: str, message: str, remedy: str) -> Diagnosis:
    return Diagnosis("problem", topic, message, remedy)
