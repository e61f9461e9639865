"""A small kit for composing steps that share a scope."""

from agents.workflow.flow import conditional, fall_back, loop, optional, parallel, retry, sequence
from agents.workflow.step import Scope, Step, UnwrittenKey, Workflow, step

__all__ = [
    "Scope",
    "Step",
    "UnwrittenKey",
    "Workflow",
    "conditional",
    "fall_back",
    "loop",
    "optional",
    "parallel",
    "retry",
    "sequence",
    "step",
]
