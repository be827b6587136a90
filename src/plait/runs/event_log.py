"""A run's stream, as it is stored.

Many events repeat the one before them: each `values` event is the whole state again. So a large event is
compressed with the last large one of its chain as the dictionary, and costs about as much as what
changed. A chain is one stream mode in one attempt. A reader must therefore see every row from the first,
even if it wants only the later events.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Final

import zstandard
from msgspec import Struct, msgpack

from plait.databases import Database, Transaction
from plait.runs.rows import UNFINISHED, Event

_LARGE: Final = 4096  # bytes
_ROWS_AT_A_TIME: Final = 16
_PAGE_BYTES: Final = 1 << 20
_LARGEST_WINDOW_BITS: Final = 30
_NEXT_SEQ: Final = "(select coalesce(max(seq), 0) from plait_run_events e where e.run_id = {})"


class StoredEvent(Struct, array_like=True, gc=False):
    name: str
    data: bytes
    chain: str | None = None  # if it is compressed
    follows: bool = False  # whether with the last event of that chain as the dictionary


_decode_row = msgpack.Decoder(list[StoredEvent]).decode


def _dictionary(earlier: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(earlier, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


class Packer:
    """For one attempt, whose events must be stored in the order in which they were packed."""

    def __init__(self, lane: str) -> None:
        self._lane = lane
        self._latest: dict[str, bytes] = {}  # by chain

    def pack(self, name: str, data: bytes) -> StoredEvent:
        if len(data) < _LARGE:
            return StoredEvent(name, data)
        chain = f"{self._lane} {name.partition('|')[0]}"  # a subgraph's state is much like its parent's
        earlier, self._latest[chain] = self._latest.get(chain), data
        if earlier is None:
            return StoredEvent(name, zstandard.compress(data, 1), chain)
        # The levels' own tables are too small to find matches across a large dictionary.
        bits = min((len(earlier) + len(data)).bit_length(), _LARGEST_WINDOW_BITS)
        settings = zstandard.ZstdCompressionParameters.from_level(
            1, window_log=bits, hash_log=min(bits - 3, 24)
        )
        dictionary = _dictionary(earlier)
        dictionary.precompute_compress(compression_params=settings)
        compressor = zstandard.ZstdCompressor(dict_data=dictionary, compression_params=settings)
        return StoredEvent(name, compressor.compress(data), chain, follows=True)


def append(run_id: str, events: Sequence[StoredEvent], transaction: Transaction) -> int:
    """The run's row must be locked. Returns the id of the last event."""
    sql = f"insert into plait_run_events values (?, {_NEXT_SEQ.format('?')} + ?, ?) returning seq"
    return int(
        transaction.execute(sql, (run_id, run_id, len(events), msgpack.encode(events))).fetchall()[0][0]
    )


def append_to_many(
    entries: Sequence[tuple[str, int, Sequence[StoredEvent]]], database: Database, transaction: Transaction
) -> dict[str, int]:
    """For runs that have one writer each, given as ids, tokens and events. Returns the id of each last event.

    It passes over a run that is locked, cancelled or not that token's, so no run can hold up the others.
    """
    rows = ", ".join(["(?, ?, ?, ?)"] * len(entries))
    sql = f"""
        insert into plait_run_events
        select r.run_id, {_NEXT_SEQ.format("r.run_id")} + v.column3, v.column4
        from (values {rows}) v join plait_runs r on r.run_id = v.column1
        where r.token = v.column2 and r.{UNFINISHED} and r.cancel_action is null{database.skip_locked}
        returning run_id, seq"""
    values = [
        value
        for run_id, token, events in entries
        for value in (run_id, token, len(events), msgpack.encode(events))
    ]
    return dict(transaction.execute(sql, values).fetchall())


class EventReader:
    """One reader's way through a run's events. It only goes forwards."""

    def __init__(self, database: Database, run_id: str) -> None:
        self._database, self._run_id = database, run_id
        self._latest: dict[str, bytes] = {}  # by chain
        self._fetched = 0  # the id of the last event that has been fetched
        self._unread: Iterator[Event] = iter(())

    def after(self, event_id: int) -> list[Event]:
        """The next few. Empty if there are no more yet."""
        page: list[Event] = []
        size = 0
        while True:
            for event in self._unread:
                if event.id > event_id:
                    page.append(event)
                    size += len(event.data)
                if size >= _PAGE_BYTES:
                    return page
            if page or not self._fetch():
                return page

    def _fetch(self) -> bool:
        sql = "select seq, events from plait_run_events where run_id = ? and seq > ? order by seq limit ?"
        rows = self._database.query(sql, (self._run_id, self._fetched, _ROWS_AT_A_TIME))
        if rows:
            self._fetched, self._unread = rows[-1][0], self._unpacked(rows)
        return bool(rows)

    def _unpacked(self, rows: Sequence[tuple[int, bytes]]) -> Iterator[Event]:
        """One at a time, since a row of small deltas may stand for many whole states."""
        for seq, body in rows:
            events = _decode_row(body)
            for event_id, event in enumerate(events, seq - len(events) + 1):
                data = event.data
                if event.chain is not None:
                    dictionary = _dictionary(self._latest[event.chain]) if event.follows else None
                    data = zstandard.ZstdDecompressor(dict_data=dictionary).decompress(data)
                    self._latest[event.chain] = data
                yield Event(event_id, event.name, data)
