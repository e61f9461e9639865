"""The result of one check of the set-up."""

from dataclasses import dataclass
from typing import Literal

DiagnosisStatus = Literal["ok", "warning", "problem", "skipped"]
"""A problem stops reviews or loses some. With a warning they work, but less well."""
Button = Literal["send_secret", "redeliver", "change_address", "replace_app", "change_model"]
"""A remedy that the set-up pages can carry out."""


@dataclass(frozen=True)
class Link:
    """The page on GitHub where a remedy is carried out."""

    label: str
    url: str


@dataclass(frozen=True)
class Diagnosis:
    status: DiagnosisStatus
    topic: str
    message: str
    remedy: str = ""
    button: Button | Link | None = None


def ok(topic: str, message: str) -> Diagnosis:
    return Diagnosis("ok", topic, message)


def skipped(topic: str, message: str) -> Diagnosis:
    return Diagnosis("skipped", topic, message)


def warning(topic: str, message: str, remedy: str, button: Button | Link | None = None) -> Diagnosis:
    return Diagnosis("warning", topic, message, remedy, button)


def problem(topic: str, message: str, remedy: str, button: Button | Link | None = None) -> Diagnosis:
    return Diagnosis("problem", topic, message, remedy, button)
