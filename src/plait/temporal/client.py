"""The Python client: graphs that look local and run on the fleet."""

from __future__ import annotations

import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, NoReturn, Self, Unpack
from uuid import uuid4

from plait.checkpoint import open_saver
from plait.codec import pack
from plait.drivers import BLOCKING, Driver, block_on, iterate, loop_driver, run_blocking
from plait.drivers.loop import aiterate
from plait.engine.screening import screened
from plait.engine.settings import InvalidConfigError
from plait.errors import InvalidGraphError, PlaitWarning
from plait.graph.compiled import CompiledStateGraph
from plait.graph.config import merge_configs, read_config
from plait.graph.requests import Request, RunArguments
from plait.runs.formats import Order
from plait.streams.task_config import TASK_KEY
from plait.temporal.connection import connect, task_queue_or_default
from plait.temporal.jobs import store_run
from plait.temporal.workflow_client import WorkflowClient
from plait.types import Config, StateUpdate

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig


class Fleet:
    """A connection to the workers on one task queue, and to the database that they share.

    `temporal` is HOST:PORT, and `db` a SQLite file or a postgresql:// URL. What is left out comes from the
    TEMPORAL_* variables. It raises a `PlaitError` if Temporal cannot be reached.

    with Fleet("localhost:7233", db="postgresql://...") as fleet:
        fleet.graph("agent", agent).invoke(input, {"configurable": {"thread_id": "1"}})
    """

    def __init__(
        self, temporal: str | None = None, *, db: str | PathLike[str], task_queue: str | None = None
    ) -> None:
        client = block_on(connect(temporal))
        self._task_queue = task_queue_or_default(task_queue)
        self._saver = open_saver(db)
        try:
            self._workflows = WorkflowClient(client, self._saver)
        except BaseException:
            self.close()
            raise

    def graph(self, name: str, graph: CompiledStateGraph[Any, Any, Any, Any]) -> FleetGraph:
        """The graph that the workers know as `name`. `graph` is the same one, used here to read its state."""
        if not isinstance(graph, CompiledStateGraph):
            raise InvalidGraphError(f"{name!r} needs a compiled graph, not a {type(graph).__name__}.")
        # The workers' copy brings its own config and store.
        return FleetGraph(
            graph.copy({"checkpointer": self._saver, "config": None, "store": None}), self, name
        )

    def join(self, run_id: str) -> Any:
        """Wait for a submitted run, in any process, and return or raise what `invoke` would.

        It raises `RemoteError` for a run that was cancelled, or that ended more than a day ago.
        """
        return run_blocking(self._follow(BLOCKING, run_id))

    async def ajoin(self, run_id: str) -> Any:
        """`join`, for async code. Cancelling the wait leaves the run going."""
        return await self._follow(loop_driver(), run_id)

    def cancel(self, run_id: str) -> None:
        """Stop a submitted run. Its finished steps stay saved. Does nothing if it is over."""
        block_on(self.acancel(run_id))

    async def acancel(self, run_id: str) -> None:
        """`cancel`, for async code."""
        await self._workflows.cancel(run_id)

    async def _follow(self, driver: Driver, run_id: str) -> Any:
        async def deliver(part: object) -> None:
            driver.emit(part)
            await driver.catch_up()

        return (await self._workflows.follow(driver, run_id, deliver)).value()

    def close(self) -> None:
        """Close the connections to the database. Runs that were submitted go on."""
        self._saver.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class FleetGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """Has the methods of a compiled graph. A caller that gives up cancels its run; one that dies does not."""

    def __init__(self, graph: CompiledStateGraph[Any, Any, Any, Any], fleet: Fleet, name: str) -> None:
        vars(self).update(vars(graph))
        self._fleet, self._known_as = fleet, name

    def invoke(self, input: Any, config: Config | None = None, **arguments: Unpack[RunArguments]) -> Any:
        request = Request(self, input, config, arguments, "values")
        if request.wants_parts:
            return list(self.stream(input, config, **arguments))
        return run_blocking(self._run(request, False, BLOCKING))

    async def ainvoke(
        self, input: Any, config: Config | None = None, **arguments: Unpack[RunArguments]
    ) -> Any:
        request = Request(self, input, config, arguments, "values")
        if request.wants_parts:
            return [part async for part in self.astream(input, config, **arguments)]
        return await self._run(request, False, loop_driver())

    def stream(
        self, input: Any, config: Config | None = None, **arguments: Unpack[RunArguments]
    ) -> Iterator[Any]:
        yield from iterate(
            partial(self._run, Request(self, input, config, arguments, self.stream_mode), True)
        )

    async def astream(
        self, input: Any, config: Config | None = None, **arguments: Unpack[RunArguments]
    ) -> AsyncIterator[Any]:
        request = Request(self, input, config, arguments, self.stream_mode)
        async with aclosing(aiterate(partial(self._run, request, True))) as parts:
            async for part in parts:
                yield part

    def submit(self, input: Any, config: Config, **arguments: Unpack[RunArguments]) -> str:
        """Start a run without waiting for it. Returns its id, for `Fleet.join` and `Fleet.cancel`."""
        return block_on(self.asubmit(input, config, **arguments))

    async def asubmit(self, input: Any, config: Config, **arguments: Unpack[RunArguments]) -> str:
        """`submit`, for async code."""
        request, run_id = Request(self, input, config, arguments, "values"), str(uuid4())
        if request.wants_parts:
            raise InvalidConfigError("submit takes no stream_mode. Use stream.")
        thread = read_config(self, config).settings.require_thread()
        await loop_driver().call(self._store_run, request, run_id, thread, False)
        await self._fleet._workflows.send(run_id, thread, self._fleet._task_queue, followed=False)
        return run_id

    def bulk_update_state(
        self, config: Config, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        block_on(self._wait_until_idle(config))
        return super().bulk_update_state(config, supersteps)

    async def abulk_update_state(
        self, config: Config, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        await self._wait_until_idle(config)
        return await super().abulk_update_state(config, supersteps)

    def as_plait_call(self) -> NoReturn:
        raise InvalidGraphError(
            f"{self._known_as!r} runs on the fleet, but as a subgraph it would run here. "
            "Make the node a function that calls its invoke."
        )

    async def _wait_until_idle(self, config: Config) -> None:
        thread = read_config(self, config).settings.require_thread()
        await self._fleet._workflows.wait_until_idle(thread, self._fleet._saver.lock_timeout)

    def _store_run(self, request: Request, run_id: str, thread: str, streams: bool) -> None:
        config = merge_configs(self.config, request.config, {"configurable": {"thread_id": thread}})
        if config["configurable"].pop(TASK_KEY, None):  # it is a node's config
            config["configurable"].pop("checkpoint_ns", None)
        callbacks = config.pop("callbacks", None)
        if getattr(callbacks, "handlers", callbacks):
            message = "Callbacks stay in this process, so they see nothing of a run on the fleet."
            warnings.warn(
                f"{message} Give them to the workers' graph: with_config(callbacks=...)", PlaitWarning, 2
            )
        if request.arguments.get("control"):
            raise InvalidConfigError("A RunControl cannot reach the fleet. Use submit and Fleet.cancel.")
        order = Order(
            self._known_as,
            self._fleet._task_queue,
            pack(config, "The config, which goes to the workers,"),
            pack(
                {**request.arguments, "stream_mode": request.mode}, "The context, which goes to the workers,"
            ),
            "stream" if streams else "result",
        )
        value = screened(self.plan.layout, request.value)
        store_run(self._fleet._saver.database, run_id, thread, order, pack(value, "The input"))

    async def _run(self, request: Request, streams: bool, driver: Driver) -> Any:
        fleet, run_id = self._fleet, str(uuid4())
        settings, enclosing, _ = read_config(self, request.config)
        # Called inside a node, it would otherwise take over the thread of the graph around it.
        borrowed = enclosing and enclosing.run.settings.thread_id == settings.thread_id
        thread = run_id if settings.thread_id is None or borrowed else settings.thread_id
        await driver.call(self._store_run, request, run_id, thread, streams)
        try:
            await driver.wait(fleet._workflows.send(run_id, thread, fleet._task_queue))
            return await fleet._follow(driver, run_id)
        finally:
            await driver.wait(self._forget(run_id, thread))

    async def _forget(self, run_id: str, thread: str) -> None:
        workflows, call = self._fleet._workflows, loop_driver().call
        await workflows.cancel(run_id)
        await call(workflows.forget, run_id)
        if thread == run_id:
            await call(self._fleet._saver.delete_thread, thread)
