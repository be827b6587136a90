"""What `stream_events(version="v3")` returns, and its like for each subgraph."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

from plait.drivers import finish
from plait.errors import suggest
from plait.streams.projections.channel import Interleaving, StreamChannel
from plait.streams.projections.router import Router
from plait.streams.protocol import LifecyclePayload, ProtocolEvent, SubgraphStatus
from plait.types import Interrupt

if TYPE_CHECKING:
    from langchain_core.language_models.chat_model_stream import AsyncChatModelStream, ChatModelStream


class _Views:
    values: StreamChannel[Any]
    lifecycle: StreamChannel[LifecyclePayload]

    def __init__(self, router: Router) -> None:
        self._router = router
        self.extensions: Mapping[str, Any] = MappingProxyType(router.views)

    def __getattr__(self, name: str) -> Any:
        owners = self._router.owners if "_router" in vars(self) else {}
        if name in owners and owners[name]._native:
            return self._router.views[name]
        way_out = f"Add a transformer that makes it, or read one of: {', '.join(sorted(owners))}."
        if name in owners:
            way_out = f"Read it as extensions[{name!r}]."
        raise AttributeError(f"This run has no view named {name!r}. {way_out}")

    def _interleaving(self, names: tuple[str, ...]) -> Interleaving:
        for name in names:
            if not isinstance(self.extensions.get(name), StreamChannel):
                raise KeyError(f"This run has no channel named {name!r}. {suggest(name, self.extensions)}")
        channels = {name: self.extensions[name] for name in names}
        return Interleaving(channels, is_async=self._router.source.is_async)

    def _ended(self) -> Router:
        if self._router.error:
            raise self._router.error
        return self._router


class GraphRunStream(_Views):
    """A run that goes on as it is read. Iterating over it gives its raw events.

    `messages`, `values`, `subgraphs` and `lifecycle` are channels, and an agent adds `tool_calls` and
    `subagents`. `extensions` has those and the views of other transformers. Leaving a `with` block cancels the run.
    """

    messages: StreamChannel[ChatModelStream]
    subgraphs: StreamChannel[SubgraphRunStream]

    def __init__(self, router: Router, abort: Callable[[], None]) -> None:
        super().__init__(router)
        self._abort = abort

    def __iter__(self) -> Iterator[ProtocolEvent]:
        return iter(self._router.events)

    def _to_the_end(self) -> Router:
        while not self._router.is_closed and self._router.source.pull():
            pass
        return self._ended()

    @property
    def output(self) -> Any:
        """The last state, once the run has ended or paused. If it failed, this raises its error."""
        return self._to_the_end().output

    @property
    def interrupts(self) -> list[Interrupt]:
        """The questions that the run has paused for, once it has stopped."""
        return self._to_the_end().interrupts

    @property
    def interrupted(self) -> bool:
        """Whether there are any `interrupts`."""
        return bool(self.interrupts)

    def interleave(self, *names: str) -> Iterator[tuple[str, Any]]:
        """The items of several channels in the order of their arrival, each with the name of its channel."""
        with self._interleaving(names) as channels:
            yield from channels.ready()
            while not channels.is_over and self._router.source.pull():
                yield from channels.ready()

    def abort(self) -> None:
        """Cancel the run, and end its channels. On a subgraph's stream, this ends only the channels."""
        self._abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.abort()


class AsyncGraphRunStream(_Views):
    """`GraphRunStream` for `astream_events`. Its channels may be read by several tasks at once."""

    messages: StreamChannel[AsyncChatModelStream]
    subgraphs: StreamChannel[AsyncSubgraphRunStream]

    def __init__(self, router: Router, abort: Callable[[], Awaitable[None]]) -> None:
        super().__init__(router)
        self._abort = abort

    def __aiter__(self) -> AsyncIterator[ProtocolEvent]:
        return aiter(self._router.events)

    async def _to_the_end(self) -> Router:
        # A router is closed before its transformers have finished, so the run itself is read until nothing is left.
        is_subgraph = self._router.started is not None
        while not (is_subgraph and self._router.is_closed) and await self._router.source.apull():
            pass
        return self._ended()

    async def output(self) -> Any:
        """The last state, once the run has ended or paused. If it failed, this raises its error."""
        return (await self._to_the_end()).output

    async def interrupts(self) -> list[Interrupt]:
        """The questions that the run has paused for, once it has stopped."""
        return (await self._to_the_end()).interrupts

    async def interrupted(self) -> bool:
        """Whether there are any `interrupts`."""
        return bool(await self.interrupts())

    async def interleave(self, *names: str) -> AsyncIterator[tuple[str, Any]]:
        """The items of several channels in the order of their arrival, each with the name of its channel."""
        with self._interleaving(names) as channels:
            has_more = True
            while has_more:
                for item in channels.ready():
                    yield item
                has_more = not channels.is_over and await self._router.source.apull()

    async def abort(self) -> None:
        """Cancel the run, and end its channels. On a subgraph's stream, this ends only the channels."""
        await self._abort()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.abort()


class _OfSubgraph(_Views):
    def _describe(self) -> None:
        started = self._router.started
        assert started
        self.path = self._router.scope
        self.graph_name, self.name = started.get("graph_name"), started.get("agent_name")
        self.trigger_call_id, self.cause = started.get("trigger_call_id"), started.get("cause")

    @property
    def status(self) -> SubgraphStatus:
        """ "started", until the subgraph has ended in one way or another."""
        return self._router.status

    @property
    def error(self) -> str | None:
        """The text of its error if it has failed, and otherwise None."""
        return str(self._router.error) if self.status == "failed" else None


class SubgraphRunStream(GraphRunStream, _OfSubgraph):
    """One call of a subgraph or a sub-agent, with the same views as the run.

    It also has its `path`, `graph_name`, `status` and `error`, an agent's `name`, and in `cause` the tool call
    that started it.
    """

    def __init__(self, router: Router) -> None:
        super().__init__(router, lambda: finish(router.close(None, router.status)))
        self._describe()


class AsyncSubgraphRunStream(AsyncGraphRunStream, _OfSubgraph):
    """`SubgraphRunStream` for `astream_events`."""

    def __init__(self, router: Router) -> None:
        super().__init__(router, lambda: router.close(None, router.status))
        self._describe()
