"""The base class of stream transformers."""

from __future__ import annotations

import logging
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, TypeAlias, TypeVar

from plait.streams.projections.channel import Source
from plait.streams.protocol import Namespace, ProtocolEvent
from plait.types import StreamMode

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Surroundings(Protocol):
    """What a transformer can ask of the run or the subgraph that it serves."""

    source: Source

    def stream_of_subgraph(self, namespace: Namespace) -> object | None:
        """None unless a subgraph directly below is running there."""


class StreamTransformer:
    """Makes a view of a run from its events. Pass the class, or a function of the scope, in `transformers=`.

    One is made for the run, with the scope `()`, and one for each subgraph, with its namespace. Each sees the
    events of its scope and of everything below it.

    >>> from plait import START, StateGraph
    >>> from plait.streams import StreamChannel, StreamTransformer
    >>> class Steps(StreamTransformer):
    ...     required_stream_modes = ("updates",)
    ...     def init(self):
    ...         self.names = StreamChannel()
    ...         return {"steps": self.names}
    ...     def process(self, event):
    ...         if event["method"] == "updates":
    ...             self.names.push(next(iter(event["params"]["data"])))
    ...         return True
    >>> graph = StateGraph(dict).add_node("greet", lambda state: state).add_edge(START, "greet").compile()
    >>> list(graph.stream_events({}, version="v3", transformers=[Steps]).extensions["steps"])
    ['greet']
    """

    required_stream_modes: ClassVar[tuple[StreamMode, ...]] = ()
    """The run makes only the kinds of events that some transformer asks for."""
    before_builtins: ClassVar[bool] = False
    """It gets each event before the built-in views do, so they show its edits."""
    requires_async: ClassVar[bool] = False
    """Set this if it calls `schedule`. Overriding an async method has the same effect."""
    supports_sync: ClassVar[bool] = False
    """It has both forms of each method that it overrides, and so suits both kinds of run."""
    _native: ClassVar[bool] = False  # its views are attributes of the run too, as `run.messages` is

    scope: Namespace = ()
    surroundings: Surroundings
    _scheduled: tuple[tuple[asyncio.Task[Any], str], ...] = ()

    def __init__(self, scope: Namespace = ()) -> None:
        self.scope = scope

    def init(self) -> dict[str, Any]:
        """Its views by name. Those that are channels are closed when the run ends."""
        return {}

    def process(self, event: ProtocolEvent) -> bool:
        """Look at an event, or edit it. False keeps it out of the run's raw events; other transformers still see it."""
        return True

    async def aprocess(self, event: ProtocolEvent) -> bool:
        """`process` for work that awaits. The next transformer waits for it."""
        return self.process(event)

    def finalize(self) -> None:
        """The run has ended or paused."""

    async def afinalize(self) -> None:
        """`finalize` for work that awaits. Everything scheduled has finished by then."""
        self.finalize()

    def fail(self, err: BaseException) -> None:
        """The run has failed."""

    async def afail(self, err: BaseException) -> None:
        """`fail` for work that awaits. Everything scheduled has been cancelled by then."""
        self.fail(err)

    def schedule(
        self, coro: Coroutine[Any, Any, T], *, on_error: Literal["log", "raise"] = "log"
    ) -> asyncio.Task[T]:
        """Run `coro` beside the stream, which does not end before it. With "raise", its error fails the stream."""
        import asyncio

        try:
            task = asyncio.get_running_loop().create_task(coro)
        except RuntimeError:
            raise RuntimeError(
                f"{type(self).__name__}.schedule requires a running event loop. Use astream_events."
            ) from None
        unsettled = [(each, rule) for each, rule in self._scheduled if not _has_succeeded(each)]
        self._scheduled = (*unsettled, (task, on_error))
        return task

    async def finish_scheduled(self, *, cancel: bool) -> None:
        """Wait for what `schedule` has started. The run calls this before `afinalize` and `afail`."""
        while self._scheduled:
            import asyncio

            scheduled, self._scheduled = self._scheduled, ()
            for task, _ in scheduled if cancel else ():
                task.cancel()
            outcomes = await asyncio.gather(*(task for task, _ in scheduled), return_exceptions=True)
            for (_, on_error), outcome in zip(scheduled, outcomes, strict=True):
                if isinstance(outcome, Exception) and on_error == "raise":
                    raise outcome
                if isinstance(outcome, Exception):
                    logging.getLogger("plait").error(
                        "A task of %s failed.", type(self).__name__, exc_info=outcome
                    )

    def is_own(self, event: ProtocolEvent, method: str) -> bool:
        """Whether the event is of that method, and comes from this scope itself rather than from a subgraph."""
        return event["method"] == method and tuple(event["params"]["namespace"]) == self.scope


TransformerFactory: TypeAlias = Callable[[Namespace], StreamTransformer]


def _has_succeeded(task: asyncio.Task[Any]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is None)


def awaits_in(transformer: StreamTransformer, *methods: str) -> bool:
    return any(getattr(type(transformer), name) is not getattr(StreamTransformer, name) for name in methods)
