"""Scenarios for libraries that are built on LangGraph. `make libraries` installs those, and runs these on Plait.

They use only the peers' import paths, so without `plait run` they run on the peers. There the supervisor
loses one of two handoffs that are made at once, no saver is refused, and the rest pass.
"""

import asyncio

import pytest


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    def blocking(graph, *arguments, **options):
        return graph.invoke(*arguments, **options)

    def awaiting(graph, *arguments, **options):
        return asyncio.run(graph.ainvoke(*arguments, **options))

    return blocking if request.param == "sync" else awaiting


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": "1"}}
