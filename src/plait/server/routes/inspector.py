"""What the inspector page needs beyond the public API. These routes may change with the page."""

from __future__ import annotations

from itertools import islice
from typing import Any

from plait.checkpoint.log import Log
from plait.engine import stored
from plait.server.bodies import Json, TimelineQuery
from plait.server.privacy import Screen
from plait.server.routes.assistants import open_assistant
from plait.server.routing import Call, Routes
from plait.server.tables import from_text
from plait.streams.tasks import task_result

routes = Routes()


@routes.add("GET", "/inspector/assistants/{assistant_id}/layers", returns=Json)
async def layers(call: Call, assistant_id: str) -> Any:
    """For each hook of an agent, its middleware in the order of entry."""
    async with open_assistant(call, assistant_id) as graph:
        return getattr(graph, "layers", {})


@routes.add("GET", "/inspector/threads/{thread_id}/timeline", returns=list[Json])
async def timeline(call: Call, thread_id: str, query: TimelineQuery) -> list[Json]:
    """The latest checkpoints, oldest first, each with what its step wrote and how long that took."""
    row = await call.thread(thread_id)
    if not from_text(row.graph_ids):
        return []
    async with call.graph_of(row) as (graph, _):
        log, screen, layout = Log(call.graphs.checkpointer, thread_id), Screen(graph), graph.plan.layout

        def written(record: Any, task: Any) -> Any:
            return screen.visible(task_result(stored.unpack_writes(log.writes("", record, task), layout)))

        def steps() -> list[Json]:
            return [
                {
                    "id": record.id,
                    "parent": record.parent,
                    "source": record.source,
                    "step": record.step,
                    "created_at": record.created_at,
                    "seconds": record.took / 1e6,
                    "next": record.next_nodes,
                    "tasks": [
                        {"node": task.node, "writes": written(record, task)} for task in record.finished
                    ],
                }
                for record in reversed(list(islice(log.newest_first(""), query.limit)))
            ]

        return await call.off_loop(steps)
