"""The engine's executor for a run that may have begun in another attempt.

To the engine, a later attempt is a resumed run. That is not quite right: resuming passes a breakpoint,
tells the stream of finished tasks again, restarts the recursion limit, and has lost the answers that the
run came with. So each graph and subgraph leaves a note of where the run began in it, and a later
attempt goes on from that as if nothing had happened.
"""

from __future__ import annotations

from collections.abc import Sequence

from plait.codec import pack, unpack
from plait.engine.answers import Answers
from plait.engine.context import Executor, RunContext, TaskContext
from plait.engine.executor import LOCAL
from plait.engine.outcomes import Outcome
from plait.engine.position import Start
from plait.engine.scheduler import name_of
from plait.errors import GraphInterrupt
from plait.runs.formats import ROOT, Note, Opening
from plait.runs.journal import RunJournal
from plait.types import START


class RejoiningExecutor:
    """For one graph of a run, whose tasks it carries out in this process. Each subgraph gets its own."""

    def __init__(self, journal: RunJournal) -> None:
        self.journal, self.notes = journal, journal.fence.claim.notes
        self.graph_run: RunContext | None = None

    async def begin(self, run: RunContext, start: Start) -> Start:
        self.graph_run, position = run, start.position
        takes_input, key = START in position.frontier[:1], self.note_key(run)
        opening = self.notes[key].opening if key in self.notes and start.resumed else None
        if opening is None and position.checkpoint:
            answers = None
            if run.answers and run.parent is None:
                answers = pack(list(run.answers), "The answer to an interrupt")
            going_back_to = {} if run.parent else dict(run.going_back_to)
            first = Opening(position.checkpoint.id, position.step + takes_input, answers, going_back_to)
            self.journal.add_note(key, Note(first))
            self.stands_at(run, first)
        if run.parent is None:
            self.journal.start(takes_input=takes_input)
        return self._rejoin(run, start, opening) if opening else start

    def note_key(self, run: RunContext) -> str:
        # A task may call several subgraphs, and one that keeps its state has no task id in its namespace.
        return f"{run.parent.id} {'|'.join(run.namespace)}" if run.parent else ROOT

    def stands_at(self, run: RunContext, opening: Opening) -> None:
        """The next step is the one that the run began with."""

    def _rejoin(self, run: RunContext, start: Start, opening: Opening) -> Start:
        position = start.position
        assert position.checkpoint
        has_moved = position.checkpoint.id != opening.checkpoint
        if opening.answers:
            by_id, unaddressed = unpack(opening.answers, "The answer to an interrupt")
            run.answers = Answers(by_id, [] if has_moved else unaddressed)
        if not has_moved:
            run.going_back_to.update(opening.checkpoint_map)
            self.stands_at(run, opening)
        # Resuming passes a breakpoint, but only the one that the run began at.
        elif any(task.node in run.pause_after for task in position.checkpoint.finished) or any(
            name_of(target) in run.pause_before for target in position.frontier
        ):
            raise GraphInterrupt
        return start._replace(rejoined=True, steps_taken=max(position.step - opening.step, 0))

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        return await LOCAL.run(tasks)

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        await LOCAL.back_off(task, error, seconds)

    def for_subgraph(self, task: TaskContext) -> Executor:
        return self.for_call()

    def for_call(self) -> Executor:
        return RejoiningExecutor(self.journal)
