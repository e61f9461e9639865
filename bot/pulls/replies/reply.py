"""The job that answers one message: a reply in one of the bot's threads, or `/review ask`."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache

from agents.conversation.memory import Memory, Turn
from agents.conversation.responder import Exchange, Response, Withdrawn, respond
from agents.llm.model import ModelError
from agents.plan.plan import ReviewOptions, plan
from agents.types.finding import Finding, Place
from agents.types.history import History
from agents.types.message import Message, text
from bot.github import Comment, Conversation, Thread
from bot.pulls.authors import is_colleague
from bot.pulls.commands.command import commands_in
from bot.pulls.context import JobContext
from bot.pulls.publish.replies import (
    MAX_COMMENTS_PER_PERSON,
    NO_MODEL,
    TOO_MANY,
    Answered,
    acknowledge,
    answered,
    post_notice,
    post_reply,
    reply_to,
    translator_for,
    within_limit,
)
from bot.pulls.replies.transcript import Addressee, addressee_of, questions, speaker, turns
from bot.pulls.review import load_history, review_pull
from bot.pulls.source import PullSource, fetch_for_job
from bot.render.conversation import response_comment
from bot.render.markdown import Links
from bot.render.marks import FindingMark, read_mark, unmarked
from bot.store.memories import StoredMemory
from bot.store.pull_state import PullChanged
from bot.tasks import AnswerMessage, UserMessage, Withdraw
from bot.types import WRITERS, Pull

# These limits stop an endless exchange with a program that posts under a person's account.
MAX_REPLIES_PER_THREAD = 10
"""Within ten minutes."""
MAX_ANSWERS = 100


def answer_message(context: JobContext, task: AnswerMessage) -> None:
    """Answer a question or a reply in one of the bot's threads, unless an earlier attempt already has."""
    message = task.message
    if task.question is None and not _may_need_answer(context, message):
        return
    conversation = context.repo.conversation(context.number)
    if earlier := reply_to(context.job.delivery, conversation):
        _follow_up(context, answered(earlier))
        return
    thread = next((each for each in conversation.threads if each.comments[0].id == message.thread), None)
    is_for_the_bot = task.question is not None or (thread and thread.comments[0].mine)
    if conversation.open and is_for_the_bot and not context.is_silent:
        is_writer = cache(lambda login: context.repo.permission(login) in WRITERS)
        try:
            ReplyJob(context, task, context.repo.pull(context.number), conversation, thread, is_writer).run()
        except PullChanged:
            context.later(task, context.pause)


def _may_need_answer(context: JobContext, message: UserMessage) -> bool:
    """Rule out commands, comments by another diffjury, and people over their rate limit, without calling GitHub."""
    is_plain_reply = not commands_in(message.body) and unmarked(message.body) == message.body
    return is_plain_reply and within_limit(context, f"replies:{message.by}", MAX_COMMENTS_PER_PERSON)


def _follow_up(context: JobContext, answer: Answered | None) -> None:
    """Enqueue the withdrawal that a reply announced. It is in the reply's mark, so a retry can still enqueue it."""
    if answer and answer.withdrawal:
        context.enqueue(answer.withdrawal, context.number)


@dataclass(frozen=True)
class DraftReply:
    """The model's response, ready to be saved and posted."""

    body: str | None
    """Empty if the model had nothing to say."""
    mark: Answered
    memory: Memory | None
    """The thread's new memory, if it has changed."""


@dataclass(frozen=True)
class ReplyJob:
    context: JobContext
    task: AnswerMessage
    pull: Pull
    conversation: Conversation
    thread: Thread | None
    is_writer: Callable[[str], bool]
    direct: bool = False
    """The message is certainly for the bot, so it gets a reply even if the model has nothing to say."""

    @property
    def words(self) -> str:
        return self.task.question or self.task.message.body

    @property
    def comments(self) -> Sequence[Comment]:
        return self.thread.comments if self.thread else questions(self.conversation.comments)

    @property
    def memory(self) -> StoredMemory:
        context = self.context
        return StoredMemory(context.services.database, context.job.repository, context.number, self.task.message.thread)

    def run(self) -> None:
        addressee = Addressee.BOT if self.task.question else self._addressee()
        answers = sum(answered(comment) is not None for comment in self.comments)
        if addressee is Addressee.OTHERS or answers > MAX_ANSWERS:
            return
        if answers == MAX_ANSWERS:
            self._decline(text("This conversation has reached its limit of {limit} answers.", limit=MAX_ANSWERS))
            return
        direct = addressee is Addressee.BOT
        if not self.context.services.models:
            if direct:
                self._decline(NO_MODEL)
            return
        try:
            review_pull(replace(self, direct=direct))
        except ModelError as error:
            self._decline(text("I could not answer. {cause}", cause=error.cause))

    def _addressee(self) -> Addressee:
        """Decide whom this reply addresses. If it may be the bot, apply the rate limit and add a reaction."""
        context, message = self.context, self.task.message
        if not (message.by == self.pull.author or self.is_writer(message.by)):
            return Addressee.OTHERS
        before = [comment for comment in self.comments if comment.id < (message.comment or 0)]
        addressee = addressee_of(
            message, before, self.pull.author, lambda: context.services.github.info.slug, self.is_writer
        )
        if addressee is Addressee.OTHERS:
            return addressee
        if not within_limit(context, f"thread:{message.thread}", MAX_REPLIES_PER_THREAD):
            post_notice(context, message, [TOO_MANY])
            return Addressee.OTHERS
        acknowledge(context, message)
        return addressee

    def fetch(self) -> AbstractContextManager[PullSource]:
        return fetch_for_job(self.context, self.pull, self.context.organisation_config)

    def review(self, source: PullSource) -> DraftReply:
        """Ask the model for its response to the message."""
        context, pull, services, person = self.context, self.pull, self.context.services, self.task.message.by
        change, config = source.change, source.rules.config
        history = load_history(context, context.load(), self.conversation)
        exchange = replace(self._exchange(history), memory=self.memory.load(), direct=self.direct)
        outsider = None if self.is_writer(person) else person
        with services.open_run(
            context.job, context.control, title=pull.title, person=person, urgent=True, outsider=outsider
        ) as run:
            assert run.model  # `ReplyJob.run` declines the message if there is none
            planned = plan(
                change, source.workspace, config, history, ReviewOptions(parse_cache=services.parse_cache), run.model
            )
            response = respond(exchange, change, planned, config, history, run.model)

        links = Links(pull.repository_url, pull.head, source.merge_base or pull.base_ref)
        translator = translator_for(context, self.words)
        body = response_comment(response, pull.author, translator, links, to_author=person == pull.author)
        withdrawal = self._withdrawal(response, exchange.finding)
        mark = Answered(asks=bool(response.question), proposal=response.proposal, withdrawal=withdrawal)
        return DraftReply(body, mark, response.memory if response.memory != exchange.memory else None)

    def save(self, draft: DraftReply) -> None:
        if draft.memory is not None:
            self.context.control.checkpoint()
            self.memory.save(draft.memory)

    def publish(self, draft: DraftReply) -> None:
        if draft.body:
            post_reply(self.context, self.task.message, draft.body, draft.mark)
            _follow_up(self.context, draft.mark)
        elif self.direct:
            self._decline(text("I could not answer. The model had nothing to say: try putting it another way."))

    def _exchange(self, history: History) -> Exchange:
        message, thread, author = self.task.message, self.thread, self.pull.author
        earlier = [c for c in self.comments if c.mine or message.comment is None or c.id < message.comment]
        return Exchange(
            message=Turn(message.comment or 0, speaker(message.by, author), self.words),
            earlier=list(turns(earlier, author, self.is_writer)),
            finding=_thread_finding(thread.comments[0], history) if thread else None,
            place=Place(path=thread.path, line=thread.line or 0) if thread else None,
            may_ask=not any(answer.asks for answer in map(answered, earlier) if answer),
        )

    def _withdrawal(self, response: Response, finding: Finding | None) -> Withdraw | None:
        if not (finding and isinstance(response.appeal, Withdrawn)):
            return None
        by, appeal = self.task.message.by, response.appeal
        return Withdraw(
            finding=finding.id,
            by=by,
            reason=appeal.reason[:300],
            path=appeal.place.path,
            quote=appeal.quote[:1_000],
            needs_person=by == self.pull.author or not is_colleague(self.context.repo, self.pull.number, by),
        )

    def _decline(self, why: Message) -> None:
        post_reply(self.context, self.task.message, translator_for(self.context, self.words).say(why), Answered())


def _thread_finding(first: Comment, history: History) -> Finding | None:
    """Return the finding that opened a thread, in its current form if it is still open.

    A comment that someone else has edited does not count: it could show one finding and carry another's id.
    """
    mark = read_mark(first.body, FindingMark) if first.mine and not first.tampered else None
    if mark is None:
        return None
    return next((each for each in history.findings if each.id == mark.finding.id), mark.finding)
