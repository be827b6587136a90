"""The methods of a compiled graph, each as a call to the server."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from langchain_core.runnables import Runnable, RunnableConfig

from plait.compat.remote.runs import RemoteRun
from plait.compat.remote.wire import Json, as_config, as_drawing, as_snapshot, checkpoint_json
from plait.engine.settings import InvalidConfigError
from plait.errors import PlaitError
from plait.graph.config import merge_configs
from plait.graph.drawing import Drawing
from plait.types import Config, GraphOutput, StateSnapshot

if TYPE_CHECKING:
    from langgraph_sdk.client import LangGraphClient, SyncLangGraphClient

_PAGE = 100


class RemoteGraph(Runnable[Any, Any]):
    """Give it the server's `url`, or clients of your own. Results are JSON, so messages come as dicts.

    Further keywords of a call, such as `context` and `headers`, go to the client.
    """

    name: str

    def __init__(
        self,
        assistant_id: str,
        /,
        *,
        url: str | None = None,
        api_key: str | None = None,
        headers: dict[str, str] | None = None,
        client: LangGraphClient | None = None,
        sync_client: SyncLangGraphClient | None = None,
        config: Config | None = None,
        name: str | None = None,
        distributed_tracing: bool = False,
    ) -> None:
        self.assistant_id, self.name = assistant_id, name or assistant_id
        self.config, self.distributed_tracing = config, distributed_tracing
        self.client, self.sync_client = client, sync_client
        if url is not None:
            try:
                from langgraph_sdk import get_client, get_sync_client
            except ImportError as error:
                raise PlaitError("RemoteGraph needs a package: pip install langgraph-sdk") from error
            self.client = client or get_client(url=url, api_key=api_key, headers=headers)
            self.sync_client = sync_client or get_sync_client(url=url, api_key=api_key, headers=headers)

    def _required(self, parameter: str) -> Any:
        if (client := getattr(self, parameter)) is None:
            raise InvalidConfigError(f"RemoteGraph {self.name!r} needs url= or {parameter}= for this call.")
        return client

    def copy(self, update: Mapping[str, object] | None = None) -> Self:
        """The same graph with some attributes changed. It shares the clients."""
        twin = copy(self)
        vars(twin).update(update or {})
        return twin

    def with_config(self, config: Config | None = None, **values: object) -> Self:
        """A copy whose calls start from this config."""
        merged = merge_configs(self.config, config, values)
        return self.copy({"config": {key: value for key, value in merged.items() if value}})

    def _start(
        self,
        client: str,
        value: object,
        config: Config | None,
        stream_mode: str | Sequence[str] | None = None,
        subgraphs: bool = False,
        version: str = "v1",
        **options: Any,
    ) -> tuple[RemoteRun, Any]:
        run = RemoteRun(merge_configs(self.config, config), stream_mode, subgraphs, version)
        options = {"context": None, "headers": None, **run.request(value), **options}
        if self.distributed_tracing:
            from langsmith import get_current_run_tree

            if trace := get_current_run_tree():
                options["headers"] = {**(options["headers"] or {}), **trace.to_headers()}
        return run, self._required(client).runs.stream(assistant_id=self.assistant_id, **options)

    def stream(self, input: object, config: Config | None = None, **options: Any) -> Iterator[Any]:
        """Run it on the server, and yield what `stream_mode` asks for. A failure is a `RemoteException`."""
        run, events = self._start("sync_client", input, config, **options)
        for event in events:
            yield from run.parts(event)
        run.finish()

    async def astream(
        self, input: object, config: Config | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        """The async form of `stream`."""
        run, events = self._start("client", input, config, **options)
        async for event in events:
            for part in run.parts(event):
                yield part
        run.finish()

    def invoke(self, input: object, config: Config | None = None, **options: Any) -> Any:
        """Run it on the server to the end or to a pause, and return its last state."""
        last = None
        for part in self.stream(input, config, **options | _RESULT_ONLY):
            last = part
        return _result(last, options)

    async def ainvoke(self, input: object, config: Config | None = None, **options: Any) -> Any:
        """The async form of `invoke`."""
        last = None
        async for part in self.astream(input, config, **options | _RESULT_ONLY):
            last = part
        return _result(last, options)

    def _address(self, config: Config) -> dict[str, Any]:
        merged = merge_configs(self.config, config)
        if (thread_id := merged["configurable"].get("thread_id")) is None:
            raise InvalidConfigError('Name the thread, as in {"configurable": {"thread_id": "1"}}.')
        return {"thread_id": thread_id, "checkpoint": checkpoint_json(merged)}

    def get_state(self, config: Config, **options: Any) -> StateSnapshot:
        """The thread's latest checkpoint, or the one that the config names."""
        return as_snapshot(
            self._required("sync_client").threads.get_state(**self._address(config), **options)
        )

    async def aget_state(self, config: Config, **options: Any) -> StateSnapshot:
        """The async form of `get_state`."""
        return as_snapshot(
            await self._required("client").threads.get_state(**self._address(config), **options)
        )

    def get_state_history(self, config: Config, **options: Any) -> Iterator[StateSnapshot]:
        """The thread's checkpoints, newest first. Takes `filter`, `before` and `limit`."""
        history = _History(self._address(config), **options)
        while history.wanted:
            yield from history.take(self._required("sync_client").threads.get_history(**history.query))

    async def aget_state_history(self, config: Config, **options: Any) -> AsyncIterator[StateSnapshot]:
        """The async form of `get_state_history`."""
        history = _History(self._address(config), **options)
        while history.wanted:
            for snapshot in history.take(await self._required("client").threads.get_history(**history.query)):
                yield snapshot

    def update_state(
        self, config: Config, values: object, as_node: str | None = None, **options: Any
    ) -> RunnableConfig:
        """Add a checkpoint as if `as_node` had returned `values`, and return its config."""
        update = self._required("sync_client").threads.update_state
        return as_config(
            update(values=values, as_node=as_node, **self._address(config), **options)["checkpoint"]
        )

    async def aupdate_state(
        self, config: Config, values: object, as_node: str | None = None, **options: Any
    ) -> RunnableConfig:
        """The async form of `update_state`."""
        update = self._required("client").threads.update_state
        reply = await update(values=values, as_node=as_node, **self._address(config), **options)
        return as_config(reply["checkpoint"])

    def get_graph(self, config: Config | None = None, **options: Any) -> Drawing:
        """The server's graph, for drawing. Takes `xray`."""
        return as_drawing(self._required("sync_client").assistants.get_graph(self.assistant_id, **options))

    async def aget_graph(self, config: Config | None = None, **options: Any) -> Drawing:
        """The async form of `get_graph`."""
        return as_drawing(await self._required("client").assistants.get_graph(self.assistant_id, **options))


_RESULT_ONLY = {"stream_mode": "values", "subgraphs": False}


def _result(last_part: Any, options: Json) -> object:
    if options.get("version") != "v2":
        return last_part
    return GraphOutput(last_part["data"], last_part.get("interrupts", ())) if last_part else GraphOutput(None)


class _History:
    """Pages through a thread's checkpoints, since the server gives only so many at a time."""

    def __init__(
        self,
        address: Json,
        *,
        filter: Json | None = None,
        before: Config | None = None,
        limit: int | None = None,
        **options: object,
    ) -> None:
        self.wanted = float("inf") if limit is None else limit
        self.query = {**address, **options, "metadata": filter, "before": checkpoint_json(before)}
        self.query["limit"] = min(self.wanted, _PAGE)

    def take(self, page: Sequence[Json]) -> list[StateSnapshot]:
        if len(page) < self.query["limit"]:
            self.wanted = 0
        else:
            self.wanted -= len(page)
            self.query |= {"before": page[-1]["checkpoint"], "limit": min(self.wanted, _PAGE)}
        return [as_snapshot(state) for state in page]
