"""Format 1 of a stored item. Names are bytes, so any text is safe and no collation has a say."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple
from zlib import crc32

from plait import codec
from plait.errors import SerializationError, StorageError
from plait.store.namespaces import InvalidNamespaceError, checked
from plait.store.operations import Item, Namespace

FORMAT_VERSION = 1
MAX_NAMESPACE_BYTES = 2_000  # an entry in a PostgreSQL index holds 2,700
MAX_KEY_BYTES = 2**16

# UTF-8 uses neither byte. So a prefix matches whole labels only, and is one range of an index.
END_OF_LABEL = b"\xfe"
AFTER_ALL_LABELS = b"\xff"

_EPOCH = datetime.fromtimestamp(0, UTC)


class StoredItem(NamedTuple):
    """Times are microseconds: since 1970 in UTC, or for `ttl` a length."""

    id: bytes
    namespace: bytes
    key: bytes
    body: bytes
    created_at: int
    updated_at: int
    ttl: int | None
    expires_at: int | None
    dims: int | None

    def is_live(self, now: int) -> bool:
        return self.expires_at is None or self.expires_at > now


class Address(NamedTuple):
    id: bytes
    namespace: bytes
    key: bytes


def encode_namespace(namespace: Namespace) -> bytes:
    labels = checked(namespace, may_be_empty=True)
    encoded = b"".join(label.encode(errors="surrogatepass") + END_OF_LABEL for label in labels)
    if len(encoded) > MAX_NAMESPACE_BYTES:
        raise InvalidNamespaceError(
            f"The namespace {reprlib.repr(namespace)} is over the limit of {MAX_NAMESPACE_BYTES:,} bytes. "
            "Move long text into the key or the value."
        )
    return encoded


def decode_namespace(encoded: bytes) -> Namespace:
    try:
        *labels, rest = encoded.split(END_OF_LABEL)
        if labels and not rest:
            return tuple(label.decode(errors="surrogatepass") for label in labels)
    except (AttributeError, TypeError, ValueError):
        pass
    raise StorageError(f"The stored namespace {reprlib.repr(encoded)} is damaged. Restore it from a backup.")


def address(namespace: Namespace, key: str) -> Address:
    labels, name = encode_namespace(checked(namespace)), str(key).encode(errors="surrogatepass")
    if len(name) > MAX_KEY_BYTES:
        raise ValueError(
            f"The key {reprlib.repr(key)} is over the limit of {MAX_KEY_BYTES:,} bytes. "
            "Move long text into the value."
        )
    return Address(sha256(labels + name).digest(), labels, name)


def _describe(namespace: bytes, key: bytes) -> str:
    return f"The item {key.decode(errors='replace')[:200]!r} in {decode_namespace(namespace)!r}"


def _checksum(namespace: bytes, key: bytes, payload: bytes) -> bytes:
    return crc32(payload, crc32(namespace + key)).to_bytes(4, "big")


def encode_value(place: Address, value: Any) -> bytes:
    what = _describe(place.namespace, place.key)
    if not isinstance(value, Mapping) and not hasattr(value, "model_dump"):
        raise SerializationError(
            f"{what} must be a dict, not a {type(value).__name__}. Wrap it: {{'value': ...}}"
        )
    payload = codec.encode(codec.pack(dict(value), what, otherwise="store what it takes to make one"))
    if len(payload) > codec.MAX_BYTES:
        raise SerializationError(
            f"{what} takes {len(payload):,} bytes, over the limit of {codec.MAX_BYTES:,}. Split it up."
        )
    return _checksum(place.namespace, place.key, payload) + payload


def to_item(record: StoredItem) -> Item:
    try:
        payload = record.body[4:]
        if record.body[:4] != _checksum(record.namespace, record.key, payload):
            raise ValueError("its checksum is wrong")
        tree, key = codec.decode(payload), record.key.decode(errors="surrogatepass")
        created, updated = (
            _EPOCH + timedelta(microseconds=t) for t in (record.created_at, record.updated_at)
        )
    except (OverflowError, RecursionError, TypeError, ValueError) as error:
        name = record.key if isinstance(record.key, bytes) else str(record.key).encode()
        what = _describe(record.namespace, name)
        raise StorageError(f"{what} is damaged: {error}. Put it again or delete it.") from error
    value = codec.unpack(tree, _describe(record.namespace, record.key))
    return Item(decode_namespace(record.namespace), key, value, created, updated)
