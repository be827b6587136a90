"""Threads that a program wrote to the database itself, taken in so that they can be inspected and resumed."""

from __future__ import annotations

from plait.checkpoint.log import Log
from plait.checkpoint.records import Record
from plait.errors import StorageError
from plait.graph.compiled import CompiledStateGraph
from plait.server import thread_table
from plait.server.graphs import Graphs
from plait.server.keys import NOBODY
from plait.server.tables import ThreadRow, to_text


def adopt_threads(graphs: Graphs) -> None:
    """Each goes to the one graph that has its nodes and fields. None goes to an API key."""
    database = graphs.checkpointer.database
    known = {thread_id for (thread_id,) in database.query("select thread_id from plait_server_threads")}
    rows = [
        _row(graphs, thread_id) for thread_id in graphs.checkpointer.thread_ids() if thread_id not in known
    ]
    with database.transaction() as transaction:
        for row in filter(None, rows):
            thread_table.insert(row, transaction)


def _row(graphs: Graphs, thread_id: str) -> ThreadRow | None:
    log = Log(graphs.checkpointer, thread_id)
    try:
        if (head := log.head("")) is None:
            return None
        fields = log.state("", head).trees.keys()
        status = _status(log, head)
    except StorageError:  # one damaged thread must not keep the server from starting
        return None
    nodes = set(head.next_nodes)
    nodes |= {task.node for task in head.finished if not task.node.startswith("__")}
    fitting = [
        name
        for name, graph in graphs.sources.items()
        if isinstance(graph, CompiledStateGraph)
        and nodes <= graph.nodes.keys()
        and fields <= graph.plan.layout.fields.keys()
    ]
    if len(fitting) != 1:
        return None
    return thread_table.new_row(thread_id, NOBODY, {"graph_id": fitting[0]})._replace(
        graph_ids=to_text(fitting),
        status=status,
        created_at=head.created_at,
        updated_at=head.created_at,
    )


def _status(log: Log, head: Record) -> str:
    if not head.next:
        return "idle"
    has_failed = any(task.error and not task.routed for task in log.progress("", head).values())
    return "error" if has_failed else "interrupted"
