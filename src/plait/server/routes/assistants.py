"""Assistants: a graph with a config and a context, in versions. Each graph has a default one."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from plait.databases import Transaction
from plait.graph.json_schema import model_for
from plait.runs.rows import timestamp
from plait.server import assistant_table, bodies, cron_table, thread_table
from plait.server.assistant_table import Assistant, default_id
from plait.server.bodies import Json
from plait.server.calls import Action, Call
from plait.server.contexts import mirrored
from plait.server.grants import Grant, contains
from plait.server.graphs import Graph
from plait.server.replies import Schemas
from plait.server.routes.threads import delete_thread
from plait.server.routing import Routes, json_response, parsed
from plait.server.selection import selected
from plait.server.tables import from_text

routes = Routes()

_ONE = "/assistants/{assistant_id}"


async def read_assistant(call: Call, name: str) -> Assistant:
    """Unlike running a default assistant, reading one is something that a handler can refuse."""
    graph_id = call.graph_named(name)
    value = {"assistant_id": name if graph_id is None else default_id(graph_id)}
    return await call.assistant(name, await call.authorize("assistants", "read", value))


@asynccontextmanager
async def open_graph(call: Call, assistant: Assistant) -> AsyncIterator[Graph]:
    call.check_served(assistant.graph_id)
    keys = call.configurable(assistant.graph_id, assistant_id=assistant.assistant_id)
    config = {**assistant.config, "configurable": assistant.config.get("configurable", {}) | keys}
    async with call.graphs.open(assistant.graph_id, config) as graph:
        yield graph


@asynccontextmanager
async def open_assistant(call: Call, name: str) -> AsyncIterator[Graph]:
    async with open_graph(call, await read_assistant(call, name)) as graph:
        yield graph


async def matching(
    call: Call, wanted: bodies.AssistantFilter, *, with_defaults: bool = False
) -> list[Assistant]:
    """A handler's filter hides the default assistants, which nobody owns, unless they are asked for."""
    value = {"graph_id": wanted.graph_id, "metadata": dict(wanted.metadata), "limit": 0, "offset": 0}
    grant = await call.authorize("assistants", "search", value)
    needed = wanted.metadata | grant.required_text
    stored = await call.off_loop(assistant_table.candidates, call.database, grant.owner, needed)
    found = {
        assistant.assistant_id: assistant
        for owner, assistant in stored
        if grant.allows(owner, assistant.metadata)
    }
    with_defaults = with_defaults or wanted.metadata.get("created_by") == "system"
    for graph_id in call.graphs.sources:
        default = await call.assistant(graph_id)
        if with_defaults or Grant(filter=grant.filter).allows("", default.metadata):
            found[default.assistant_id] = default
    return [
        each
        for each in found.values()
        if wanted.graph_id in (None, each.graph_id)
        and wanted.name.lower() in each.name.lower()
        and contains(each.metadata, wanted.metadata)
    ]


@routes.add("POST", "/assistants/search", returns=list[Assistant])
async def search(call: Call, body: bodies.AssistantSearch) -> Response:
    """List assistants."""
    found = await matching(call, body)
    found.sort(key=lambda each: getattr(each, body.sort_by), reverse=body.sort_order == "desc")
    end = body.offset + body.limit
    page = [selected(each, body.select) for each in found[body.offset : end]]
    more = {"X-Pagination-Next": str(end)} if end < len(found) else {}
    return json_response(page, {"X-Pagination-Total": str(len(found)), **more})


@routes.add("POST", "/assistants/count", returns=int)
async def count(call: Call, body: bodies.AssistantFilter) -> int:
    """Count assistants."""
    return len(await matching(call, body))


def _with_settings(assistant: Assistant, config: Json | None, context: Json | None) -> Assistant:
    """Either of the two replaces the settings that both hold."""
    if config is None and context is None:
        return assistant
    if config is None:
        config = {key: value for key, value in assistant.config.items() if key != "configurable"}
    configurable, context = mirrored(parsed(config, bodies.Config).configurable, context or {})
    config = {key: value for key, value in config.items() if value is not None}
    if configurable or "configurable" in config:
        config["configurable"] = configurable
    return msgspec.structs.replace(assistant, config=config, context=context)


@routes.add("POST", "/assistants", returns=Assistant)
async def create(call: Call, body: bodies.AssistantCreate) -> Assistant:
    """Create an assistant."""
    assistant_id, now = body.assistant_id or str(uuid4()), timestamp()
    value: dict[str, Any] = msgspec.structs.asdict(body) | {"assistant_id": assistant_id}
    grant = await call.authorize("assistants", "create", value)
    call.check_served(body.graph_id)
    if not grant.allows(call.owner, value["metadata"]):
        raise HTTPException(403, "This user may not create an assistant with that metadata.")
    assistant = Assistant(
        assistant_id=assistant_id,
        graph_id=body.graph_id,
        name=body.name,
        description=body.description,
        metadata=value["metadata"],
        created_at=now,
        updated_at=now,
    )
    assistant = _with_settings(assistant, value["config"], value["context"])
    insert = partial(assistant_table.insert, call.owner, assistant)
    if call.graph_named(assistant_id) is None and await call.writer.write(assistant_id, insert):
        return assistant
    if body.if_exists == "do_nothing":
        return await read_assistant(call, assistant_id)
    raise HTTPException(409, f"The id {assistant_id!r} is taken. Use another, or if_exists='do_nothing'.")


@routes.add("GET", _ONE, returns=Assistant)
async def get(call: Call, assistant_id: str) -> Assistant:
    """Get an assistant, by its id or by the name of its graph."""
    return await read_assistant(call, assistant_id)


async def _to_change(call: Call, name: str, action: Action, value: dict[str, Any]) -> Assistant:
    graph_id = call.graph_named(name)
    value["assistant_id"] = name if graph_id is None else default_id(graph_id)
    grant = await call.authorize("assistants", action, value)
    if graph_id is not None and (call.owner or action == "delete"):
        raise HTTPException(
            403, f"The default assistant of {graph_id!r} is everyone's. Create one of your own."
        )
    return await call.assistant(name, grant)


async def _change(call: Call, seen: Assistant, change: Callable[[Assistant, Transaction], None]) -> Assistant:
    def under_lock(transaction: Transaction) -> Assistant:
        if call.graph_named(seen.assistant_id):  # a default assistant is stored when it is first changed
            assistant_table.insert(call.owner, seen, transaction)
        before = assistant_table.lock(seen.assistant_id, transaction)
        if before is None or (call.owner and before.assistant.created_at != seen.created_at):
            raise HTTPException(404, f"Assistant {seen.assistant_id!r} has just been deleted.")
        change(before.assistant, transaction)
        return (assistant_table.lock(seen.assistant_id, transaction) or before).assistant

    return await call.writer.write(seen.assistant_id, under_lock)


@routes.add("PATCH", _ONE, returns=Assistant)
async def update(call: Call, assistant_id: str, body: bodies.AssistantPatch) -> Assistant:
    """Add a version. Metadata is merged, and anything else that is given is replaced."""
    value = msgspec.structs.asdict(body) | {"config": body.config or {}, "context": body.context or {}}
    assistant = await _to_change(call, assistant_id, "update", value)
    call.check_served(body.graph_id or assistant.graph_id)
    if call.graph_named(assistant_id) and body.graph_id not in (None, assistant.graph_id):
        raise HTTPException(422, "A default assistant keeps its graph. Create another assistant.")
    config = value["config"] or body.config
    context = value["context"] or body.context
    _with_settings(assistant, config, context)  # to refuse a bad config before anything is written
    given = {name: text for name in ("graph_id", "name", "description") if (text := getattr(body, name))}

    def add_version(current: Assistant, transaction: Transaction) -> None:
        changed = msgspec.structs.replace(current, metadata=current.metadata | value["metadata"], **given)
        assistant_table.add_version(_with_settings(changed, config, context), transaction)

    return await _change(call, assistant, add_version)


@routes.add("POST", f"{_ONE}/versions", returns=list[Assistant])
async def versions(call: Call, assistant_id: str, body: bodies.VersionSearch) -> list[Assistant]:
    """List an assistant's versions, newest first."""
    assistant = await read_assistant(call, assistant_id)
    found = []
    if not (call.owner and call.graph_named(assistant_id)):
        found = await call.off_loop(assistant_table.versions, call.database, assistant.assistant_id)
    found = [each for each in found or [assistant] if contains(each.metadata, body.metadata)]
    return found[body.offset : body.offset + body.limit]


@routes.add("POST", f"{_ONE}/latest", returns=Assistant)
async def use_version(call: Call, assistant_id: str, body: bodies.VersionChoice) -> Assistant:
    """Choose the version that new runs use."""

    def choose(current: Assistant, transaction: Transaction) -> None:
        if not assistant_table.use_version(current.assistant_id, body.version, transaction):
            raise HTTPException(404, f"Assistant {current.assistant_id!r} has no version {body.version}.")

    return await _change(
        call, await _to_change(call, assistant_id, "update", {"version": body.version}), choose
    )


@routes.add("DELETE", _ONE)
async def delete(call: Call, assistant_id: str, query: bodies.AssistantDeletion) -> None:
    """Delete an assistant with its versions and crons, and if asked the caller's threads that it ran on last."""
    await _to_change(call, assistant_id, "delete", {})
    if query.delete_threads:
        grant = await call.authorize("threads", "search", {"metadata": {"assistant_id": assistant_id}})
        threads = thread_table.search(call.database, grant, metadata={"assistant_id": assistant_id})
        for thread in await call.off_loop(list, threads):
            allowed = await call.authorize("threads", "delete", {"thread_id": thread.thread_id})
            if allowed.allows(thread.owner, from_text(thread.metadata)):
                await delete_thread(call, thread)
    await call.writer.write(assistant_id, partial(cron_table.erase_of_assistant, assistant_id))
    await call.writer.write(assistant_id, partial(assistant_table.erase, assistant_id))


@routes.add("GET", f"{_ONE}/graph", returns=Json)
async def drawing(call: Call, assistant_id: str, query: bodies.GraphQuery) -> Any:
    """Get the nodes and edges of its graph."""
    async with open_assistant(call, assistant_id) as graph:
        return await call.off_loop(lambda: graph.get_graph(xray=query.xray).to_json())


def schemas_of(graph_id: str, graph: Graph) -> Schemas:
    def described(make: Callable[[], Json | None]) -> Json | None:
        try:
            return make()
        except (TypeError, ValueError, NameError):  # a type that JSON Schema cannot express
            return None

    layout = graph.plan.layout
    state = described(
        lambda: model_for(
            graph.builder.state_schema, layout.fields.keys() - layout.hidden
        ).model_json_schema()
    )
    context = described(graph.get_context_jsonschema)
    given, returned = described(graph.get_input_jsonschema), described(graph.get_output_jsonschema)
    return Schemas(graph_id, given, returned, state, context, context)


@routes.add("GET", f"{_ONE}/schemas", returns=Schemas)
async def schemas(call: Call, assistant_id: str) -> Schemas:
    """Get the JSON schemas of its input, output, state and context."""
    assistant = await read_assistant(call, assistant_id)
    async with open_graph(call, assistant) as graph:
        return await call.off_loop(schemas_of, assistant.graph_id, graph)


@routes.add("GET", f"{_ONE}/subgraphs", f"{_ONE}/subgraphs/{{namespace}}", returns=dict[str, Schemas])
async def subgraphs(
    call: Call, assistant_id: str, query: bodies.SubgraphQuery, namespace: str | None = None
) -> Mapping[str, Schemas]:
    """Get the schemas of its subgraphs."""
    assistant = await read_assistant(call, assistant_id)
    async with open_graph(call, assistant) as graph:
        found = graph.get_subgraphs(namespace=namespace, recurse=query.recurse)
        return await call.off_loop(
            lambda: {name: schemas_of(assistant.graph_id, inner) for name, inner in found}
        )
