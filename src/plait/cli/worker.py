"""`plait worker`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from plait.extras import require_extra


def worker(
    graphs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[GRAPH]...", help="The graphs to run, as for `plait serve`."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="A langgraph.json, as for `plait serve`.")] = None,
    temporal: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="By default TEMPORAL_ADDRESS, or localhost:7233.")
    ] = None,
    db: Annotated[
        str, typer.Option(help="A postgresql:// URL, or on one machine a SQLite file.", envvar="PLAIT_DB")
    ] = "plait.db",
    task_queue: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default TEMPORAL_TASK_QUEUE, or plait.")
    ] = None,
    concurrency: Annotated[
        int, typer.Option(min=2, help="Runs and parallel lanes to work on at once.")
    ] = 100,
    grace: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long running nodes get to end after SIGTERM.")
    ] = 25,
) -> None:
    """Run graphs for a fleet on Temporal."""
    require_extra("temporal", "temporalio", "dotenv")
    import asyncio
    import signal

    from plait.cli.project import load_project
    from plait.temporal.connection import connect, task_queue_or_default
    from plait.temporal.worker import work

    project = load_project(graphs or (), config)  # first, because its env file may hold Temporal's settings
    queue = task_queue_or_default(task_queue)

    async def main() -> None:
        client, loop, stop = await connect(temporal), asyncio.get_running_loop(), asyncio.Event()

        def on_signal(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
            loop.call_soon_threadsafe(stop.set)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        with closing(project.open(db)) as served:
            served.checkpointer.setup()
            typer.echo(f"Working on {', '.join(served.sources)} from task queue {queue!r}.", err=True)
            await work(served, client, stop, task_queue=queue, concurrency=concurrency, grace=grace)

    asyncio.run(main())
