"""Where a run begins: with new input, where it left off, or with a command. And how it lets go."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from plait.engine.answers import read_answers
from plait.engine.apply import apply_command, apply_what_fits
from plait.engine.context import RunContext
from plait.engine.events import InputTaken
from plait.engine.fields import Rejected
from plait.engine.outcomes import COMMAND_AUTHOR, Done, Write
from plait.engine.position import NEW_THREAD, Position, Start
from plait.engine.results import as_list
from plait.engine.rewiring import check_can_go_on
from plait.engine.routing import checked_targets
from plait.engine.scheduler import Target, rank, without_due_work
from plait.errors import EmptyInputError, InvalidResumeError, InvalidUpdateError
from plait.reducers import as_input_messages
from plait.types import START, Command

if TYPE_CHECKING:
    from plait.checkpoint.journal import Journal


async def open_run(run: RunContext, value: object, lists_writes: bool, journal: Journal | None) -> Start:
    if type(value) is Start:  # a replay begins wherever its recording says
        return value
    start = Start(NEW_THREAD)
    if _is_saved(run):
        from plait.engine import loading

        cursor = run.cursor = loading.new_cursor(run, lists_writes, journal)
        resuming = value is None or isinstance(value, Command)
        start = await loading.load_start(run, cursor, resuming=resuming, lists_writes=lists_writes)
        if start.resumed:
            step = loading.open_step(cursor, start.position)
            named = [target for done in step.finished for target in done.goto]
            check_can_go_on(run.plan, run.settings.thread_id, start.position, named)
            if isinstance(value, Command) and _answers_questions(value):
                run.answers = read_answers(value.resume, [question.id for question in step.questions])

    if isinstance(value, Command):
        return start._replace(position=await _take_command(run, start, value))
    if start.resumed:
        return start
    if value is None:
        raise EmptyInputError(f"Received no input for {START}, and there is no saved run to resume.")
    return Start(await take_input(run, start.position, value))


def _is_saved(run: RunContext) -> bool:
    if run.parent:
        return run.parent.run.cursor is not None and run.program.checkpointer is not False
    return bool(run.program.checkpointer)


def _answers_questions(command: Command[str]) -> bool:
    """A command that says nothing at all answers with None."""
    return command.resume is not None or (command.update is None and not command.goto)


async def take_input(run: RunContext, position: Position, value: object) -> Position:
    """Drop whatever step was unfinished, and make the input the result of the START task."""
    cursor = run.cursor
    if cursor and cursor.progress:
        from plait.engine.loading import open_step

        # The caller of a paused run has seen the updates of its finished tasks, so they must not vanish.
        if (step := open_step(cursor, position)).questions:
            position = apply_what_fits(run.plan, position, step.finished)
            cursor.credit(position.updates)

    run.input_writes = [] if value is None else _input_writes(run, position, value)
    values = {name: value for name, value in position.values.items() if name not in run.layout.per_run}
    position = Position(
        run.layout.with_defaults(values, (name for name, _ in run.input_writes)),
        [START],
        without_due_work(run.plan.wiring, position.waiting),
        position.step + 1,
    )
    if cursor:
        position = cursor.commit(position, "input")
    await run.tell(InputTaken(position))
    return position


def _input_writes(run: RunContext, position: Position, value: object) -> list[Write]:
    layout = run.layout
    # A subgraph is given all of its parent's state, so fields that it does not know are no mistake.
    writes = layout.accept_input(value, quiet=run.parent is not None)
    if run.parent is None and (run_id := run.settings.configurable.get("run_id")):
        for index, (name, item) in enumerate(writes):
            history = position.values.get(name, [])
            if layout.specs[name].holds_messages and isinstance(history, list):
                with suppress(ValueError, NotImplementedError):  # no UUID, or no messages
                    writes[index] = name, as_input_messages(item, run_id, name, history)
    # A subgraph that is a node is given what its parent has saved already. Its nodes' writes must mend that.
    if run.parent and run.parent.node.on_send:
        return layout.prepare(writes)
    return layout.screened(layout.prepare(writes), position.values)


async def _take_command(run: RunContext, start: Start, command: Command[str]) -> Position:
    if command.graph is not None:
        raise InvalidUpdateError("There is no parent graph for a Command given as input.")
    if _answers_questions(command) and run.cursor is None:
        raise InvalidResumeError("Cannot use Command(resume=...) without checkpointer: compile with one.")
    if _answers_questions(command) and not start.resumed:
        raise InvalidResumeError(
            f"Thread {run.settings.thread_id!r} has no run to resume. Check its thread_id."
        )
    if command.update is None and not command.goto:
        return start.position

    position = start.position if start.resumed else await take_input(run, start.position, None)
    writes = [] if command.update is None else run.layout.declared(command.update, COMMAND_AUTHOR)
    targets = checked_targets(run.plan, COMMAND_AUTHOR, as_list(command.goto))
    not_due_yet: list[Target] = []
    # Deferred nodes come last, so that they wait for the command's other targets too.
    for target in sorted(targets, key=lambda each: (run.plan.wiring.is_deferred(each), rank(each))):
        if not isinstance(target, str) or target not in (*position.frontier, *not_due_yet):
            not_due_yet.append(target)
    writes = run.layout.screened(run.layout.prepare(writes), position.values)
    update = Done(COMMAND_AUTHOR, writes, not_due_yet)
    after = apply_command(run.plan, position, update)
    if isinstance(after, Rejected):
        raise after.error
    if run.cursor:
        from plait.engine.loading import save_command

        save_command(run.cursor, update)
        if not position.frontier:  # a finished thread has no open step whose progress could hold it
            return run.cursor.commit(after._replace(step=after.step + 1), "update")
    return after


async def close_run(run: RunContext, position: Position) -> None:
    run.closed = True
    cursor = run.cursor
    if cursor is None:
        return
    cursor.journal.has_events(run)  # its last step may have been cut short
    if run.input_refused:
        await cursor.off_loop(cursor.journal.turn.end)  # nothing is written, so even a pause is kept
        return
    try:
        cursor.close(keep=run.parent is None or run.keeps_state or bool(position.frontier))
    finally:
        if run.parent is None and cursor.journal.stores_events:
            cursor.journal.close()  # its last write is its owner's, after the observers have heard the end
        elif run.parent is None:
            await cursor.off_loop(cursor.journal.close)
