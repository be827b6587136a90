"""Finding the checkpoint that a run or an edit starts from. Loaded only if there is a checkpointer.

A root run takes its turn at the thread, and loads the latest checkpoint or the one that its config
names. Going on from an earlier one makes a fork. A subgraph shares its parent's turn, and looks for
checkpoints of its own only if it may have run before.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from plait.checkpoint.base import BaseCheckpointSaver, refuse_ignored_overrides
from plait.checkpoint.journal import Journal
from plait.checkpoint.records import Progress, Record
from plait.checkpoint.storage import Storage
from plait.engine import stored
from plait.engine.apply import apply_command
from plait.engine.context import RunContext, TaskContext
from plait.engine.cursor import Cursor
from plait.engine.evidence import SAW
from plait.engine.fields import Rejected
from plait.engine.holding import ThreadHold
from plait.engine.outcomes import COMMAND_AUTHOR, Done
from plait.engine.plan import Plan, Program
from plait.engine.position import NEW_THREAD, Position, Start
from plait.engine.rewiring import refit_targets, refit_waiting
from plait.engine.scheduler import Target, name_of
from plait.engine.settings import NoCheckpointerError
from plait.errors import EmptyInputError, ThreadBusyError
from plait.types import START, Interrupt


def check_checkpointer(checkpointer: object) -> None:
    if checkpointer is None or isinstance(checkpointer, bool):
        return
    if isinstance(checkpointer, BaseCheckpointSaver):
        refuse_ignored_overrides(checkpointer)
        return
    kind = f"{type(checkpointer).__module__}.{type(checkpointer).__qualname__}"
    raise TypeError(
        f"Invalid checkpointer provided: {kind}. Use InMemorySaver, SqliteSaver or PostgresSaver from "
        "plait.checkpoint, or subclass its BaseCheckpointSaver. Checkpointers written for LangGraph store "
        "another format. `plait threads import` copies their threads from SQLite or PostgreSQL."
    )


def storage_of(program: Program, enclosing: TaskContext | None = None) -> Storage:
    """The graph's own checkpointer, or else that of the run in which it is being called."""
    check_checkpointer(program.checkpointer)
    if isinstance(program.checkpointer, BaseCheckpointSaver):
        return program.checkpointer
    if enclosing and enclosing.run.cursor:
        return enclosing.run.cursor.journal.storage
    raise NoCheckpointerError("No checkpointer set. Compile the graph with one to keep its state.")


def new_cursor(run: RunContext, lists_writes: bool, journal: Journal | None) -> Cursor:
    """For a root run this joins the queue for the thread, so the run must be closed."""
    metadata, namespace = run.settings.stored_metadata(), "|".join(run.namespace)
    is_agent = run.program.kind == "agent"
    if run.parent and (above := run.parent.run.cursor):
        if namespace in above.journal.open_namespaces:
            raise ThreadBusyError(
                f"Subgraph {namespace!r} keeps its state (checkpointer=True), so it cannot run twice at once."
            )
        above.journal.open_namespaces.add(namespace)
        return Cursor(
            above.journal,
            namespace,
            run.layout,
            metadata,
            above=above,
            caller=run.parent.id,
            lists_writes=lists_writes,
            is_agent=is_agent,
        )
    journal = journal or Journal(storage_of(run.program), run.settings.require_thread(), run.durability)
    cursor = Cursor(journal, namespace, run.layout, metadata, is_agent=is_agent)
    cursor.had_context = run.had_context
    return cursor


async def load_start(run: RunContext, cursor: Cursor, *, resuming: bool, lists_writes: bool) -> Start:
    """Where the thread stands. It is `resumed` if the run goes on from there, without new input."""
    if run.parent is None:
        start = await cursor.journal.turn.take(partial(_load_root, run, cursor, resuming))
        run.driver.keep_for_reader(ThreadHold(cursor))
        return start
    if run.parent.revisited or run.parent.attempt > 1 or run.keeps_state:
        return await cursor.off_loop(partial(_load_subgraph, run, cursor, run.parent, lists_writes))
    return Start(NEW_THREAD)


def find(cursor: Cursor, checkpoint_id: str | None) -> tuple[Record | None, bool]:
    record, is_latest = cursor.find(checkpoint_id)
    if record is None and not is_latest:
        raise EmptyInputError(
            f"Thread {cursor.journal.thread!r} has no checkpoint {checkpoint_id!r}. It may have been pruned."
        )
    return record, is_latest


def _load_root(run: RunContext, cursor: Cursor, resuming: bool) -> Start:
    settings, wanted = run.settings, run.going_back_to
    wanted.update(settings.checkpoint_map)
    if settings.checkpoint_id:
        wanted[settings.checkpoint_ns] = settings.checkpoint_id
    record, is_latest = find(cursor, wanted.pop("", None))
    if record is None:
        return Start(NEW_THREAD)
    # Going back inside a subgraph is going back in this graph too.
    for namespace, checkpoint_id in wanted.items():
        head = cursor.journal.log.head(namespace)
        is_latest = is_latest and head is not None and head.id == checkpoint_id

    position = load_checkpoint(
        run.plan, cursor, record, with_progress=is_latest and (resuming or bool(record.next))
    )
    if resuming and not is_latest:
        position = fork(run, cursor, position, record)
    return Start(position, resumed=resuming)


def _load_subgraph(run: RunContext, cursor: Cursor, parent: TaskContext, lists_writes: bool) -> Start:
    cursor.journal.flush()
    log, namespace = cursor.journal.log, cursor.namespace
    wanted = run.going_back_to.pop(namespace, None) if parent.revisited else None
    record, is_latest = find(cursor, wanted)
    if record is None:
        return Start(NEW_THREAD)
    is_this_call = is_latest and record.parents == cursor.parents and record.caller == cursor.caller

    if not is_this_call and not wanted:
        root_checkpoint = list(parent.lineage())[-1].position.checkpoint
        earlier = run.keeps_state and root_checkpoint and log.latest_on_branch(namespace, root_checkpoint)
        return Start(
            load_checkpoint(run.plan, cursor, earlier, with_progress=False) if earlier else NEW_THREAD
        )
    if is_this_call and record.next == [START]:
        saved_input = log.progress(namespace, record).get(stored.INPUT_KEY, Progress())
        if saved_input.writes is None:  # it was refused, or the process died before it was saved
            return Start(load_checkpoint(run.plan, cursor, record, with_progress=False))

    position = load_checkpoint(run.plan, cursor, record, with_progress=is_this_call)
    written = stored.writes_so_far(log, namespace, record, run.layout) if lists_writes else []
    written += [write for command in position.updates for write in command.writes]
    if not is_this_call:
        position = fork(run, cursor, position, record)
    return Start(position, resumed=True, written=written)


def load_checkpoint(plan: Plan, cursor: Cursor, record: Record, *, with_progress: bool) -> Position:
    """`with_progress` also brings back what had been done in the step after it."""
    position = cursor.load(record, may_be_edited=any(node.may_edit_state for node in plan.nodes.values()))
    position = position._replace(values=plan.layout.with_defaults(position.values))
    if plan.wiring.joins:
        finished = {task.node for task in record.finished}
        position = position._replace(waiting=refit_waiting(plan.wiring, position, finished))
    if not with_progress:
        return position

    cursor.load_progress()
    for progress in cursor.progress.values():
        progress.goto = refit_targets(plan.wiring, progress.goto)
    commanded = after_saved_commands(plan, position, cursor.progress.get(stored.COMMAND_KEY))
    if isinstance(commanded, Rejected):
        raise commanded.error
    cursor.credit(commanded.updates)
    return commanded


def after_saved_commands(plan: Plan, position: Position, saved: Progress | None) -> Position | Rejected:
    """Commands given as input make no checkpoint of their own, so they are applied on each load."""
    if saved is None:
        return position
    goto = [stored.unpack_target(target, {}) for target in saved.goto]
    command = Done(COMMAND_AUTHOR, stored.unpack_writes(saved.writes or (), plan.layout), goto)
    return apply_command(plan, position, command)


def save_command(cursor: Cursor, command: Done) -> None:
    earlier = cursor.progress.get(stored.COMMAND_KEY, Progress())
    writes = [*(earlier.writes or ()), *stored.pack_writes(command.writes, cursor.layout)]
    goto = [*earlier.goto, *(stored.pack_target(target, {}, cursor.layout) for target in command.goto)]
    for key, saved in list(cursor.progress.items()):
        if command.writes and key.isdigit() and saved.routed and SAW not in saved.answers:
            saved.answers[SAW] = len(earlier.writes or ())
            cursor.put(key, saved)
    cursor.put(stored.COMMAND_KEY, Progress(writes, goto))
    cursor.credit([command])


def fork(
    run: RunContext, cursor: Cursor, position: Position, record: Record, *, as_copy: bool = False
) -> Position:
    """Start a new branch whose tasks keep their ids, so interrupt ids and subgraph namespaces still fit."""
    log, namespace = cursor.journal.log, cursor.namespace
    if START in position.frontier:
        if saved := log.progress(namespace, record).get(stored.INPUT_KEY):
            run.input_writes = stored.unpack_writes(saved.writes or (), run.layout)
        elif following := log.successor(namespace, record):
            inputs = [task for task in following.finished if task.node == START]
            if inputs:
                run.input_writes = stored.unpack_writes(
                    log.writes(namespace, following, inputs[0]), run.layout
                )
    branch = position._replace(step=record.step + 1)
    return cursor.commit(branch, "fork", origin=record.origin or record.id, as_copy=as_copy)


class OpenStep(NamedTuple):
    """The step after a position, as far as an earlier run got with it."""

    finished: list[Done]
    unfinished: dict[int, Target]  # by place
    questions: list[Interrupt]  # that the unfinished tasks are waiting on


def open_step(cursor: Cursor, position: Position) -> OpenStep:
    step = OpenStep([], {}, [])
    for place, target in enumerate(position.frontier):
        outcome, memory = cursor.saved_task(str(place), name_of(target), place) or (None, None)
        if isinstance(outcome, Done):
            step.finished.append(outcome)
        else:
            step.unfinished[place] = target
            if memory and outcome is None:
                step.questions.extend(memory.interrupts)
    return step
