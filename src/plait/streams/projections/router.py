"""Taking each event through the transformers of one scope, and on to the subgraph that it came from.

The methods are coroutines for the sake of transformers that await. In a blocking run there are none
of those, so nothing here ever suspends.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import cast

from plait.errors import PlaitError
from plait.streams.projections.channel import KEPT_STATES, Source, StreamChannel
from plait.streams.projections.transformer import StreamTransformer, TransformerFactory, awaits_in
from plait.streams.protocol import (
    LifecyclePayload,
    Namespace,
    ProtocolEvent,
    SubgraphStatus,
    protocol_event,
    status_after,
)
from plait.types import Interrupt, StreamMode


class SubgraphFailedError(PlaitError, RuntimeError):
    """What the streams of a subgraph raise if it failed. The run itself raises the original error."""


class Router:
    def __init__(
        self,
        factories: Sequence[TransformerFactory],
        source: Source,
        stream_for: Callable[[Router], object],
        started: LifecyclePayload | None = None,
        *,
        on_event: Callable[[ProtocolEvent], None] | None = None,
    ) -> None:
        """`stream_for` makes what callers hold of a subgraph. `started` is None for the run itself.

        `on_event` gets the raw events in place of the channel `events`.
        """
        self.source, self.started = source, started
        self.scope: Namespace = tuple(started["namespace"]) if started else ()
        self._factories, self._stream_for = factories, stream_for
        self._subgraphs: dict[Namespace, Router] = {}
        self._seq = count(1)

        self.status: SubgraphStatus = "started"
        self.error: BaseException | None = None
        self.is_closed = False
        self.output: object = None
        self.interrupts: list[Interrupt] = []

        self.events: StreamChannel[ProtocolEvent] = StreamChannel(maxlen=KEPT_STATES)
        self.events.connect(source)
        self._on_event = on_event or self.events.push
        self.views: dict[str, object] = {}
        self.owners: dict[str, StreamTransformer] = {}
        made = [_made_by(factory, self.scope) for factory in factories]
        self.transformers = sorted(made, key=lambda transformer: not transformer.before_builtins)
        for transformer in self.transformers:
            self._take_on(transformer)
        self._steps = [(each, source.is_async and awaits_in(each, "aprocess")) for each in self.transformers]

    def _take_on(self, transformer: StreamTransformer) -> None:
        name = type(transformer).__name__
        awaits = transformer.requires_async or awaits_in(transformer, "aprocess", "afinalize", "afail")
        if awaits and not transformer.supports_sync and not self.source.is_async:
            raise RuntimeError(f"{name} requires an async run. Use astream_events.")
        transformer.surroundings = self
        views = transformer.init()
        if not isinstance(views, dict):
            raise TypeError(f"{name}.init must return a dict of its views, not {views!r:.80}.")
        for key, view in views.items():
            if key in self.views:
                raise ValueError(
                    f"The views of {name} conflict: {key!r} belongs to {type(self.owners[key]).__name__}. "
                    "Give it another name."
                )
            self.views[key], self.owners[key] = view, transformer
            if isinstance(view, StreamChannel):
                method = view.name if transformer._native else f"custom:{view.name}"
                view.connect(self.source, partial(self._log_item, str(method)) if view.name else None)

    @property
    def modes(self) -> list[StreamMode]:
        wanted = {mode for transformer in self.transformers for mode in transformer.required_stream_modes}
        return sorted(wanted | {"values"})

    def stream_of_subgraph(self, namespace: Namespace) -> object | None:
        subgraph = self._subgraphs.get(namespace)
        return self._stream_for(subgraph) if subgraph else None

    async def route(self, event: ProtocolEvent) -> None:
        if self.is_closed:
            return
        method, params = event["method"], event["params"]
        change = cast(LifecyclePayload, params["data"]) if method == "lifecycle" else None
        namespace = tuple(change["namespace"] if change else params["namespace"])
        if change and change["event"] == "started" and self._is_directly_below(namespace):
            self._subgraphs[namespace] = Router(self._factories, self.source, self._stream_for, change)

        is_kept = True
        for transformer, awaits in self._steps:
            if (await transformer.aprocess(event) if awaits else transformer.process(event)) is False:
                is_kept = False
        if is_kept:
            self._log(event)

        if namespace != self.scope:
            await self._pass_down(event, namespace, change)
        elif method == "values":
            self.output = params["data"]
            self.interrupts += params.get("interrupts", ())

    async def _pass_down(
        self, event: ProtocolEvent, namespace: Namespace, change: LifecyclePayload | None
    ) -> None:
        depth = len(self.scope)
        subgraph = self._subgraphs.get(namespace[: depth + 2]) or self._subgraphs.get(namespace[: depth + 1])
        if subgraph is None:
            return
        if change is None or namespace != subgraph.scope:
            await subgraph.route(event)
        elif change["event"] != "started":
            del self._subgraphs[namespace]
            error = SubgraphFailedError(change.get("error")) if change["event"] == "failed" else None
            await subgraph.close(error, change["event"])

    def _is_directly_below(self, namespace: Namespace) -> bool:
        """A task's second subgraph has the namespace of its first, and a number."""
        own = namespace[len(self.scope) :]
        return len(own) == 1 or (len(own) == 2 and own[1].isdigit())

    def _log(self, event: ProtocolEvent) -> None:
        if "seq" not in event:
            event["seq"] = next(self._seq)
        self._on_event(event)

    def _log_item(self, method: str, item: object) -> None:
        self._log(protocol_event(method, self.scope, item))

    async def close(self, error: BaseException | None, status: SubgraphStatus | None = None) -> None:
        """Ends every channel. An error of a transformer's is raised afterwards, unless there is one already."""
        if self.is_closed:
            return
        self.is_closed, self.status = True, status or status_after(error)
        endings = [partial(subgraph.close, error, status) for subgraph in self._subgraphs.values()]
        endings += [partial(self._end, transformer, error) for transformer in self.transformers]
        self._subgraphs, self.error = {}, error
        try:
            for end in endings:
                try:
                    await end()
                except Exception as failure:
                    self.error = self.error or failure
        finally:
            for view in (*self.views.values(), self.events):
                if isinstance(view, StreamChannel) and self.error:
                    view.fail(self.error)
                elif isinstance(view, StreamChannel):
                    view.close()
        if self.error and not error:
            raise self.error

    async def _end(self, transformer: StreamTransformer, error: BaseException | None) -> None:
        if self.source.is_async:
            await transformer.finish_scheduled(cancel=error is not None)
            await (transformer.afail(error) if error else transformer.afinalize())
        elif error:
            transformer.fail(error)
        else:
            transformer.finalize()


def _made_by(factory: TransformerFactory, scope: Namespace) -> StreamTransformer:
    if isinstance(factory, StreamTransformer):
        name = type(factory).__name__
        raise TypeError(
            f"transformers got a pre-built instance of {name}, but each subgraph needs one of its own. "
            f"Pass the class, or a function such as `lambda scope: {name}(scope, ...)`."
        )
    return factory(scope)
