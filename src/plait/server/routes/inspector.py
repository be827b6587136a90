"""What the inspector page needs beyond the public API. These routes may change with the page."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from msgspec import Meta, Struct
from starlette.exceptions import HTTPException

from plait.checkpoint.log import Log
from plait.checkpoint.records import Record
from plait.engine.plan import program_at
from plait.errors import PlaitError
from plait.server import thread_table
from plait.server.admission import prepare_run
from plait.server.bodies import Body, Checkpoint, Json, Limit, Name, RunCreate
from plait.server.calls import Call
from plait.server.graphs import Graph
from plait.server.inspection.branches import Branch, branches_of
from plait.server.inspection.digests import Digest, digest_of
from plait.server.inspection.forks import ForkForm, commit_fork, fork_form, restored
from plait.server.inspection.nesting import Level
from plait.server.inspection.outline import Outline, outline_of
from plait.server.inspection.steps import Line, Page
from plait.server.inspection.stragglers import nodes_still_at_work
from plait.server.routes.assistants import open_assistant
from plait.server.routing import Routes
from plait.server.tables import from_text

routes = Routes()

_THREAD = "/inspector/threads/{thread_id}"


class Status(Struct):
    started: str  # differs for each process, which tells the page to load the graphs again
    dev: bool = False
    error: str | None = None  # why `plait dev` cannot load the project


class TimelineQuery(Body):
    namespace: Name = ""
    tip: Name | None = None  # by default the end of `branch`, or else of the newest
    branch: int | None = None
    since: Name | None = None
    limit: Limit = 100


class Timeline(Struct):
    page: Page
    tip: str | None = None
    branches: list[Branch] = []
    can_fork: bool = False


class Address(Body):
    checkpoint: Name
    namespace: Name = ""


class Fork(Address, kw_only=True):
    run: RunCreate  # the one that is to follow, since routers may read its context and config
    values: Json
    goto: list[Name] | None = None


class DigestQuery(Body):
    ids: Annotated[list[Name], Meta(max_length=100)]
    words: Annotated[str, Meta(max_length=200)] = ""


def _find(log: Log, graph: Graph, namespace: str, checkpoint: str) -> tuple[Line, Record]:
    record = log.find(namespace, checkpoint)
    if record is None:
        raise HTTPException(404, f"Thread {log.thread!r} has no checkpoint {checkpoint[:100]!r}.")
    return Line.leading_to(log, namespace, record, Level.root(graph)), record


def _can_fork(graph: Graph, line: Line) -> bool:
    """The engine edits only a subgraph that its node declares."""
    declared = program_at(graph, line.namespace)
    return bool(declared and line.level.graph and declared.plan is line.level.graph.plan)


def _find_for_fork(log: Log, graph: Graph, at: Address) -> tuple[Line, Record]:
    line, record = _find(log, graph, at.namespace, at.checkpoint)
    if not _can_fork(graph, line):
        raise HTTPException(422, "Only a subgraph that is a node can be forked. Fork from a step outside it.")
    return line, record


@asynccontextmanager
async def _reading(call: Call, thread_id: str) -> AsyncIterator[tuple[Log, Graph]]:
    async with call.graph_of(await call.thread(thread_id)) as (graph, _):
        yield Log(call.graphs.checkpointer, thread_id), graph


@routes.add("GET", "/inspector/status", returns=Status)
async def status(call: Call) -> Status:
    """Which process this is."""
    return Status(call.services.started_at)


@routes.add("GET", "/inspector/assistants/{assistant_id}/outline", returns=Outline)
async def outline(call: Call, assistant_id: str) -> Outline:
    """A graph's nodes, edges, middleware and tools, with those of the graphs that it calls."""
    async with open_assistant(call, assistant_id) as graph:
        return await call.off_loop(outline_of, Level.root(graph))


@routes.add("GET", f"{_THREAD}/timeline", returns=Timeline)
async def timeline(call: Call, thread_id: str, query: TimelineQuery) -> Timeline:
    """The latest steps of a branch, or of a call to a subgraph."""
    nothing = Timeline(Page([], False, [], True))
    if not from_text((await call.thread(thread_id)).graph_ids):
        return nothing

    def read(log: Log, graph: Graph) -> Timeline:
        tip, branches = query.tip, []
        if tip is None:
            branches = branches_of(log, Level.root(graph).shows)
            if not branches:
                return nothing
            tip = max(branches, key=lambda branch: (branch.number == query.branch, branch.is_newest)).tip
        line, record = _find(log, graph, query.namespace, tip)
        page = line.page(record, limit=query.limit, since=query.since)
        return Timeline(page, tip, branches, _can_fork(graph, line))

    async with _reading(call, thread_id) as (log, graph):
        return await call.off_loop(read, log, graph)


@routes.add("GET", f"{_THREAD}/state", returns=Json)
async def state(call: Call, thread_id: str, query: Address) -> Json:
    """The values at a checkpoint, at any depth."""
    async with _reading(call, thread_id) as (log, graph):
        line, record = await call.off_loop(_find, log, graph, query.namespace, query.checkpoint)
        return await call.off_loop(line.values, record)


@routes.add("GET", f"{_THREAD}/at-work", returns=list[str])
async def at_work(call: Call, thread_id: str) -> list[str]:
    """The nodes that this process is still running for a thread, though their run has been cancelled."""
    await call.thread(thread_id)
    return nodes_still_at_work(thread_id)


@routes.add("GET", f"{_THREAD}/fork", returns=ForkForm)
async def offer_fork(call: Call, thread_id: str, query: Address) -> ForkForm:
    """The values at a checkpoint that a fork may change, with their schemas."""
    async with _reading(call, thread_id) as (log, graph):
        return await call.off_loop(lambda: fork_form(*_find_for_fork(log, graph, query)))


@routes.add("POST", f"{_THREAD}/fork", returns=Checkpoint)
async def fork(call: Call, thread_id: str, body: Fork) -> Checkpoint:
    """Set values after a checkpoint and route afresh. The reply is where to start the run."""
    row = await call.thread(thread_id, "update")
    thread_table.check_not_busy(row)
    spec = (await prepare_run(call, thread_id, body.run, [])).spec
    if spec.graph_id != call.graph_id_of(row):
        raise HTTPException(409, f"The thread belongs to the graph {call.graph_id_of(row)!r}.")
    async with call.graphs.open(spec.graph_id, spec.config) as graph:
        log = Log(call.graphs.checkpointer, thread_id)
        line, record = await call.off_loop(_find_for_fork, log, graph, body)
        call.access_to(graph, body.namespace).checked_update(body.values)
        values = await call.off_loop(restored, line, record, body.values)
        address = {"checkpoint_ns": body.namespace, "checkpoint_id": body.checkpoint}
        config = {**spec.config, "configurable": spec.config["configurable"] | address}
        made = await commit_fork(graph, config, spec.context, values, body.goto)
    path = {**made.parents, body.namespace: made.id}
    return Checkpoint(checkpoint_ns=body.namespace, checkpoint_id=made.id, checkpoint_map=path)


@routes.add("POST", "/inspector/threads/digests", returns=list[Digest])
async def digests(call: Call, body: DigestQuery) -> list[Digest]:
    """A title for each of some threads, and the place where it has the words that are searched for."""
    found = []
    for thread_id in body.ids:
        try:
            async with _reading(call, thread_id) as (log, graph):
                found.append(await call.off_loop(digest_of, Line(log, "", Level.root(graph)), body.words))
        except (HTTPException, PlaitError):  # one that is gone or damaged must not hide the others
            found.append(Digest(thread_id, None, None))
    return found
