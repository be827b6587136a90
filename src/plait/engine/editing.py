"""`update_state`: committing a step whose updates come from the caller, as if nodes had given them.

An edit may find a step half done. The updates of its finished tasks are kept, and come first. What
is due afterwards depends on the node that the edit is made as:

- As a task that was due, it completes that task, and the others stay due.
- As any other node, what follows that node replaces what was due. But a complete join and a deferred
  node do not follow from any one node, so they stay.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeAlias

from plait.checkpoint.journal import Journal
from plait.checkpoint.records import Progress, Record, Row, seal, seq_of
from plait.drivers import Driver
from plait.engine import stored
from plait.engine.apply import apply, apply_what_fits
from plait.engine.context import RunContext, TaskContext
from plait.engine.cursor import Cursor
from plait.engine.evidence import CARRIED, CHOSE
from plait.engine.executor import LOCAL
from plait.engine.fields import Rejected, equal
from plait.engine.loading import OpenStep, find, fork, load_checkpoint, open_step, storage_of
from plait.engine.opening import close_run, take_input
from plait.engine.outcomes import NOT_DUE, Done, Failed, Paused, Stopped, TaskMemory
from plait.engine.perform import perform
from plait.engine.plan import Program, program_at
from plait.engine.position import INPUT_STEP, NEW_THREAD, Position
from plait.engine.results import read_result
from plait.engine.scheduler import NOTHING_WAITING, Target, name_of
from plait.engine.settings import InvalidConfigError, RunOptions, Settings
from plait.errors import GraphInterrupt, InvalidUpdateError, ThreadBusyError
from plait.types import END, START, StateUpdate

_AS_INPUT, _AS_COPY = "__input__", "__copy__"

Change: TypeAlias = Callable[[RunContext, Cursor, Position], Awaitable[Position]]
"""Commits at least one checkpoint after a position."""


async def edit(
    program: Program,
    settings: Settings,
    enclosing: TaskContext | None,
    driver: Driver,
    steps: Sequence[Sequence[StateUpdate]],
) -> Record:
    """Commit each of `steps` in turn, and return the last checkpoint."""
    if not steps:
        raise InvalidConfigError("No supersteps provided.")
    if not all(steps):
        raise InvalidConfigError("No updates provided in a superstep.")
    changes = [partial(_take_step, step=step) for step in steps]
    return await commit_changes(program, settings, {}, enclosing, driver, changes)


async def commit_changes(
    program: Program,
    settings: Settings,
    options: RunOptions[object],
    enclosing: TaskContext | None,
    driver: Driver,
    changes: Sequence[Change],
) -> Record:
    """Take a turn at the thread, make `changes` from the checkpoint that `settings` name, and return the last."""
    namespace, storage = settings.checkpoint_ns, storage_of(program, enclosing)
    if (owner := program_at(program, namespace)) is None:
        names = "|".join(part.partition(":")[0] for part in namespace.split("|"))
        raise InvalidConfigError(
            f"Subgraph {names} not found. Only a subgraph that a node declares can be updated."
        )
    outer = enclosing and enclosing.run.cursor
    if outer and outer.journal.storage is storage and outer.journal.thread == settings.thread_id:
        raise ThreadBusyError(
            f"A node cannot update its own thread {settings.thread_id!r}. Return the update."
        )

    edited = Program(plan=owner.plan, name=owner.name, store=program.store)
    run = RunContext(edited, settings, options, driver, LOCAL, enclosing)
    run.namespace = tuple(filter(None, namespace.split("|")))
    journal = Journal(storage, settings.require_thread(), "async")
    cursor = run.cursor = Cursor(journal, namespace, run.layout, settings.stored_metadata())
    position = NEW_THREAD
    try:
        position = await journal.turn.take(partial(_load, run, cursor))
        for change in changes:
            position = await change(run, cursor, position)
    finally:
        await close_run(run, position)
    assert position.checkpoint
    return position.checkpoint


def _load(run: RunContext, cursor: Cursor) -> Position:
    journal = cursor.journal
    record, is_latest = find(cursor, run.settings.checkpoint_id)
    if record is None and cursor.namespace:
        raise InvalidConfigError(f"Subgraph {cursor.namespace!r} has not run on thread {journal.thread!r}.")
    if record is None:
        return NEW_THREAD
    cursor.parents, cursor.caller = record.parents, record.caller
    position = load_checkpoint(run.plan, cursor, record, with_progress=is_latest)

    # The subgraph's questions will get new ids, so the graphs around it must forget the old ones.
    asked = [tree for saved in cursor.progress.values() for tree in saved.interrupts]
    for namespace, checkpoint_id in record.parents.items():
        if asked and (enclosing := journal.log.find(namespace, checkpoint_id)):
            for key, saved in journal.log.progress(namespace, enclosing).items():
                saved.interrupts = [tree for tree in saved.interrupts if tree not in asked]
                journal.add(Row(namespace, seq_of(checkpoint_id), key, seal(saved)))
    return position


async def _take_step(
    run: RunContext, cursor: Cursor, position: Position, step: Sequence[StateUpdate]
) -> Position:
    updates = [StateUpdate(*update) for update in step]
    values, as_node, _ = updates[0]
    if as_node in (END, _AS_INPUT, _AS_COPY) and len(updates) > 1:
        raise InvalidUpdateError(f"An update as {as_node} must be alone in its superstep.")

    if as_node == _AS_INPUT:
        position = await take_input(run, position, values)
        cursor.put(stored.INPUT_KEY, Progress(stored.pack_writes(run.input_writes, run.layout)))
        return position
    if as_node == _AS_COPY:
        if position.checkpoint is None:
            raise InvalidUpdateError("There is no checkpoint to copy.")
        position = await cursor.off_loop(
            partial(fork, run, cursor, position, position.checkpoint, as_copy=True)
        )
        return await _take_step(run, cursor, position, values) if values else position
    if as_node == END and values is not None:
        raise InvalidUpdateError("An update as END clears the pending tasks, and takes None for its values.")

    pending = open_step(cursor, position)
    position = apply_what_fits(run.plan, position, pending.finished)
    cursor.credit(position.updates)
    if as_node == END:
        return cursor.commit(Position(position.values, [], NOTHING_WAITING, position.step + 1), "update")
    position = position._replace(
        values=run.layout.with_defaults(position.values), step=max(position.step, INPUT_STEP)
    )
    return await _as_nodes(run, cursor, position, pending, updates)


async def _as_nodes(
    run: RunContext, cursor: Cursor, position: Position, pending: OpenStep, updates: list[StateUpdate]
) -> Position:
    run.first_step = position.step + 1
    still_due = dict(pending.unfinished)
    edits: list[Done] = []
    whole_nodes: set[str] = set()  # an edit without a task id stands for all the tasks of its node
    for values, as_node, task_id in updates:
        if as_node is None and len(updates) > 1:
            raise InvalidUpdateError("as_node is required when applying multiple updates in one superstep.")
        name = as_node or await cursor.off_loop(partial(_last_writer, run, cursor, position))
        if name not in run.plan.nodes:
            raise InvalidUpdateError(f"Node {name} does not exist. {run.plan.nearest_node(name)}")
        task = _task_for(run, position, still_due, name, task_id)
        edits.append(await _as_result_of(task, values))
        still_due.pop(edits[-1].place, None)
        if task_id is None:
            whole_nodes.add(name)

    wiring = run.plan.wiring
    completes = any(done.place != NOT_DUE for done in edits)
    named = [target for done in edits for target in done.goto]
    kept: list[Target] = [target for target in still_due.values() if name_of(target) not in whole_nodes]
    if not completes:
        kept = [target for target in kept if isinstance(target, str) and target in wiring.deferred]
    passed: list[Done] = []  # the finished tasks, for their targets: their writes are in already
    named_again: list[Done] = []
    for done in pending.finished:
        goto = done.goto
        if not completes and any(equal(position.frontier[done.place], target) for target in named):
            named_again.append(done)
            goto = []
        elif not completes:
            goto = [
                to for to in goto if isinstance(to, str) and (to in wiring.arrivals or to in wiring.deferred)
            ]
        if done.node in run.plan.nodes:
            passed.append(Done(done.node, (), goto, done.place))

    first = edits[0]._replace(goto=[*kept, *edits[0].goto])
    after = apply(run.plan, position, [first, *edits[1:], *passed])
    if isinstance(after, Rejected):
        raise after.error
    cursor.credit(after.updates[: len(edits)])
    after = cursor.commit(after, "update")
    _mark_finished(cursor, after, [(position.frontier[done.place], done) for done in named_again])
    return after


def _task_for(
    run: RunContext, position: Position, due: dict[int, Target], name: str, task_id: str | None
) -> TaskContext:
    """The due task that an edit completes, or else one that stands outside the frontier."""
    node = run.plan.nodes[name]
    candidates = (TaskContext(run, node, position, place) for place in due if name_of(due[place]) == name)
    task = next((each for each in candidates if task_id in (None, each.id)), TaskContext(run, node, position))
    task.alone = False
    return task


async def _as_result_of(task: TaskContext, values: object) -> Done:
    outcome = read_result(task, values)
    if isinstance(outcome, Done):
        task.returned = outcome._replace(
            writes=task.run.layout.screened(outcome.writes, task.position.values)
        )
        match await perform(task):
            case Done() as done:
                return done
            case Failed(error) | Stopped(error):
                raise error
            case Paused(interrupts):
                raise GraphInterrupt(interrupts)
    raise InvalidUpdateError("An edit cannot hand off to a parent graph. Edit that graph's state instead.")


def _mark_finished(cursor: Cursor, position: Position, finished: list[tuple[Target, Done]]) -> None:
    """A task that had finished does not run a second time because the edit names it again."""
    for place, target in enumerate(position.frontier):
        for index, (earlier, done) in enumerate(finished):
            if equal(earlier, target):
                memory = TaskMemory(None, (), {CARRIED: True, CHOSE: len(done.goto)}, None)
                cursor.save_task(str(place), Done(done.node, (), done.goto), memory)
                del finished[index]
                break


def _last_writer(run: RunContext, cursor: Cursor, position: Position) -> str:
    cursor.journal.flush()
    for record in cursor.journal.log.lineage(cursor.namespace, position.checkpoint):
        writers = {task.node for task in record.finished if task.node in run.plan.nodes}
        if record.source == "update" and record.finished:
            writers &= {record.finished[-1].node}
        if len(writers) > 1:
            raise InvalidUpdateError(
                f"Ambiguous update, specify as_node: {' and '.join(sorted(writers))} ran last."
            )
        if writers:
            return writers.pop()
    return START
