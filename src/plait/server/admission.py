"""Accepting a run: everything that is checked before the server promises to see it through."""

from __future__ import annotations

from typing import Any
from uuid import uuid4

import msgspec
from starlette.exceptions import HTTPException

from plait.databases import Transaction
from plait.engine.screening import screened
from plait.engine.settings import UNSAVED_KEY
from plait.errors import suggest
from plait.factories import takes_config
from plait.runs.rows import RunRow, timestamp
from plait.server import thread_table, webhooks
from plait.server.assistant_table import Assistant
from plait.server.bodies import Command, Config, RunCreate, Send
from plait.server.callers import USER_KEY
from plait.server.calls import Call
from plait.server.contexts import fitted, is_reserved, mirrored, without_reserved
from plait.server.grants import Grant
from plait.server.graphs import Graph
from plait.server.privacy import StateAccess
from plait.server.queueing import Submission
from plait.server.routing import parsed
from plait.server.specs import RunSpec
from plait.server.stream_format import engine_mode
from plait.server.tables import ThreadRow, from_text, to_text
from plait.server.threads import address_of, check_graph_fits, new_thread, note_graph
from plait.types import END, START

_NEVER_GIVEN = ("thread_id", "run_id", "checkpoint_ns", "langgraph_auth_user", "langgraph_auth_user_id")


def _check_configurable(given: dict[str, Any], server_keys: dict[str, Any]) -> None:
    """A client that is itself a graph passes on its own run's config, so other reserved keys are only dropped."""
    for key, value in given.items():
        if (key in _NEVER_GIVEN or key.startswith("__")) and value not in (None, "", server_keys.get(key)):
            raise HTTPException(
                422, f"The server sets config.configurable[{key[:100]!r}] itself. Leave it out."
            )


def _settings(call: Call, assistant: Assistant, body: RunCreate) -> tuple[dict[str, Any], Any]:
    """The config and the context: the assistant's, with the request's over them."""
    base, given = parsed(assistant.config, Config), body.config
    is_mapping = body.context is None or isinstance(body.context, dict)
    configurable, context = mirrored(given.configurable, (body.context if is_mapping else None) or {})
    user = {"user_id": call.caller.identity} if call.caller.user else {}
    config: dict[str, Any] = {
        "configurable": user | base.configurable | configurable,
        "metadata": without_reserved(base.metadata | given.metadata | body.metadata),
    }
    for name in ("recursion_limit", "max_concurrency", "run_name"):
        if value := getattr(given, name) or getattr(base, name):
            config[name] = value
    if tags := list(dict.fromkeys(base.tags + given.tags)):
        config["tags"] = tags
    return config, assistant.context | context if is_mapping else body.context


def _command(command: Command, graph: Graph, access: StateAccess) -> dict[str, Any]:
    targets = [command.goto] if isinstance(command.goto, str | Send) else command.goto or []
    nodes = graph.nodes.keys() - {START}
    for name in (target.node if isinstance(target, Send) else target for target in targets):
        if name not in nodes and name != END:
            raise HTTPException(422, f"There is no node {name[:100]!r}. {suggest(name[:100], nodes)}")
    update = access.checked_update(command.update)
    return {
        "update": update,
        "in_pairs": isinstance(update, list) and any(isinstance(pair, tuple) for pair in update),
        "resume": command.resume,
        "goto": [
            {"node": to.node, "input": access.checked_argument(to.input)} if isinstance(to, Send) else to
            for to in targets
        ],
    }


def _check_input(body: RunCreate, access: StateAccess) -> RunCreate:
    """Front ends send an empty input beside a command, and an empty command beside an input."""
    command = body.command
    if command and command.resume is None and command.update is None and not command.goto:
        if body.input is None:
            raise HTTPException(422, "A command needs resume, update or goto.")
        command = None
    value = access.checked_input(body.input)
    if command and value not in (None, {}):
        raise HTTPException(422, "Give either input or a command. A command can carry an update.")
    return msgspec.structs.replace(body, input=None if command else value, command=command)


def _screened_request(graph: Graph, body: RunCreate) -> RunCreate:
    layout, command = graph.plan.layout, body.command
    if command is None:
        return msgspec.structs.replace(body, input=screened(layout, body.input))
    command = msgspec.structs.replace(command, update=screened(layout, command.update))
    return msgspec.structs.replace(body, command=command)


async def _authorized(
    call: Call, thread_id: str | None, run_id: str, assistant: Assistant, body: RunCreate
) -> tuple[RunCreate, Grant]:
    """The request as the project's handler has left it."""
    if call.graphs.handlers is None:
        return body, Grant(call.owner)
    arguments = {**msgspec.to_builtins(body), "context": body.context or {}}
    arguments["config"]["configurable"] |= call.caller.configurable() | {USER_KEY: call.user}
    value = {
        "thread_id": thread_id,
        "assistant_id": assistant.assistant_id,
        "run_id": run_id,
        "status": "pending",
        "metadata": dict(body.metadata),
        "prevent_insert_if_inflight": body.multitask_strategy == "reject",
        "multitask_strategy": body.multitask_strategy,
        "if_not_exists": body.if_not_exists,
        "after_seconds": arguments.get("after_seconds") or 0,
        "kwargs": arguments,
    }
    grant = await call.authorize("threads", "create_run", value)
    config = {**arguments["config"], "configurable": without_reserved(arguments["config"]["configurable"])}
    edited = {"input": arguments["input"], "context": arguments["context"], "metadata": value["metadata"]}
    return msgspec.structs.replace(body, config=parsed(config, Config), **edited), grant


async def _thread_for(
    call: Call, thread_id: str | None, body: RunCreate, grant: Grant
) -> tuple[ThreadRow, bool]:
    """The thread, and whether it is stored. A refused run leaves no new thread behind."""
    # What a filter asks of a thread is what the handler has put in the run's metadata.
    stamp = {key: value for key, value in body.metadata.items() if key in grant.keys}
    if thread_id is None and body.on_completion != "keep":
        return thread_table.new_row(str(uuid4()), call.owner, stamp, expires_at=timestamp()), False
    if thread_id is None:
        return await new_thread(call, str(uuid4()), stamp), False
    if body.on_completion == "delete":
        raise HTTPException(
            422, "on_completion='delete' is for runs without a thread. Delete the thread yourself."
        )
    if row := await call.services.threads.find(thread_id):
        if not grant.allows(row.owner, from_text(row.metadata)):
            raise thread_table.missing(thread_id)
        if grant.is_unlimited and row.owner != call.owner:
            await call.thread(thread_id)  # a run returns the thread's state, so it must be readable
        return row, True
    if body.if_not_exists == "reject":
        raise thread_table.missing(thread_id)
    if not 0 < len(thread_id) <= 256 or not thread_id.isprintable() or "/" in thread_id:
        raise HTTPException(422, "A thread's id takes 1 to 256 printable characters, other than '/'.")
    if await call.off_loop(call.graphs.checkpointer.namespaces, thread_id):
        return await call.thread(thread_id), True  # either it has just been made, or it is not this caller's
    return await new_thread(call, thread_id, stamp), False


async def prepare_run(
    call: Call, thread_id: str | None, body: RunCreate, default_modes: list[str]
) -> Submission:
    """Check a run and work it out in full. Nothing is written."""
    if call.dispatcher.draining:
        raise HTTPException(503, "The server is shutting down. Try again.", {"Retry-After": "1"})
    if body.webhook:
        call.services.webhook_policy.check(body.webhook)
    assistant, run_id = await call.assistant(body.assistant_id), str(uuid4())
    graph_id, given = assistant.graph_id, body.config.configurable
    call.check_served(graph_id)
    checkpoint_id = body.checkpoint_id or body.checkpoint.checkpoint_id or given.get("checkpoint_id")
    if not isinstance(checkpoint_id, str | None):
        raise HTTPException(422, "config.configurable['checkpoint_id'] must be the id of a checkpoint.")
    body, grant = await _authorized(call, thread_id, run_id, assistant, body)
    thread, is_stored = await _thread_for(call, thread_id, body, grant)
    ids = {"assistant_id": assistant.assistant_id, "thread_id": thread.thread_id, "run_id": run_id}
    server_keys = call.configurable(graph_id, **ids)
    _check_configurable(given, server_keys)
    config, context = _settings(call, assistant, body)
    for_factory = None
    if takes_config(call.graphs.sources[graph_id]):
        for_factory = {key: value for key, value in config["configurable"].items() if not is_reserved(key)}
    # A context is never saved, and copying it or a header to `configurable` must not change that.
    unsaved = (config["configurable"].keys() - body.config.configurable.keys()) | call.caller.headers.keys()
    config["configurable"] |= server_keys | ({UNSAVED_KEY: sorted(unsaved)} if unsaved else {})
    modes = [body.stream_mode] if isinstance(body.stream_mode, str) else body.stream_mode or default_modes
    async with call.graphs.open(graph_id, config) as graph:
        await check_graph_fits(call, thread, graph_id, graph)
        config["configurable"] |= address_of(graph, thread.thread_id, body.checkpoint, checkpoint_id)
        for names in (body.interrupt_before, body.interrupt_after):
            graph.plan.breakpoints(names)
        if isinstance(context, dict):
            context = fitted(graph.builder.context_schema, context, is_required=bool(body.context))
        access = call.access_to(graph)
        body = _check_input(body, access)
        if graph.plan.layout.screens:  # off the loop, since a detector is the project's own code
            body = await call.off_loop(_screened_request, graph, body)
        spec = RunSpec(
            run_id,
            thread.thread_id,
            graph_id,
            config,
            input=body.input,
            command=_command(body.command, graph, access) if body.command else None,
            context=context,
            modes=tuple(dict.fromkeys(map(engine_mode, modes))),
            subgraphs=body.stream_subgraphs,
            interrupt_before=body.interrupt_before,
            interrupt_after=body.interrupt_after,
            durability=body.durability or (None if body.checkpoint_during else "exit"),
            keep_partial=body.keep_partial,
        )
    now = timestamp()
    described = (body.multitask_strategy, to_text(body.metadata), to_text(modes), now, now)
    run = RunRow(run_id, thread.thread_id, call.owner, graph_id, "pending", *described)
    due_at = timestamp(body.after_seconds) if body.after_seconds else None
    run = run._replace(assistant_id=assistant.assistant_id, due_at=due_at, webhook=body.webhook or None)

    def prepare(transaction: Transaction) -> int:
        if not is_stored:
            thread_table.insert(thread, transaction)
        place = note_graph(thread, graph_id, assistant.assistant_id, for_factory, transaction)
        if run.webhook:
            webhooks.expect(run, call.caller, transaction)
        return place

    return Submission(run, spec, prepare)


async def admit(call: Call, thread_id: str | None, body: RunCreate, default_modes: list[str]) -> RunRow:
    """Once this returns, the run is on disk."""
    submission = await prepare_run(call, thread_id, body, default_modes)
    await call.dispatcher.enqueue([submission])
    return submission.run
