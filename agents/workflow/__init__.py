"""A small kit for composing steps that share a scope."""

from agents.workflow.flow import conditional, loop, optional, parallel, sequence
from agents.workflow.policies import fall_back, retry
from agents.workflow.scope import Scope
from agents.workflow.step import Step, UnwrittenKey, Workflow, step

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
