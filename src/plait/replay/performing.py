"""Taking one task to its outcome in a replay, through the engine's own `perform`.

A node that does not run live is given its recorded result, so that only its routers are left to run.
A live task that pauses has its question compared, and runs again with the recorded answer, just as it
did when it was resumed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from plait.agents.steering import TOOLS
from plait.codec import Tree, pack, unpack
from plait.engine import stored
from plait.engine.answers import Answers
from plait.engine.apply import apply
from plait.engine.context import IN_NODE, IN_ROUTERS, Executor, TaskContext
from plait.engine.evidence import HANDLED, QUESTION_ID
from plait.engine.fields import Rejected
from plait.engine.ids import digest
from plait.engine.layout import PREVIOUS
from plait.engine.outcomes import NOTHING, Done, Failed, Outcome, Paused, Stopped, ToParent
from plait.engine.perform import perform
from plait.engine.scheduler import Target, name_of
from plait.errors import PlaitError
from plait.replay import older
from plait.replay.likeness import Mismatch
from plait.replay.recording import Task
from plait.replay.redaction import scrubbed
from plait.replay.reports import Differs, Lacking, Stop, Unfinished
from plait.replay.session import Session
from plait.replay.stand_ins import StandIns
from plait.replay.task_results import recorded_tasks
from plait.replay.unpacking import writes_of
from plait.types import Interrupt

# The step as a whole failed with these, although each task had done its part.
_ERRORS_OF_THE_STEP = ("InvalidUpdateError", "SerializationError")


class StepContext(NamedTuple):
    """What the tasks of one step have in common."""

    session: Session
    subgraph_executor: Callable[[], Executor]
    committed: bool
    was_steered: bool  # a command has changed the state, perhaps since a question was asked


def runs_live(session: Session, task: TaskContext, recorded: Task) -> bool:
    """Whether the task's node is called, and not just its routers."""
    node, run = task.node, task.run
    if task.returned is not None or HANDLED in recorded.notes:
        return False
    if session.runs_live(node.name, run.namespace) or run.program.kind == "agent" or node.on_send:
        return True
    # An entrypoint's function does what routers do in a graph, if it leaves the work to tasks.
    return PREVIOUS in run.layout.fields and bool(recorded_tasks(recorded))


class TaskReplay:
    def __init__(
        self, step: StepContext, task: TaskContext, recorded: Task, chosen: Sequence[Target]
    ) -> None:
        """`chosen` is the targets that the node named itself. A task that has `returned` only runs its routers."""
        self._step, self._session = step, step.session
        self._task, self._recorded, self._chosen = task, recorded, chosen
        self._layout = task.run.layout
        self._is_agent = task.run.program.kind == "agent"
        self._is_live = runs_live(step.session, task, recorded)
        self._answers: dict[str, object] = {}
        self._asked: set[str] = set()
        self._texts: dict[str, str] = {}
        self._stand_ins: StandIns

    async def outcome(self) -> Outcome | None:
        """None if the recorded task came to no result, and today's gets as far. Raises `Stop`."""
        task = self._task
        if not self._is_live and task.returned is None:
            if self._recorded.writes is None:
                return None
            if handoff := self._give_recorded_result():
                return handoff
        task.run.answers = Answers(self._answers, [])
        try:
            outcome = await self._with_answers()
            if isinstance(outcome, Done) and self._is_live and self._find_original_texts(outcome):
                task.returned = None
                outcome = await self._with_answers()
        except Unfinished:
            return None
        return self._judged(outcome)

    def _give_recorded_result(self) -> ToParent | None:
        task, recorded = self._task, self._recorded
        if PREVIOUS in self._layout.fields and HANDLED not in recorded.notes:
            raise Lacking(
                f"The thread holds no task results for the entrypoint {task.node.name!r}, so nothing can be "
                "checked unless it runs. Name it as live."
            )
        writes = writes_of(self._session, self._layout, recorded)
        if recorded.handoff:
            return ToParent(unpack(recorded.handoff, "A handoff", stored.classes_of(self._layout)), writes)
        task.returned = Done(task.node.name, writes, self._chosen, task.place, raw=writes)
        if HANDLED in recorded.notes:
            task.handling = PlaitError("The recorded result is that of the node's error handler.")
        return None

    async def _with_answers(self) -> Outcome:
        task, session = self._task, self._session
        while True:
            stand_ins = StandIns(
                session, task, self._recorded, self._chosen, self._step.subgraph_executor, self._texts
            )
            self._stand_ins = task.substitute = stand_ins
            task.count_from(IN_NODE)
            task.dropped, task.futures = False, ()
            task.pushed = stand_ins.measurements() if self._is_live else ()
            session.refusal = None
            outcome = await perform(task)
            if refusal := session.take_refusal():
                raise Unfinished if self._recorded.writes is None else refusal
            if not isinstance(outcome, Paused) or not self._answer(outcome.interrupts):
                return outcome

    def _answer(self, questions: Sequence[Interrupt]) -> bool:
        """Whether the recording has an answer to any of them."""
        recorded, answered = self._recorded, len(self._answers)
        for question in questions:
            self._asked.add(question.id)
            asked = pack(question.value, "The value given to interrupt()")
            self._check_question(question.id, asked)
            answer = recorded.notes.get(question.id, NOTHING)
            if answer is NOTHING and self._was_answered(question):
                messages = pack(self._task.position.values.get("messages"))
                if (answer := older.review_answer(asked, recorded, messages)) is NOTHING:
                    raise Lacking("The thread does not hold the answer to the question that was asked here.")
            if answer is not NOTHING:
                self._answers[question.id] = unpack(answer, "An answer", stored.classes_of(self._layout))
            elif question.id not in recorded.questions:
                if (
                    recorded.writes is None
                    and not recorded.error
                    and not (recorded.questions and self._session.has_notes)
                ):
                    raise Unfinished
                raise Differs(
                    "It pauses, where the recording did not.", [Mismatch("question", NOTHING, asked)]
                )
        return len(self._answers) > answered

    def _check_question(self, question_id: str, asked: Tree) -> None:
        session, recorded = self._session, self._recorded.questions
        if question_id in recorded and not self._step.was_steered:
            shown = scrubbed(asked, session.left_out) if session.recording.is_redacted else asked
            if found := list(session.likeness.mismatches("question", recorded[question_id], shown)):
                raise Differs("It pauses with another question.", found)

    def _was_answered(self, question: Interrupt) -> bool:
        """Whether it must have been, although the recording does not say how."""
        recorded = self._recorded
        if not recorded.questions or not (self._step.committed or recorded.targets is not None):
            return False
        return question.id in recorded.questions or not self._session.has_notes

    def _find_original_texts(self, done: Done) -> bool:
        """Where nothing says what a text was before the code added to it, it is to be tried without that addition."""
        stand_ins = self._stand_ins
        if not stand_ins.given or (self._session.has_notes and not stand_ins.gave_in_node):
            return False
        written = [tree for _, tree in stored.pack_writes(done.writes, self._layout)]
        items = [item for tree in written for item in (tree if isinstance(tree, list) else [tree])]
        contents = [item.get("content") for item in items if isinstance(item, dict)]
        for key, given in stand_ins.given.items():
            if given in contents:
                continue
            if stand_ins.gave_in_node:
                self._session.doubt_step(
                    "The node changes what its model or tool gives, and the thread does not hold the original."
                )
            for content in contents:
                if (original := older.text_before_wrapping(given, content)) is not None:
                    self._texts[key] = original
        return bool(self._texts)

    def _judged(self, outcome: Outcome) -> Outcome | None:
        error_before = self._recorded.error
        match outcome:
            case Stopped(Unfinished()) if not self._step.committed:
                self._check_all_were_asked()
                return None
            case Stopped(Unfinished()):
                raise Lacking("A graph that this node calls did not finish, and the thread does not say why.")
            case Stopped(Stop() as stop):
                raise stop
            case Failed(error) if error_before and self._session.likeness.alike(error_before, repr(error)):
                return None
            case Failed(error) | Stopped(error):
                raise Differs("It fails.", [Mismatch("error", error_before or NOTHING, repr(error))])
            case Paused():
                return None
        self._check_all_were_asked()
        if self._is_live:
            self._stand_ins.tasks.check_all_were_called()
        if isinstance(outcome, Done) and not self._step.committed:
            self._check_uncommitted(outcome)
        return outcome

    def _check_all_were_asked(self) -> None:
        """The code that ran live must have asked all that it asked before. A tool's questions are its own."""
        task, recorded = self._task, self._recorded
        unasked = {*recorded.questions, *filter(QUESTION_ID.fullmatch, recorded.notes)} - self._asked
        if not unasked or self._step.was_steered:
            return
        is_tool = self._is_agent and task.node.name == TOOLS
        starts = [IN_ROUTERS, IN_NODE] if self._is_live and not is_tool else [IN_ROUTERS]
        count = len(unasked) + len(self._asked)
        own = {digest(task.id, start + number) for start in starts for number in range(count)}
        for question_id in sorted(unasked):
            value = recorded.questions.get(question_id, "(one that was answered)")
            reviewed = older.call_under_review(value) if is_tool else None
            if question_id in own or (reviewed and reviewed in self._stand_ins.call_ids()):
                raise Differs("It no longer pauses.", [Mismatch("question", value, NOTHING)])

    def _check_uncommitted(self, done: Done) -> None:
        """No checkpoint follows, so the task's own result is all that there is to compare."""
        task, recorded, session = self._task, self._recorded, self._session
        if recorded.error and not recorded.error.startswith(_ERRORS_OF_THE_STEP):
            alone = apply(task.run.plan, task.position, [done], ends_step=False, tentative=True)
            if not isinstance(alone, Rejected):  # or it was the reducer that failed, and still does
                raise Differs("It no longer fails.", [Mismatch("error", recorded.error, NOTHING)])
        if recorded.targets is None:
            return
        if self._is_live:
            unseen = {*task.run.hidden, *session.options.ignore}
            packed = stored.pack_writes(done.writes, self._layout)
            old: list[Tree] = [{name: tree} for name, tree in recorded.writes or () if name not in unseen]
            new: list[Tree] = [{name: tree} for name, tree in packed if name not in unseen]
            shown = scrubbed(new, ()) if session.recording.is_redacted else new
            if found := list(session.likeness.mismatches("writes", old, shown)):
                raise Differs("It writes something else.", found)
        names = sorted(name_of(target) for target in done.goto)
        if session.has_notes and not self._is_agent and names != sorted(recorded.targets):
            raise Differs("It goes elsewhere.", [Mismatch("next", [*recorded.targets], [*names])])
