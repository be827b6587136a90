"""Taking one task to its outcome in a replay, through the engine's own `perform`.

A node that does not run live is given its recorded result, so that only its routers are left to run.
A live task that pauses has its question compared, and runs again with the recorded answer, just as it
did when it was resumed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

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
from plait.replay.stand_ins import StandIns, recorded_tasks
from plait.types import START, Interrupt


class Performance:
    def __init__(
        self,
        session: Session,
        task: TaskContext,
        recorded: Task,
        chosen: Sequence[Target],
        entrance: Callable[[], Executor],
        *,
        committed: bool,
        only_routers: bool = False,
    ) -> None:
        self._session, self._task, self._recorded = session, task, recorded
        self._chosen, self._entrance, self._committed = chosen, entrance, committed
        self._answers: dict[str, object] = {}
        self._asked: set[str] = set()
        self._texts: dict[str, str] = {}
        self._stand_ins = self._new_stand_ins()
        self._has_result = only_routers or task.node.name == START
        self.is_live = not self._has_result and self._runs_live()
        self.doubt: str | None = None

    def _new_stand_ins(self) -> StandIns:
        return StandIns(self._session, self._task, self._recorded, self._chosen, self._entrance, self._texts)

    def _runs_live(self) -> bool:
        task, run = self._task, self._task.run
        if HANDLED in self._recorded.notes:
            return False
        if (
            run.program.kind == "agent"
            or task.node.on_send
            or self._session.runs_live(task.node.name, run.namespace)
        ):
            return True
        # An entrypoint's function does what routers do in a graph, if it leaves the work to tasks.
        return PREVIOUS in run.layout.fields and bool(recorded_tasks(self._recorded))

    async def outcome(self) -> Outcome | None:
        """None if the recorded task came to no result, and today's gets as far. Raises `Stop`."""
        task, recorded = self._task, self._recorded
        if not self.is_live and not self._has_result:
            if recorded.writes is None:
                return None
            if left := self._give_recorded_result():
                return left
        task.run.answers = Answers(self._answers, [])
        returned = task.returned
        outcome = await self._with_answers()
        if isinstance(outcome, Done) and self.is_live and self._unwrap_given_texts(outcome):
            task.returned = returned
            outcome = await self._with_answers()
        return self._judged(outcome)

    def _give_recorded_result(self) -> ToParent | None:
        task, recorded, layout = self._task, self._recorded, self._task.run.layout
        if PREVIOUS in layout.fields and HANDLED not in recorded.notes:
            raise Lacking(
                f"The thread holds no task results for the entrypoint {task.node.name!r}, so nothing can be "
                "checked unless it runs. Name it as live."
            )
        if recorded.left_out:
            self._session.doubt(left_out_doubt(recorded.left_out))
        writes = layout.prepare(stored.unpack_writes(recorded.writes or (), layout))
        if recorded.handoff:
            return ToParent(unpack(recorded.handoff, "A handoff", stored.classes_of(layout)), writes)
        task.returned = Done(task.node.name, writes, self._chosen, task.place, raw=writes)
        if HANDLED in recorded.notes:
            task.handling = PlaitError("The recorded result is that of the node's error handler.")
        return None

    async def _with_answers(self) -> Outcome:
        task = self._task
        while True:
            self._stand_ins = task.substitute = self._new_stand_ins()
            task.count_from(IN_NODE)
            task.dropped, task.futures = False, ()
            task.pushed = self._stand_ins.measurements() if self.is_live else ()
            self._session.refusal = None
            outcome = await perform(task)
            if self._session.refusal:
                raise self._session.refusal if self._recorded.writes is not None else Unfinished()
            if not isinstance(outcome, Paused) or not self._answer(outcome.interrupts):
                return outcome

    def _answer(self, questions: Sequence[Interrupt]) -> bool:
        """Whether the recording has an answer to any of them."""
        recorded, layout = self._recorded, self._task.run.layout
        answered = len(self._answers)
        for question in questions:
            self._asked.add(question.id)
            asked = pack(question.value, "The value given to interrupt()")
            if question.id in recorded.questions:
                shown = scrubbed(asked, self._session.left_out) if self._session.recording.left_out else asked
                if found := list(
                    self._session.likeness.mismatches("question", recorded.questions[question.id], shown)
                ):
                    raise Differs("It pauses with another question.", found)
            answer = recorded.notes.get(question.id, NOTHING)
            if (
                answer is NOTHING
                and recorded.questions
                and recorded.writes is not None
                and self._is_past(question)
            ):
                messages = pack(self._task.position.values.get("messages"))
                if (answer := older.review_decisions(asked, recorded, messages)) is NOTHING:
                    raise Lacking("The thread does not hold the answer to the question that was asked here.")
            if answer is not NOTHING:
                self._answers[question.id] = unpack(answer, "An answer", stored.classes_of(layout))
            elif question.id not in recorded.questions:
                if recorded.writes is None and not recorded.questions and not recorded.error:
                    raise Unfinished
                raise Differs(
                    "It pauses, where the recording did not.", [Mismatch("question", NOTHING, asked)]
                )
        return len(self._answers) > answered

    def _is_past(self, question: Interrupt) -> bool:
        """Whether it must have been answered, although the recording does not say how."""
        is_finished = self._committed or self._recorded.targets is not None
        return is_finished and (question.id in self._recorded.questions or not self._session.has_notes)

    def _unwrap_given_texts(self, done: Done) -> bool:
        """Where nothing says what a text was before the code added to it, try it without that addition."""
        stand_ins = self._stand_ins
        if not stand_ins.given or (self._session.has_notes and not stand_ins.gave_in_node):
            return False
        written = [pack(value) for name, value in done.writes if name not in self._task.run.layout.untracked]
        items = [item for tree in written for item in (tree if isinstance(tree, list) else [tree])]
        contents = [item.get("content") for item in items if isinstance(item, dict)]
        for key, message in stand_ins.given.items():
            given = cast("dict[str, Tree]", message).get("content")
            if given in contents:
                continue
            if stand_ins.gave_in_node:
                self.doubt = "The node changes what its model or tool gives, and the thread does not hold the original."
            for content in contents:
                if isinstance(given, str) and isinstance(content, str):
                    if (original := older.text_before_wrapping(given, content)) is not None:
                        self._texts[key] = original
        return bool(self._texts)

    def _judged(self, outcome: Outcome) -> Outcome | None:
        recorded = self._recorded
        self.doubt = self.doubt or self._stand_ins.doubt
        match outcome:
            case Stopped(Unfinished()) if not self._committed:
                self._check_questions()
                return None
            case Stopped(Unfinished()):
                raise Lacking("A graph that this node calls did not finish, and the thread does not say why.")
            case Stopped(Stop() as stop):
                raise stop
            case Failed(error) if recorded.error and self._session.likeness.alike(
                recorded.error, repr(error)
            ):
                return None
            case Failed(error) | Stopped(error):
                raise Differs("It fails.", [Mismatch("error", recorded.error or NOTHING, repr(error))])
            case Paused():
                return None
        self._check_questions()
        if (
            uncalled := recorded_tasks(recorded).keys() - self._stand_ins.tasks_called
            if self.is_live
            else None
        ):
            names = recorded_tasks(recorded)
            raise Differs(
                "A task is no longer called.", [Mismatch("task", names[p], NOTHING) for p in sorted(uncalled)]
            )
        if isinstance(outcome, Done) and not self._committed:
            self._check_uncommitted(outcome)
        return outcome

    def _check_questions(self) -> None:
        """The code that ran live must have asked all that it asked before. A tool's questions are its own."""
        task, recorded = self._task, self._recorded
        known = {*recorded.questions, *filter(QUESTION_ID.fullmatch, recorded.notes)} - self._asked
        if not known:
            return
        is_tool = task.node.name == TOOLS and task.run.program.kind == "agent"
        starts = [IN_ROUTERS, IN_NODE] if self.is_live and not is_tool else [IN_ROUTERS]
        count = len(known) + len(self._asked)
        own = {digest(task.id, start + number) for start in starts for number in range(count)}
        for question_id in sorted(known):
            value = recorded.questions.get(question_id, "(one that was answered)")
            is_review = is_tool and isinstance(value, dict) and value.get("type") == "tool_approval"
            if question_id in own or (is_review and value.get("tool_call_id") in self._stand_ins.call_ids()):  # type: ignore[union-attr]
                raise Differs("It no longer pauses.", [Mismatch("question", value, NOTHING)])

    def _check_uncommitted(self, done: Done) -> None:
        """No checkpoint follows, so the task's own result is all that there is to compare."""
        task, recorded, likeness = self._task, self._recorded, self._session.likeness
        if recorded.error and not recorded.error.startswith(("InvalidUpdateError", "SerializationError")):
            alone = apply(task.run.plan, task.position, [done], ends_step=False, tentative=True)
            if not isinstance(alone, Rejected):  # or it was the reducer that failed, and still does
                raise Differs("It no longer fails.", [Mismatch("error", recorded.error, NOTHING)])
        if recorded.targets is None:
            return
        if self.is_live:
            hidden = task.run.hidden
            old: list[Tree] = [{name: tree} for name, tree in recorded.writes or () if name not in hidden]
            packed = stored.pack_writes(done.writes, task.run.layout)
            new: list[Tree] = [{name: tree} for name, tree in packed if name not in hidden]
            if found := list(likeness.mismatches("writes", old, new)):
                raise Differs("It writes something else.", found)
        names = sorted(name_of(target) for target in done.goto)
        is_comparable = self._session.has_notes and task.run.program.kind != "agent"
        if is_comparable and names != sorted(recorded.targets):
            raise Differs("It goes elsewhere.", [Mismatch("next", list(recorded.targets), list(names))])


def left_out_doubt(names: Sequence[str]) -> str:
    return (
        f"The file leaves out the private field {', '.join(map(repr, names))}, which may be the cause. "
        "Export the thread with --include-private."
    )
