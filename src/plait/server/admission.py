"""Accepting a run: everything that is checked before the server promises to see it through."""

from __future__ import annotations

from functools import partial
from typing import Any
from uuid import uuid4

from starlette.exceptions import HTTPException

from plait.databases import Transaction
from plait.errors import suggest
from plait.graph.compiled import CompiledStateGraph
from plait.server import run_table, thread_table
from plait.server.bodies import Checkpoint, Command, RunCreate, Send
from plait.server.executor import RunSpec
from plait.server.graphs import Graph
from plait.server.privacy import Screen, check_can_share_thread
from plait.server.replies import assistant_id
from plait.server.routing import Call
from plait.server.stream_format import engine_mode
from plait.server.tables import RunRow, ThreadRow, from_text, timestamp, to_text
from plait.types import END, START

_SERVER_KEYS = ("thread_id", "run_id", "task_id", "assistant_id", "graph_id")
_SERVER_PREFIXES = ("__", "langgraph_", "checkpoint_")


def _is_reserved(key: str) -> bool:
    return key in _SERVER_KEYS or key.startswith(_SERVER_PREFIXES)


def address_of(
    graph: Graph, thread_id: str, at: Checkpoint, checkpoint_id: str | None = None
) -> dict[str, Any]:
    """The config keys that lead to a checkpoint of this thread."""
    if at.thread_id not in (None, thread_id):
        raise HTTPException(422, f"That checkpoint is not one of thread {thread_id!r}.")
    if (
        at.checkpoint_ns and not Screen(graph, at.checkpoint_ns).is_declared
    ):  # what is private there is unknown
        raise HTTPException(404, f"The graph declares no subgraph at {at.checkpoint_ns[:100]!r}.")
    address = {
        "checkpoint_ns": at.checkpoint_ns,
        "checkpoint_id": checkpoint_id or at.checkpoint_id,
        "checkpoint_map": at.checkpoint_map,
    }
    return {key: value for key, value in address.items() if value}


async def start_thread(call: Call, row: ThreadRow, *, chosen: bool) -> bool:
    """Returns whether the thread is new. A `chosen` id may be another key's, or another program's."""
    in_use = await call.off_loop(call.graphs.checkpointer.namespaces, row.thread_id) if chosen else []
    if not in_use and await call.writer.write(row.thread_id, partial(thread_table.insert, row)):
        return True
    if await call.off_loop(thread_table.find, call.database, call.owner, row.thread_id):
        return False
    raise HTTPException(409, f"The id {row.thread_id!r} cannot be used. Choose another, such as a new UUID.")


async def check_graph_fits(call: Call, thread: ThreadRow, graph_id: str, graph: Graph) -> None:
    for other_id in from_text(thread.graph_ids):
        if other_id != graph_id:
            async with call.graph_of(thread, other_id) as (other, _):
                check_can_share_thread(graph, other)


def note_graph(checked: ThreadRow, graph_id: str, configurable: Any, transaction: Transaction) -> None:
    """Lock the thread and make `graph_id` its graph, unless another has come since it was `checked`."""
    row = thread_table.lock(
        checked.owner, checked.thread_id, transaction, hidden_too=bool(checked.expires_at)
    )
    others = [name for name in from_text(row.graph_ids) if name != graph_id]
    if not set(others) <= set(from_text(checked.graph_ids)):
        raise HTTPException(409, "Another graph has just begun to use this thread. Try again.")
    metadata = from_text(row.metadata) | {"graph_id": graph_id, "assistant_id": assistant_id(graph_id)}
    thread_table.update(
        row.thread_id,
        transaction,
        graph_ids=to_text([*others, graph_id]),
        metadata=to_text(metadata),
        configurable=to_text(configurable or {}),
    )


def _config(body: RunCreate, server_keys: dict[str, Any]) -> dict[str, Any]:
    given = body.config
    for key, value in given.configurable.items():
        if _is_reserved(key) and value not in (None, "", server_keys.get(key)):
            raise HTTPException(
                422, f"The server sets config.configurable[{key[:100]!r}] itself. Leave it out."
            )
    # A client that is itself a graph passes on its own run's metadata, so those keys are only dropped.
    configurable, metadata = (
        {key: value for key, value in each.items() if not _is_reserved(key)}
        for each in (given.configurable, given.metadata | body.metadata)
    )
    scalars = {
        name: getattr(given, name) for name in ("tags", "recursion_limit", "max_concurrency", "run_name")
    }
    return {
        "configurable": configurable | server_keys,
        "metadata": metadata,
        **{name: value for name, value in scalars.items() if value},
    }


def _command(command: Command, graph: Graph, screen: Screen) -> dict[str, Any]:
    targets = [command.goto] if isinstance(command.goto, str | Send) else command.goto or []
    if command.resume is None and command.update is None and not targets:
        raise HTTPException(422, "A command needs resume, update or goto.")
    nodes = graph.nodes.keys() - {START}
    for name in (target.node if isinstance(target, Send) else target for target in targets):
        if name not in nodes and name != END:
            raise HTTPException(422, f"There is no node {name[:100]!r}. {suggest(name[:100], nodes)}")
    update = screen.checked_update(command.update)
    return {
        "update": update,
        "in_pairs": isinstance(update, list) and any(isinstance(pair, tuple) for pair in update),
        "resume": command.resume,
        "goto": [
            {"node": to.node, "input": screen.checked_argument(to.input)} if isinstance(to, Send) else to
            for to in targets
        ],
    }


async def _thread_for(call: Call, thread_id: str | None, body: RunCreate) -> tuple[ThreadRow, bool]:
    """The thread, and whether it is stored. A refused run leaves no new thread behind."""
    if thread_id is None:
        expiry = None if body.on_completion == "keep" else timestamp()
        return thread_table.new_row(str(uuid4()), call.owner, {}, expires_at=expiry), False
    if body.on_completion == "delete":
        raise HTTPException(
            422, "on_completion='delete' is for runs without a thread. Delete the thread yourself."
        )
    if row := await call.off_loop(thread_table.find, call.database, call.owner, thread_id):
        return row, True
    if body.if_not_exists == "reject":
        raise thread_table.missing(thread_id)
    if len(thread_id) > 256 or not thread_id.isprintable():
        raise HTTPException(422, "A thread's id takes up to 256 printable characters.")
    if await call.off_loop(call.graphs.checkpointer.namespaces, thread_id):
        return await call.thread(thread_id), True  # either it has just been made, or it is not this key's
    return thread_table.new_row(thread_id, call.owner, {}), False


async def admit(call: Call, thread_id: str | None, body: RunCreate, default_modes: list[str]) -> RunRow:
    """Once this returns, the run is on disk."""
    if call.dispatcher.draining:
        raise HTTPException(503, "The server is shutting down. Try again.", {"Retry-After": "1"})
    if body.input is not None and body.command:
        raise HTTPException(422, "Give either input or a command. A command can carry an update.")
    graph_id, run_id = call.graph_id(body.assistant_id), str(uuid4())
    thread, is_stored = await _thread_for(call, thread_id, body)
    config = _config(body, call.configurable(graph_id, thread_id=thread.thread_id, run_id=run_id))
    modes = [body.stream_mode] if isinstance(body.stream_mode, str) else body.stream_mode or default_modes
    async with call.graphs.open(graph_id, config) as graph:
        await check_graph_fits(call, thread, graph_id, graph)
        config["configurable"] |= address_of(graph, thread.thread_id, body.checkpoint, body.checkpoint_id)
        for names in (body.interrupt_before, body.interrupt_after):
            graph.plan.breakpoints(names)
        screen = Screen(graph)
        spec = RunSpec(
            run_id,
            thread.thread_id,
            graph_id,
            config,
            input=screen.checked_input(body.input),
            command=_command(body.command, graph, screen) if body.command else None,
            context=body.context,
            modes=tuple(dict.fromkeys(map(engine_mode, modes))),
            subgraphs=body.stream_subgraphs,
            interrupt_before=body.interrupt_before,
            interrupt_after=body.interrupt_after,
            durability=body.durability or (None if body.checkpoint_during else "exit"),
        )
    now, stored_spec = timestamp(), to_text(spec)
    described = (body.multitask_strategy, to_text(body.metadata), to_text(modes), now, now)
    run = RunRow(run_id, thread.thread_id, call.owner, graph_id, "pending", *described)
    for_factory = None
    if not isinstance(call.graphs.sources[graph_id], CompiledStateGraph):
        for_factory = {key: value for key, value in config["configurable"].items() if not _is_reserved(key)}

    def store(transaction: Transaction) -> list[str]:
        run_table.check_room(call.owner, call.dispatcher.limits.runs, transaction)
        if not is_stored:
            thread_table.insert(thread, transaction)
        if run.strategy == "reject":
            thread_table.lock(call.owner, run.thread_id, transaction, hidden_too=bool(thread.expires_at))
            run_table.check_idle(run.thread_id, transaction)
        note_graph(thread, graph_id, for_factory, transaction)
        return run_table.admit(run, stored_spec, transaction)

    call.dispatcher.wake(run.thread_id, await call.writer.write(run.thread_id, store))
    return run
