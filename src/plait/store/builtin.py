"""What the built-in stores share: a batch is checked, embedded, read and written here, once.

Nothing is written until every operation has been checked and every text embedded. A batch's reads
see the store as it was before the batch, and its writes land together or not at all.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from time import time_ns
from typing import Any, NamedTuple

from plait.databases.closing import Closable
from plait.databases.sweeper import Sweeper
from plait.drivers import current_driver, run_blocking
from plait.drivers.threads import BoundedThreads
from plait.store import namespaces, records
from plait.store.base import BaseStore, IndexConfig, TTLConfig
from plait.store.embedding import Embedder
from plait.store.expiry import DEFAULT_SWEEP_MINUTES, microseconds
from plait.store.fields import texts_at
from plait.store.filters import Test, compile_filter
from plait.store.operations import GetOp, Item, ListNamespacesOp, Namespace, Op, PutOp, SearchItem, SearchOp
from plait.store.parts import current_part, over_common_ground
from plait.store.records import Address, StoredItem
from plait.store.vectors import dimensions

_ITEMS_PER_LOAD = 200
_MAX_COUNT = 2**62  # SQL's limit clause takes 64 bits

Ranking = list[tuple[bytes, float | None]]


THREADS = BoundedThreads(32)  # however many async calls there are


class Change(NamedTuple):
    """The new record for an id, or None to delete it."""

    id: bytes
    record: StoredItem | None = None
    vectors: Sequence[bytes] = ()


class _Put(NamedTuple):
    place: Address
    body: bytes | None = None
    ttl: int | None = None
    texts: Sequence[str] = ()

    def change(self, now: int, embedded: dict[str, bytes]) -> Change:
        if self.body is None:
            return Change(self.place.id)
        vectors = [embedded[text] for text in self.texts]
        expires_at = None if self.ttl is None else now + self.ttl
        dims = dimensions(vectors[0]) if vectors else None
        return Change(
            self.place.id, StoredItem(*self.place, self.body, now, now, self.ttl, expires_at, dims), vectors
        )


class BuiltinStore(BaseStore, Closable, ABC):
    """A back end supplies the abstract methods. They may block, and skip what has expired by `now`."""

    supports_ttl = True

    def __init__(self, *, index: IndexConfig | None = None, ttl: TTLConfig | None = None) -> None:
        self.index_config, self.ttl_config = index, ttl
        self._embedder = Embedder(index) if index else None
        self._sweeper: Sweeper | None = None
        self._last_moment = 0

    @abstractmethod
    def _load(self, ids: Sequence[bytes], now: int) -> Iterable[StoredItem]: ...

    @abstractmethod
    def _rank(self, prefix: bytes, query: bytes | None, count: int, now: int) -> Ranking:
        """The ids under `prefix` in the order of a search, with their scores. The first `count` will do."""

    @abstractmethod
    def _namespaces(self, prefix: bytes, now: int) -> Iterable[bytes]: ...

    @abstractmethod
    def _write(self, changes: Sequence[Change]) -> None:
        """Apply all or none. A record that replaces a live one keeps that one's `created_at`."""

    @abstractmethod
    def _refresh(self, ids: Sequence[bytes], now: int) -> None: ...

    @abstractmethod
    def _delete_expired(self, now: int) -> int: ...

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        return run_blocking(self._run_for_owner(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        return await self._run_for_owner(ops)

    async def _run_for_owner(self, ops: Iterable[Op]) -> list[Any]:
        if part := current_part.get():
            return await over_common_ground(self._run, part, ops)
        return await self._run(ops)

    async def _run(self, ops: Iterable[Op]) -> list[Any]:
        reads: list[Callable[[], Any]] = []
        puts: dict[bytes, _Put] = {}
        for op in ops:
            if isinstance(op, PutOp):
                put = self._plan_put(op)
                puts[put.place.id] = put
                reads.append(lambda: None)
            else:
                reads.append(await self._plan_read(op))
        texts = list(dict.fromkeys(text for put in puts.values() for text in put.texts))
        embedded = await self._embedder.documents(texts) if self._embedder else {}

        def carry_out() -> list[Any]:
            results = [read() for read in reads]
            if puts:
                self._write([put.change(self._now(), embedded) for put in puts.values()])
            return results

        return await current_driver().call_on(THREADS, carry_out)

    def _now(self) -> int:
        # Never the same twice, so that writes keep their order under a coarse clock.
        self._last_moment = now = max(time_ns() // 1000, self._last_moment + 1)
        return now

    def _plan_put(self, op: PutOp) -> _Put:
        place = records.address(op.namespace, op.key)
        if op.value is None:
            return _Put(place)
        body, texts = records.encode_value(place, op.value), []
        if self._embedder and op.index is not False:
            texts = texts_at(dict(op.value), self._embedder.fields if op.index is None else op.index)
        return _Put(place, body, None if op.ttl is None else microseconds(op.ttl, "ttl"), texts)

    async def _plan_read(self, op: Op) -> Callable[[], Any]:
        if isinstance(op, GetOp):
            return partial(self._get, records.address(op.namespace, op.key).id, op.refresh_ttl)
        if isinstance(op, SearchOp):
            _check_counts(limit=op.limit, offset=op.offset)
            prefix = records.encode_namespace(op.namespace_prefix)
            test = compile_filter(op.filter) if op.filter else None
            query = await self._embedder.query(op.query) if self._embedder and op.query else None
            return partial(self._search, op, prefix, test, query)
        if isinstance(op, ListNamespacesOp):
            _check_counts(limit=op.limit, offset=op.offset, max_depth=op.max_depth or 0)
            return partial(self._list, op, records.encode_namespace(namespaces.fixed_prefix(op)))
        raise TypeError(
            f"A batch takes GetOp, PutOp, SearchOp and ListNamespacesOp, not a {type(op).__name__}."
        )

    def _get(self, id: bytes, refresh: bool) -> Item | None:
        now = self._now()
        record = next(iter(self._load([id], now)), None)
        if record is None:
            return None
        item = records.to_item(record)
        if refresh and record.ttl is not None:
            self._refresh([id], now)
        return item

    def _search(
        self, op: SearchOp, prefix: bytes, test: Test | None, query: bytes | None
    ) -> list[SearchItem]:
        now, end = self._now(), min(op.offset + op.limit, _MAX_COUNT)
        start = min(op.offset, end)
        if test:
            candidates = self._items(self._rank(prefix, query, _MAX_COUNT, now), now)
            found = list(islice((pair for pair in candidates if test(pair[1].value)), start, end))
        else:
            found = list(self._items(self._rank(prefix, query, end, now)[start:end], now))
        if op.refresh_ttl and (expiring := [record.id for record, _ in found if record.ttl is not None]):
            self._refresh(expiring, now)
        return [item for _, item in found]

    def _items(self, ranking: Ranking, now: int) -> Iterator[tuple[StoredItem, SearchItem]]:
        """Loads values a few at a time, so that a search stops reading once it has enough."""
        for start in range(0, len(ranking), _ITEMS_PER_LOAD):
            scores = dict(ranking[start : start + _ITEMS_PER_LOAD])
            loaded = {record.id: record for record in self._load(list(scores), now)}
            for id, score in scores.items():
                if record := loaded.get(id):  # unless it was deleted meanwhile
                    yield record, SearchItem(**vars(records.to_item(record)), score=score)

    def _list(self, op: ListNamespacesOp, prefix: bytes) -> list[Namespace]:
        return namespaces.listing(op, map(records.decode_namespace, self._namespaces(prefix, self._now())))

    def _sweep(self) -> int:
        return self._delete_expired(self._now())

    def sweep_ttl(self) -> Any:
        """Delete the expired items, which no read returns anyway, and say how many there were."""
        return self._sweep()

    def start_ttl_sweeper(self, sweep_interval_minutes: float | None = None) -> Any:
        """Call `sweep_ttl` regularly in the background. Returns a future that is done when that stops."""
        if self._sweeper is None or self._sweeper.ended.done():
            minutes = sweep_interval_minutes or (self.ttl_config or {}).get("sweep_interval_minutes")
            seconds = microseconds(minutes or DEFAULT_SWEEP_MINUTES, "sweep_interval_minutes") / 1e6
            self._sweeper = Sweeper(self._sweep, seconds, logger="plait.store")
        return self._sweeper.ended

    def stop_ttl_sweeper(self, timeout: float | None = None) -> Any:
        """Stop the sweeper, and say whether it ended within `timeout` seconds."""
        return self._sweeper is None or self._sweeper.stop(timeout)

    def close(self) -> None:
        """Stop the sweeper, and close the connections that the store opened itself."""
        if self._sweeper:
            self._sweeper.stop(None)


def _check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or count < 0:
            raise ValueError(f"{name} must be a whole number, 0 or more. It got {count!r}.")
