"""Builds what an agent is shown: the change, related code, guidelines and earlier findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

from agents.files.kinds import is_test
from agents.findings.tracking import path_now
from agents.llm.model import MAX_ROUNDS, Model, Question, Tier, Tool
from agents.plan.plan import Plan
from agents.prompts.batching import Files, Risk, risk, size
from agents.prompts.compose import (
    joined,
    language_instruction,
    named,
    quoted,
    section,
    show_change,
    show_excerpt,
    show_packages,
    title_and_description,
)
from agents.retrieval import ToolCategory
from agents.retrieval.conventions import conventions_for, most_relevant, show_convention
from agents.retrieval.search import edited_text
from agents.reviewers.answer import Assessment
from agents.reviewers.definitions import Reviewer, prompt
from agents.types.change import FileChange, digest
from agents.types.finding import Finding
from agents.types.history import Convention, History
from agents.types.workspace import Excerpt
from config import RepoConfig

MAX_BATCH_TOKENS = 12_000
"""Tokens of diff. Models read less closely the more they are given, whatever their window."""
MIN_BATCH_TOKENS = 200
LARGE_WINDOW = 16_000
"""With a smaller context window, a model gets only the diff: no tools, and no surrounding code."""
MAX_RELATED_TOKENS, MAX_USES_TOKENS = 1_500, 800
MAX_PACKAGES = 40
REVIEW_ROUNDS = 2
"""Rounds of tool calls in an ordinary review: one to search, and one to read what was found."""


def batch_tokens(window: int) -> int:
    """Returns the tokens of diff per batch: a third of the window, leaving room for prompt, context and answer."""
    return max(MIN_BATCH_TOKENS, min(MAX_BATCH_TOKENS, (window - 1_000) // 3))


def tools_for(plan: Plan, model: Model, *categories: ToolCategory) -> list[Tool]:
    return plan.retriever.tools(*categories) if model.window >= LARGE_WINDOW and "tools" not in plan.without else []


@dataclass(frozen=True)
class _BatchContext:
    text: str
    guidelines: Sequence[Excerpt]


class PromptBuilder:
    """Builds the reviewers' questions. They share one builder, so that each batch's context is prepared once."""

    def __init__(self, plan: Plan, config: RepoConfig, history: History, model: Model) -> None:
        self._plan, self._config, self._history, self._model = plan, config, history, model
        self._earlier = [(path_now(finding, plan), finding) for finding in history.findings]
        self._contexts: dict[tuple[Files, int, bool], _BatchContext] = {}
        # Preparing is CPU-bound. Doing one batch at a time lets the first reach the model while the next is prepared.
        self._lock = Lock()

    def question(self, reviewer: Reviewer, files: Files, correction: str = "") -> Question[Assessment]:
        paths = [file.path for file in files]
        context = self._context(files, reviewer.related_code or bool(reviewer.focus))
        tools = tools_for(self._plan, self._model, *reviewer.tools)
        system = joined(
            reviewer.prompt,
            prompt("reviewer"),
            prompt("lookups") if tools and not reviewer.focus else "",
            language_instruction(self._plan.language),
            section("The maintainers' instructions", self._instructions(paths)),
            section("Conventions, by id", map(show_convention, self._conventions(files))),
            section("The repository's guidelines", map(show_excerpt, context.guidelines)),
        )
        earlier = (
            _describe_earlier(path, f) for path, f in self._earlier if path in paths and f.base_agent == reviewer.name
        )
        user = joined(
            title_and_description(self._plan.change, limit=batch_tokens(self._model.window)),
            context.text,
            section("Earlier findings: report one again only if it is still true", earlier),
            section("Above all, look into this", [quoted(reviewer.focus, 1_000)]),
            correction,
        )
        tier: Tier = "fast" if all(risk(file) is Risk.LOW for file in files) else "main"
        rounds = MAX_ROUNDS if reviewer.focus else REVIEW_ROUNDS
        return Question(reviewer.name, system, user, Assessment, tools, tier, max_rounds=rounds)

    def cache_keys(self, reviewer: Reviewer, files: Sequence[FileChange]) -> dict[str, str]:
        """Returns each file's cache key, by path.

        Forks get keys of their own, so an answer that a fork's description influenced is never reused for a branch.
        """
        plan, config = self._plan, self._config
        guidelines = sorted(plan.retriever.guideline_files(config.guidelines).items())
        models = self._model.name("main"), self._model.name("fast")
        agent = reviewer.name, reviewer.prompt, prompt("reviewer"), plan.language
        setting = digest(
            agent, models, guidelines, plan.change.from_fork, sorted(plan.without), *plan.dependencies.packages
        )
        return {
            path: digest(setting, plan.fingerprints[path], self._instructions([path]), self._convention_ids(path))
            for path in (file.path for file in files)
        }

    def _instructions(self, paths: Sequence[str]) -> list[str]:
        rules = (rule for rule in self._config.paths if rule.instructions and any(map(rule.match.matches, paths)))
        return [self._config.instructions, *(f"For {', '.join(rule.match)}: {rule.instructions}" for rule in rules)]

    def _conventions(self, files: Files) -> Sequence[Convention]:
        conventions = conventions_for(self._history.conventions, paths := [file.path for file in files])
        return conventions and most_relevant(conventions, joined(*paths, edited_text(files)))

    def _convention_ids(self, path: str) -> list[str]:
        """Returns the ids of all conventions that could be shown with the file, whichever batch it is in."""
        return [convention.id for convention in conventions_for(self._history.conventions, [path])]

    def _context(self, files: Files, related_code: bool) -> _BatchContext:
        key = files, self._model.window, related_code
        with self._lock:
            if key not in self._contexts:
                self._contexts[key] = self._prepare(*key)
            return self._contexts[key]

    def _prepare(self, files: Files, window: int, related_code: bool) -> _BatchContext:
        plan, paths = self._plan, [file.path for file in files]
        guidelines = plan.retriever.guidelines(
            self._config.guidelines, paths, min(2_000, window // 16), contributing=800 if related_code else 150
        )
        related: Sequence[Excerpt] = ()
        uses: Sequence[str] = ()
        if window >= LARGE_WINDOW and "context" not in plan.without:
            budget = min(max(sum(map(size, files)) // 2, 1_000), window // 12)
            files = self._widened(files, budget if related_code else budget // 3)
            if related_code:
                related = plan.retriever.related(files, min(budget * 2 // 3, MAX_RELATED_TOKENS))
                uses = plan.retriever.other_uses(files, related, min(budget // 2, MAX_USES_TOKENS))
        others = [named(file.path) for file in plan.change.files if file.path not in paths]
        text = joined(
            section("Related code, for reference only", map(show_excerpt, related)),
            section("Names that the change touches, elsewhere in code of the same language, tests apart", uses),
            section(
                "Dependencies that change. Check the code that uses any with a major change",
                show_packages(plan.dependencies.packages, limit=min(MAX_PACKAGES, window // 500)),
            ),
            section("Also changed, but not shown", [", ".join(others)] if len(others) <= 30 else []),
            section("The diff", map(show_change, files)),
        )
        return _BatchContext(text, guidelines)

    def _widened(self, files: Files, budget: int) -> Files:
        widened = []
        for file in files:
            is_whole = file is self._plan.change.by_path[file.path]
            wide = self._plan.retriever.widen(file) if is_whole and not is_test(file.path) else file
            cost = 0 if wide is file else size(wide) - size(file)
            widened.append(wide if cost <= budget else file)
            budget -= cost if cost <= budget else 0
        return tuple(widened)


def prepare_prompts(plan: Plan, config: RepoConfig, history: History, model: Model) -> PromptBuilder:
    return PromptBuilder(plan, config, history, model)


def _describe_earlier(path: str, finding: Finding) -> str:
    """Describes an earlier finding without its quote, which would lead a model to quote code that is gone."""
    return quoted(f"{finding.id}, {named(path)} near line {finding.line}: {finding.title}. {finding.detail}", 400)
