"""What a node can know about its run, beyond the state."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Generic, NoReturn

from plait.types import ContextT, StreamWriter

if TYPE_CHECKING:
    from plait.store import BaseStore


class RunControl:
    """Lets anyone ask a run to stop at its next step, where it can be resumed. Pass it to the run as `control=`."""

    drain_reason: str | None = None

    def request_drain(self, reason: str = "shutdown") -> None:
        """Let the current step finish and be saved. The run then raises `GraphDrained`."""
        self.drain_reason = reason

    @property
    def drain_requested(self) -> bool:
        """Whether `request_drain` has been called."""
        return self.drain_reason is not None


@dataclass(frozen=True, slots=True)
class ExecutionInfo:
    """Which task this is, and which attempt at it. A node finds it in `runtime.execution_info`."""

    checkpoint_id: str
    checkpoint_ns: str
    task_id: str
    thread_id: str | None = None
    run_id: str | None = None
    node_attempt: int = 1
    node_first_attempt_time: float | None = None
    _save_checkpoint: Callable[[], None] | None = field(default=None, repr=False, compare=False)

    @property
    def idempotency_key(self) -> str:
        """The same whenever this task is retried or resumed, in any process, and for no other task."""
        if self._save_checkpoint:  # after a crash, a checkpoint that was still waiting would get a new id
            self._save_checkpoint()
        return f"{self.checkpoint_id}/{self.task_id}"

    def patch(self, **changes: Any) -> ExecutionInfo:
        """A copy with these fields changed."""
        return replace(self, **changes)


@dataclass(frozen=True, slots=True)
class ServerInfo:
    """On whose behalf a server is running the graph."""

    assistant_id: str
    graph_id: str
    user: Any = None


class _NoContext(Mapping[str, object]):
    """The context of a run that was given none: falsy, and `.get(key, fallback)` works."""

    def __getitem__(self, key: str) -> NoReturn:
        raise KeyError(f"{key!r}: this run has no context. Pass one: invoke(..., context=...)")

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{name!r}: this run has no context. Pass one: invoke(..., context=...)")

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "<no context>"


NO_CONTEXT = _NoContext()


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Runtime(Generic[ContextT]):
    """What a node, a hook or a tool can reach beyond the state. Ask for a `runtime` parameter, or call `get_runtime()`.

    The context is what the caller gave this run, and is not saved with the thread.

    >>> from plait import START, StateGraph
    >>> builder = StateGraph(dict).add_node("greet", lambda state, runtime: {"to": runtime.context["user"]})
    >>> builder.add_edge(START, "greet").compile().invoke({}, context={"user": "u7"})
    {'to': 'u7'}
    """

    context: ContextT = None  # type: ignore[assignment]
    store: BaseStore | None = None
    stream_writer: StreamWriter = _ignore
    """Sends its argument to the `custom` stream."""
    heartbeat: Callable[[], None] = _ignore
    """Tells an idle timeout that the node is still at work."""
    previous: Any = None
    """In an entrypoint, what its last run on this thread saved."""
    execution_info: ExecutionInfo | None = None
    server_info: ServerInfo | None = None
    control: RunControl | None = None

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> dict[str, object]:
        return {"type": "is-instance", "cls": cls}  # a tool or a model that takes one must not take it apart

    def override(self, **changes: Any) -> Runtime[ContextT]:
        """A copy with these fields changed."""
        return replace(self, **changes)

    def merge(self, other: Runtime[ContextT]) -> Runtime[ContextT]:
        """This runtime with whatever `other` sets."""
        given = {item.name: (getattr(other, item.name), item.default) for item in fields(other)}
        return replace(
            self, **{name: value for name, (value, default) in given.items() if value is not default}
        )

    @property
    def drain_reason(self) -> str | None:
        """Why the run has been asked to stop, or None."""
        return self.control.drain_reason if self.control else None

    @property
    def drain_requested(self) -> bool:
        """Whether the run has been asked to stop after this step. A long node may then end early."""
        return self.drain_reason is not None
