"""`RunnableCallable`: a pair of functions, one for each mode, that ask for what they need as nodes do."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from plait import Runtime
from plait.drivers import both_modes, current_driver, on_loop, run_blocking
from plait.graph.actions import injected_parameters
from plait.streams.task_config import runtime_in

RunnableLike: TypeAlias = Runnable[Any, Any] | Callable[..., Any]


class RunnableCallable(Runnable[Any, Any]):
    """Either function serves both modes if the other is missing. Further keywords are passed to each call."""

    def __init__(
        self,
        func: Callable[..., object] | None,
        afunc: Callable[..., Awaitable[object]] | None = None,
        *,
        name: str | None = None,
        tags: Sequence[str] | None = None,
        trace: bool = True,
        recurse: bool = True,
        **kwargs: object,
    ) -> None:
        function = func or afunc
        if function is None:
            raise ValueError("RunnableCallable needs a function: pass func, afunc or both.")
        self.func, self.afunc, self.kwargs = func, afunc, kwargs
        self.name = name or getattr(function, "__name__", None)
        self.tags, self.trace, self.recurse = tags, trace, recurse
        self._wanted = {each: list(injected_parameters(each)) for each in (func, afunc) if each}

    def invoke(self, input: object, config: RunnableConfig | None = None, **kwargs: object) -> Any:
        """Call `func`. With `recurse`, a runnable that it returns is invoked on the same input."""

        def call(value: object, config: RunnableConfig) -> object:
            return run_blocking(self._call(value, config, kwargs))

        if self.trace:
            return self._traced(call).invoke(input, config)
        return call(input, ensure_config(config))

    async def ainvoke(self, input: object, config: RunnableConfig | None = None, **kwargs: object) -> Any:
        """The same with `afunc`."""

        async def call(value: object, config: RunnableConfig) -> object:
            return await on_loop(self._call(value, config, kwargs))

        if self.trace:
            return await self._traced(call).ainvoke(input, config)
        return await call(input, ensure_config(config))

    def _traced(self, call: Callable[..., Any]) -> Runnable[object, object]:
        runnable: Runnable[object, object] = RunnableLambda(call, name=self.get_name())
        return runnable.with_config(tags=list(self.tags)) if self.tags else runnable

    @both_modes
    async def _call(self, value: object, config: RunnableConfig, given: dict[str, object]) -> object:
        driver = current_driver()
        function = self.afunc if driver.is_async and self.afunc else self.func or self.afunc
        assert function
        runtime = runtime_in(config) or Runtime()
        offered = {
            "config": config,
            "runtime": runtime,
            "store": runtime.store,
            "writer": runtime.stream_writer,
            "previous": runtime.previous,
        }
        injected = {name: offered.get(name) for name in self._wanted.get(function, ())}
        call = partial(function, value, **{**injected, **self.kwargs, **given})
        token = var_child_runnable_config.set(config)
        try:
            if function is self.afunc:
                result = await driver.wait(self.afunc(*call.args, **call.keywords))
            else:
                result = await driver.call(call)
        finally:
            var_child_runnable_config.reset(token)
        if self.recurse and isinstance(result, Runnable):
            return await driver.invoke(result, value, config=config)
        return result
