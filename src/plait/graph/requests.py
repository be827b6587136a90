"""One call of `invoke` or `stream`: from its arguments to a run, and from the run's result to what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal
from weakref import ref

from plait.drivers import Driver
from plait.engine.context import Executor, RunContext
from plait.engine.executor import LOCAL
from plait.engine.plan import Program
from plait.engine.run import Result, execute
from plait.engine.settings import InvalidConfigError, RunOptions
from plait.errors import suggest
from plait.graph.config import read_config
from plait.streams.formats import print_part, version_1, version_2, with_interrupts
from plait.streams.modes import Part, Stream, typed
from plait.streams.task_config import CURRENT_CONFIG, langchain_config_var
from plait.streams.watching import watch
from plait.types import Config, ContextT, GraphOutput, StreamMode

if TYPE_CHECKING:
    from plait.checkpoint.journal import Journal


class InvokeOptions(RunOptions[ContextT], total=False):
    """The keyword arguments that have no bearing on what `invoke` returns."""

    print_mode: StreamMode | Sequence[StreamMode]
    debug: bool | None
    subgraphs: bool


class RunArguments(InvokeOptions[ContextT], total=False):
    stream_mode: StreamMode | Sequence[StreamMode] | None
    output_keys: str | Sequence[str] | None
    version: Literal["v1", "v2", "v3"]


_KNOWN = RunArguments.__optional_keys__


class Request:
    def __init__(
        self,
        program: Program,
        value: object,
        config: Config | None,
        arguments: RunArguments,
        default_mode: StreamMode,
        executor: Executor = LOCAL,
        journal: Journal | None = None,
    ) -> None:
        if unknown := arguments.keys() - _KNOWN:
            raise TypeError(f"Unexpected argument {min(unknown)!r}. {suggest(min(unknown), _KNOWN)}")
        version = arguments.get("version", "v1")
        if version not in ("v1", "v2", "v3"):
            raise InvalidConfigError(f"version must be 'v1', 'v2' or 'v3', not {version!r}.")
        self.program, self.value, self.config, self.arguments = program, value, config, arguments
        self.executor, self.journal = executor, journal
        self.version, self.typed = version, version == "v2"
        self.mode = arguments.get("stream_mode") or default_mode
        self.wants_parts = self.mode != "values"

    async def result(self, driver: Driver) -> object:
        if self.version == "v3":
            raise InvalidConfigError("Version 3 is a stream. Use stream_events(..., version='v3').output.")
        run = self._new_run(driver)
        values, interrupts, _ = await self._execute(run, [])
        layout, make = run.layout, run.plan.make_output
        if keys := self.arguments.get("output_keys"):
            shown = {name: value for name, value in layout.as_seen(values).items() if name not in run.hidden}
            output = _selected(shown, keys)
        elif self.typed and make and (instance := typed(make, layout.output(values))):
            output = instance
        else:
            output = layout.output(layout.as_seen(values))
        return GraphOutput(output, interrupts) if self.typed else with_interrupts(output, list(interrupts))

    async def stream(self, driver: Driver) -> None:
        run, keys = self._new_run(driver), self.arguments.get("output_keys")
        if self.version == "v3":
            from plait.streams.protocol import ProtocolStream

            await self._execute(run, [ProtocolStream(self.mode, driver.emit, run)])
            return
        subgraphs, with_mode = self.arguments.get("subgraphs", False), not isinstance(self.mode, str)
        own_run = ref(run)  # a cycle would keep the state alive after the run

        def deliver(part: Part) -> None:
            if keys and part.mode == "values" and part.run is own_run() and isinstance(part.data, dict):
                part = part._replace(data=_selected(part.data, keys))
            if self.typed:
                driver.emit(version_2(part))
            elif subgraphs or with_mode or part.interrupts:
                driver.emit(version_1(part, with_namespace=subgraphs, with_mode=with_mode))
            else:
                driver.emit(part.data)

        await self._execute(
            run, [Stream(self.mode, deliver, subgraphs=subgraphs, typed=self.typed and not keys)]
        )

    def _new_run(self, driver: Driver) -> RunContext:
        settings, enclosing, parent = read_config(self.program, self.config)
        executor = parent.run.executor.for_call() if parent else self.executor
        if enclosing and enclosing.substitute:
            executor = enclosing.substitute.executor()
        return RunContext(self.program, settings, self.arguments, driver, executor, enclosing, parent)

    async def _execute(self, run: RunContext, streams: list[Stream]) -> Result:
        debug, printed = self.arguments.get("debug"), self.arguments.get("print_mode")
        if printed or (self.program.debug if debug is None else debug):
            subgraphs = self.arguments.get("subgraphs", False)
            streams.append(Stream(printed or ("updates", "values"), print_part, subgraphs=subgraphs))
        return await execute_watched(run, self.value, streams, journal=self.journal)


async def execute_watched(
    run: RunContext,
    value: object,
    streams: Sequence[Stream] = (),
    *,
    lists_writes: bool = False,
    journal: Journal | None = None,
) -> Result:
    """`execute`, with the run's observers, and with each task's config there for the runnables that it calls."""
    watch(run, streams)
    var = langchain_config_var()
    token = var.set(CURRENT_CONFIG) if var else None
    try:
        return await execute(run, value, lists_writes=lists_writes, journal=journal)
    finally:
        if var and token:
            with suppress(ValueError):  # the collector closes a dropped run outside its context
                var.reset(token)


def _selected(state: dict[str, object], keys: str | Sequence[str]) -> object:
    if isinstance(keys, str):
        return state.get(keys)
    return {key: state[key] for key in keys if key in state}
