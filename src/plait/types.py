"""The values that nodes and callers exchange with the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Final, Generic, Literal, NamedTuple, NotRequired, TypeAlias

from typing_extensions import TypedDict, TypeVar

from plait.commands import Command, Interrupt, Overwrite, Send, TimeoutPolicy
from plait.errors import NodeTimeoutError, PlaitError, StorageError

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

__all__ = [
    "END",
    "START",
    "TAG_NOSTREAM",
    "CachePolicy",
    "Command",
    "Durability",
    "GraphOutput",
    "Interrupt",
    "Overwrite",
    "RetryPolicy",
    "Send",
    "StateSnapshot",
    "StateUpdate",
    "StreamMode",
    "StreamPart",
    "StreamWriter",
    "TaskSnapshot",
    "TimeoutPolicy",
    "TracePolicy",
]

START: Final = "__start__"
"""The source of the edges with which a run begins."""
END: Final = "__end__"
"""The target of an edge after which nothing more is due."""
INTERRUPT: Final = "__interrupt__"
TAG_NOSTREAM: Final = "nostream"
"""Tag a model call with this to keep its tokens out of the `messages` stream."""

Config: TypeAlias = "RunnableConfig | dict[str, Any]"
Durability: TypeAlias = Literal["sync", "async", "exit"]
"""When steps are saved: each on disk before the next, each committed and all on disk at the end, or only at the end."""
StreamMode: TypeAlias = Literal[
    "values", "updates", "custom", "messages", "tasks", "checkpoints", "debug", "tools"
]
"""What `stream` yields: whole states, updates, custom data, tokens, or the events of tasks, checkpoints and tools."""
StreamWriter: TypeAlias = Callable[[Any], None]
"""A function that sends its argument to the `custom` stream."""

OutputT = TypeVar("OutputT", default=Any)
StateT = TypeVar("StateT", default=Any)
ContextT = TypeVar("ContextT", default=Any)


_BUGS = (ArithmeticError, ImportError, LookupError, NameError, ReferenceError, RuntimeError, SyntaxError)
_MISTAKES = (OSError, PlaitError, StopAsyncIteration, StopIteration, TypeError, ValueError)


def is_transient(error: Exception) -> bool:
    """Whether trying again might help: not after a bug, bad input or an HTTP 4xx other than 408 and 429."""
    # httpx and requests keep the status in a response, and urllib and aiohttp on the error itself.
    status = getattr(getattr(error, "response", None), "status_code", None) or getattr(error, "status", None)
    if isinstance(status, int):
        return status >= 500 or status in (408, 429)
    if isinstance(error, NodeTimeoutError) or type(error) is StorageError or _is_network_failure(error):
        return True
    return not isinstance(error, _BUGS + _MISTAKES)


def _is_network_failure(error: Exception) -> bool:
    """requests and urllib raise an `OSError` of their own, with the socket's error somewhere behind it."""
    if not isinstance(error, OSError):
        return False
    chain: list[BaseException] = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    return any(isinstance(each, ConnectionError | TimeoutError) for each in chain)


RetryOn: TypeAlias = type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool]


class RetryPolicy(NamedTuple):
    """Try a failed node again, waiting longer each time. Intervals are in seconds.

    By default, a bug, bad input and most HTTP 4xx errors are not tried again. `retry_on` takes exception classes,
    or a function of the error. Each attempt starts from the same state.

    >>> from plait import START, RetryPolicy, StateGraph
    >>> def fetch(state, runtime):
    ...     if runtime.execution_info.node_attempt < 3:
    ...         raise ConnectionError
    ...     return {"attempt": runtime.execution_info.node_attempt}
    >>> builder = StateGraph(dict).add_node(fetch, retry_policy=RetryPolicy(initial_interval=0.01))
    >>> builder.add_edge(START, "fetch").compile().invoke({})
    {'attempt': 3}
    """

    initial_interval: float = 0.5
    backoff_factor: float = 2.0
    max_interval: float = 128.0
    max_attempts: int = 3
    jitter: bool = True
    retry_on: RetryOn = is_transient


@dataclass(frozen=True, slots=True, kw_only=True)
class CachePolicy:
    """Reuse a node's update for the same input, for `ttl` seconds. `key_func` says what counts as the same."""

    key_func: Callable[..., str | bytes] | None = None
    ttl: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class TracePolicy:
    """Rewrite what tracers record of a node's input and output."""

    process_inputs: Callable[[Any], Any] | None = None
    process_outputs: Callable[[Any], Any] | None = None


class StateUpdate(NamedTuple):
    """One update for `bulk_update_state`."""

    values: Any
    as_node: str | None = None
    task_id: str | None = None


class TaskSnapshot(NamedTuple):
    """A task of the step after a checkpoint. `state` leads to its subgraph, if it has one."""

    id: str
    name: str
    path: tuple[str | int, ...]
    error: str | None = None
    interrupts: tuple[Interrupt, ...] = ()
    state: Any = None
    result: Any = None


class StateSnapshot(NamedTuple):
    """A thread at one checkpoint.

    `next` names the nodes that are due, and is empty once a run has ended. `interrupts` are the questions that it
    waits on. Pass `config` to `invoke` or `update_state` to go on from this checkpoint.
    """

    values: Any
    next: tuple[str, ...]
    config: RunnableConfig
    metadata: dict[str, Any] | None
    created_at: str | None
    parent_config: RunnableConfig | None
    tasks: tuple[TaskSnapshot, ...]
    interrupts: tuple[Interrupt, ...]


@dataclass(frozen=True)
class GraphOutput(Generic[OutputT]):
    """What `invoke(..., version="v2")` returns."""

    value: OutputT
    interrupts: tuple[Interrupt, ...] = ()


class StreamPart(TypedDict, Generic[StateT, OutputT]):
    """What `stream(..., version="v2")` yields. Only `values` parts have `interrupts`."""

    type: StreamMode
    ns: tuple[str, ...]
    data: Any
    interrupts: NotRequired[tuple[Interrupt, ...]]
