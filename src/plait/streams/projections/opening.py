"""Putting a feed, a router and the caller's object together."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Generator, Sequence

from plait.streams.projections.built_in import LifecycleTransformer, SubgraphTransformer, ValuesTransformer
from plait.streams.projections.feed import AsyncFeed, Feed
from plait.streams.projections.messages import MessagesTransformer
from plait.streams.projections.router import Router
from plait.streams.projections.runs import (
    AsyncGraphRunStream,
    AsyncSubgraphRunStream,
    GraphRunStream,
    SubgraphRunStream,
)
from plait.streams.projections.transformer import TransformerFactory
from plait.streams.protocol import ProtocolEvent
from plait.types import StreamMode

_ALWAYS = (ValuesTransformer, MessagesTransformer, LifecycleTransformer, SubgraphTransformer)


def open_stream(
    start: Callable[[list[StreamMode]], Generator[ProtocolEvent, None, None]],
    transformers: Sequence[TransformerFactory],
) -> GraphRunStream:
    """`start` gets the stream modes that the transformers need, and gives the run's events."""
    feed = Feed()
    feed.router = Router(_each_once(transformers), feed, SubgraphRunStream)
    feed.events = start(feed.router.modes)
    return GraphRunStream(feed.router, feed.abort)


async def open_async_stream(
    start: Callable[[list[StreamMode]], AsyncGenerator[ProtocolEvent, None]],
    transformers: Sequence[TransformerFactory],
) -> AsyncGraphRunStream:
    feed = AsyncFeed()
    feed.router = Router(_each_once(transformers), feed, AsyncSubgraphRunStream)
    feed.events = start(feed.router.modes)
    return AsyncGraphRunStream(feed.router, feed.abort)


def _each_once(transformers: Sequence[TransformerFactory]) -> list[TransformerFactory]:
    """A caller may ask for one that the graph has already."""
    return list({id(factory): factory for factory in (*_ALWAYS, *transformers)}.values())
