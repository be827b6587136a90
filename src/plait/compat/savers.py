"""What a checkpointer written for LangGraph imports.

An application often imports several such packages and uses one, so they must load. `compile` refuses their
savers: they store another format, and could not keep a thread to one writer.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Final, Generic, NoReturn, Protocol, TypeAlias, TypeVar, runtime_checkable

from plait import checkpoint
from plait.codec import decode, encode, pack, unpack
from plait.compat.adapters import Adapter
from plait.compat.missing import SAVERS, NotOfferedError
from plait.errors import SerializationError

V = TypeVar("V")
ChannelVersions: TypeAlias = dict[str, str | int | float]
CheckpointMetadata: TypeAlias = dict[str, Any]
PendingWrite: TypeAlias = tuple[str, str, Any]
WRITES_IDX_MAP: Final[dict[str, int]] = {}

_FORMAT = "plait"


@runtime_checkable
class SerializerProtocol(Protocol):
    """Turns values into bytes and back."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        """The name of a format, and the value in it."""

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        """The value that `dumps_typed` was given."""


class JsonPlusSerializer:
    """A saver ignores it. Used by itself, it reads and writes Plait's format, whatever its options."""

    def __init__(self, **options: object) -> None:
        pass

    def dumps_typed(self, obj: object) -> tuple[str, bytes]:
        """Raises `SerializationError` for a value that a thread could not hold."""
        return _FORMAT, encode(pack(obj))

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        """Raises `SerializationError` for any format but Plait's."""
        if data[0] != _FORMAT:
            raise SerializationError(
                f"These bytes are in LangGraph's {data[0]!r} format, which Plait does not read. "
                "Copy threads over with `plait threads import`."
            )
        return unpack(decode(data[1]))


def _left_to_subclass(saver: object, *arguments: object, **keywords: object) -> NoReturn:
    raise NotImplementedError(f"{type(saver).__name__} does not define this method. {SAVERS}")


async def _awaited_of_subclass(saver: object, *arguments: object, **keywords: object) -> NoReturn:
    _left_to_subclass(saver)


class BaseCheckpointSaver(Generic[V], metaclass=Adapter):
    """Serves annotations and `isinstance`. A subclass would implement LangGraph's write protocol."""

    _adapts = checkpoint.BaseCheckpointSaver
    serde: SerializerProtocol = JsonPlusSerializer()

    def __init__(self, *, serde: SerializerProtocol | None = None) -> None:
        self.serde = serde or self.serde

    # A mock that has this class as its `spec` needs these, and must be able to tell which are async.
    get = get_tuple = list = put = put_writes = delete_thread = prune = _left_to_subclass
    aget = aget_tuple = aput = aput_writes = adelete_thread = aprune = _awaited_of_subclass
    alist = _left_to_subclass


def get_checkpoint_id(config: Mapping[str, Any]) -> str | None:
    """The id of the checkpoint that a config names, if it names one."""
    checkpoint_id: str | None = config["configurable"].get("checkpoint_id")
    return checkpoint_id


def _write_protocol(*arguments: object, **keywords: object) -> NoReturn:
    raise NotOfferedError("Plait's checkpoints cannot be written by hand. Use the graph's update_state.")


copy_checkpoint = create_checkpoint = empty_checkpoint = uuid6 = _write_protocol
get_checkpoint_metadata = get_serializable_checkpoint_metadata = _write_protocol


class ChannelProtocol:
    """Savers name it in annotations, with or without parameters."""

    def __class_getitem__(cls, parameters: object) -> type:
        return cls


class _DeltaSnapshot:
    """Savers test values for it. Plait makes none."""
