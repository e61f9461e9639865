"""The whole review. Each step reads the types of its parameters and writes the type that it returns."""

from agents.docket import ground
from agents.evidence import gather_evidence
from agents.llm.model import Model
from agents.plan import plan
from agents.proof import reopen
from agents.reviewers.analyzers import analyzers, analyzers_crashed
from agents.reviewers.briefing import brief_reviewers
from agents.reviewers.custom import custom_reviewers
from agents.reviewers.quality import QUALITY
from agents.reviewers.reading import reviewing
from agents.reviewers.repair import any_faulty, check_suggestions, no_repairs, repair_suggestions
from agents.reviewers.reporter import no_overview, reporter
from agents.reviewers.requirements import closes_an_issue, requirements, requirements_unchecked
from agents.reviewers.security import SECURITY
from agents.reviewers.supervisor import deep_findings, is_deep, supervisor, supervisor_crashed
from agents.reviewers.verifier import no_rulings, verifier
from agents.verdict import aggregate, approve, hold, is_blocked, needs_a_person, request_changes
from agents.workflow import Step, conditional, fall_back, loop, optional, parallel, retry, sequence, step
from agents.workspace import WorkspaceError
from agents.write_up import write_up
from config import RepoConfig

JUDGEMENT = sequence(
    step(aggregate),
    conditional((is_blocked, step(request_changes)), (needs_a_person, step(hold)), otherwise=step(approve)),
)


def pipeline(config: RepoConfig) -> Step:
    reviewers = [QUALITY, SECURITY, *custom_reviewers(config)]
    agents = parallel(
        *map(reviewing, reviewers),
        optional(fall_back(step(requirements), to=requirements_unchecked), when=closes_an_issue),
    )
    deep = sequence(fall_back(step(supervisor), to=supervisor_crashed), step(deep_findings))
    suggestions = sequence(step(check_suggestions), loop(step(repair_suggestions), while_=any_faulty, at_most=2))
    second_thoughts = parallel(
        fall_back(step(verifier), to=no_rulings),
        fall_back(suggestions, to=no_repairs),
        fall_back(step(reporter), to=no_overview),
    )
    return sequence(
        retry(step(plan), on=WorkspaceError),
        step(reopen),
        parallel(
            optional(sequence(step(brief_reviewers), agents, optional(deep, when=is_deep)), when=has_model),
            fall_back(step(analyzers), to=analyzers_crashed),
        ),
        step(ground),
        optional(second_thoughts, when=has_model),
        step(gather_evidence),
        JUDGEMENT,
        step(write_up),
    )


def has_model(model: Model | None) -> bool:
    return model is not None
