"""Workflows written as plain functions: `@entrypoint` is a graph of one node, and `@task` its subtasks."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial, update_wrapper
from types import MethodType
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    ParamSpec,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

from plait.drivers import current_driver, loop_driver
from plait.engine.context import Arguments, current_task
from plait.engine.fields import FieldSpec
from plait.engine.layout import PREVIOUS, ROOT, RootLayout
from plait.engine.outcomes import Write
from plait.engine.plan import Action, Node
from plait.engine.subtasks import new_subtask, run_subtask
from plait.engine.timeouts import as_timeout
from plait.errors import InvalidGraphError
from plait.graph.actions import as_action, injected_parameters, name_of_callable
from plait.graph.builder import StateGraph
from plait.graph.compiled import CompiledStateGraph
from plait.graph.planning import as_retries, cache_namespace
from plait.types import START, CachePolicy, RetryPolicy, TimeoutPolicy

if TYPE_CHECKING:
    from plait.cache import BaseCache
    from plait.checkpoint import BaseCheckpointSaver
    from plait.store import BaseStore

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")

_INPUT = "__argument__"


class TaskFunction(Generic[P, R]):
    """Calling it starts the function and returns a future: use `.result()`, or `await` in async code."""

    def __init__(
        self,
        function: Callable[..., R],
        name: str | None,
        retry: Sequence[RetryPolicy],
        cache: CachePolicy | None,
        timeout: TimeoutPolicy | None,
    ) -> None:
        name = name or name_of_callable(function) or "task"
        injected = injected_parameters(function, skip=0)
        positions = list(inspect.signature(function).parameters) if injected else []

        def body(arguments: Arguments) -> R:
            (args, kwargs), task = arguments, current_task()
            extra = {key: get(task) for key, get in injected.items() if key not in positions[: len(args)]}
            return function(*args, **{**extra, **kwargs})

        self._node = Node(
            name=name,
            action=Action.of(body, like=function),
            cache_namespace=cache_namespace(function, name),
            retry=retry,
            cache=cache,
            timeout=timeout,
        )
        update_wrapper(self, function, updated=())

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        caller = current_task(f"Task {self._node.name!r}")
        subtask = new_subtask(caller, self._node, (args, kwargs), self._node.name)
        subtask.attempt = 1
        if caller.substitute:
            caller.substitute.take_over(subtask)
        if caller.start_subtask is None:
            caller.start_subtask = current_driver().starter(caller.run.settings.max_concurrency)
        if not isinstance(caller.futures, list):
            caller.futures = []
        future = caller.start_subtask(partial(run_subtask, subtask, announce=True))
        caller.futures.append(future)
        return future

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else MethodType(self, instance)

    def clear_cache(self, cache: BaseCache) -> None:
        cache.clear([self._node.cache_namespace])

    async def aclear_cache(self, cache: BaseCache) -> None:
        await loop_driver().call(self.clear_cache, cache)


@overload
def task(function: Callable[P, R], /, *, name: str | None = None) -> TaskFunction[P, R]: ...
@overload
def task(
    *,
    name: str | None = None,
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
    cache_policy: CachePolicy | None = None,
    timeout: float | timedelta | TimeoutPolicy | None = None,
) -> Callable[[Callable[P, R]], TaskFunction[P, R]]: ...
def task(
    function: Callable[..., object] | None = None,
    /,
    *,
    name: str | None = None,
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
    cache_policy: CachePolicy | None = None,
    timeout: float | timedelta | TimeoutPolicy | None = None,
) -> object:
    """Make a function's result durable: when its caller resumes, a finished call is not run again.

    A call, made in an entrypoint or a node, starts at once and returns a future. Use its `result()`, or await it.
    """

    def make(function: Callable[P, R]) -> TaskFunction[P, R]:
        return TaskFunction(function, name, as_retries(retry_policy), cache_policy, as_timeout(timeout))

    return make if function is None else make(function)


@dataclass(frozen=True, kw_only=True)
class _Final(Generic[R, S]):
    """Return `value` to the caller, but give `save` to the thread's next run as `previous`."""

    value: R
    save: S


class _FunctionLayout(RootLayout):
    def accept_input(self, value: object, *, quiet: bool = False) -> list[Write]:
        return [(_INPUT, value)]

    def pairs(self, update: object, author: str) -> list[Write]:
        final = _as_final(update)
        return [(ROOT, final.value), (PREVIOUS, final.save)]


@dataclass
class entrypoint:
    """Turn a function of one argument into a graph. It may also ask for `previous`, `runtime` and `config`.

    >>> from plait import entrypoint, task
    >>> @task
    ... def double(number):
    ...     return 2 * number
    >>> @entrypoint()
    ... def total(numbers):
    ...     return sum(future.result() for future in [double(number) for number in numbers])
    >>> total.invoke([1, 2])
    6
    """

    final = _Final

    checkpointer: BaseCheckpointSaver | bool | None = None
    store: BaseStore | None = None
    cache: BaseCache | None = None
    context_schema: type[Any] | None = None
    cache_policy: CachePolicy | None = None
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None
    timeout: float | timedelta | TimeoutPolicy | None = None

    def __call__(self, function: Callable[..., object]) -> CompiledStateGraph[Any, Any, Any, Any]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise NotImplementedError(
                "An entrypoint cannot be a generator. Stream with its `writer` parameter."
            )
        if not inspect.signature(function).parameters:
            raise InvalidGraphError("Entrypoint function must have at least one parameter, for its input.")
        name = name_of_callable(function) or "entrypoint"
        blocking, awaiting = as_action(function, name)

        async def await_final(value: object) -> object:
            return _as_final(await awaiting(value))

        call = Action(lambda value: _as_final(blocking(value)), await_final)
        builder: StateGraph[Any] = StateGraph(object, self.context_schema)
        builder.add_node(
            name, call, retry_policy=self.retry_policy, cache_policy=self.cache_policy, timeout=self.timeout
        )
        graph = builder.add_edge(START, name).compile(
            self.checkpointer, store=self.store, cache=self.cache, name=name
        )
        fields = [
            FieldSpec(name=_INPUT, ephemeral=True, in_output=False),
            FieldSpec(name=ROOT, ephemeral=True),
            FieldSpec(name=PREVIOUS, in_output=False),
        ]
        layout = _FunctionLayout({field.name: field for field in fields}, [_INPUT], [ROOT])
        node = graph.plan.nodes[name]
        node.read = lambda values: values.get(_INPUT)
        node.cache_namespace = cache_namespace(function, name)
        builder.input_schema, builder.output_schema = _schemas_of(function)
        graph.plan = replace(graph.plan, layout=layout, reports_midway=True)
        return graph


def _as_final(result: object) -> _Final[object, object]:
    """Whatever an entrypoint returns is its value, even None or a Command."""
    return result if isinstance(result, _Final) else _Final(value=result, save=result)


def _schemas_of(function: Callable[..., object]) -> tuple[object, object]:
    """The annotations of its input and of the value that it returns, or `Any` where there is none to read."""
    try:
        hints = get_type_hints(function)
    except (NameError, TypeError):
        hints = {}
    given, returned = (
        hints.get(next(iter(inspect.signature(function).parameters)), Any),
        hints.get("return", Any),
    )
    if get_origin(returned) is _Final:
        returned = get_args(returned)[0]
    return given, Any if returned is _Final else returned
