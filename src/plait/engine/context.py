"""What code inside a run can reach: its task, and through that its run and the tasks around it.

Positions and outcomes are values, and decide what is stored. The contexts here are the part that
changes: what a task has asked and been told so far, and whether anyone still waits for it. A
subgraph's run points to the task that called it, which is how answers, streams and cancellation
get from one level to the next. Most of what a node could ask for is worked out only if it does.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Final, Protocol, TypeAlias

from plait.drivers import Driver, Job
from plait.engine.answers import Answers
from plait.engine.events import Custom, Output, RunEvent, TaskEvent
from plait.engine.ids import as_uuid, task_id
from plait.engine.outcomes import NOT_DUE, Done, Outcome, TaskMemory, Write
from plait.engine.plan import Node, Program
from plait.engine.position import Position, Start
from plait.engine.runtime import RunControl
from plait.engine.settings import Callbacks, InvalidConfigError, NoCheckpointerError, RunOptions, Settings
from plait.errors import PlaitError
from plait.types import Durability, Interrupt, Send

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, ToolCall
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool

    from plait.cache import BaseCache
    from plait.drivers.base import Started
    from plait.engine.cursor import Cursor
    from plait.engine.plan import Confine
    from plait.store import BaseStore

# A task may resume at its error handler or at its routers, so each part numbers its questions apart.
IN_NODE: Final = 0
IN_HANDLER: Final = 10**9
IN_ROUTERS: Final = 2 * 10**9

Arguments: TypeAlias = tuple[tuple[object, ...], dict[str, object]]
"""The input of a function marked with `@task`."""

CURRENT: ContextVar[TaskContext | None] = ContextVar("plait_task", default=None)


class OutsideRunError(PlaitError, RuntimeError):
    pass


def current_task(what: str = "This") -> TaskContext:
    if task := CURRENT.get():
        return task
    raise OutsideRunError(
        f"{what} was called outside of a running graph. Call it in a node, a hook or a tool."
    )


class Observer(Protocol):
    """A view of a run's events: a stream, or a tracer."""

    async def on_run(self, run: RunContext, event: RunEvent) -> None: ...

    async def on_task(self, task: TaskContext, event: TaskEvent) -> None: ...

    def on_output(self, task: TaskContext, event: Output) -> None: ...


class HasCallbacks(Protocol):
    @property
    def callbacks(self) -> Callbacks: ...


class Executor(Protocol):
    """Where and when the tasks of a run are carried out: in this process, or across workers."""

    async def begin(self, run: RunContext, start: Start) -> Start:
        """Where the loop starts, given where the thread and the input have put it."""

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        """The outcomes of a step's tasks, in order. After a failure, those that were cut short are left out."""

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        """Wait before the next attempt at `task`."""

    def for_subgraph(self, task: TaskContext) -> Executor:
        """The executor for a subgraph that is itself the node of `task`."""

    def for_call(self) -> Executor:
        """The executor for a subgraph that a node's function calls."""


class Substitute(Protocol):
    """What a task that is being replayed asks, wherever it would otherwise reach the outside world.

    Each method stops the task if it has nothing to give. Only `plait.replay` gives a task one.
    """

    def executor(self) -> Executor:
        """For a graph that the task calls."""

    def take_over(self, subtask: TaskContext) -> None:
        """Prepare a call of a `@task` function, which has not started yet."""

    def reply(self) -> AIMessage:
        """For an agent's call to its model."""

    def result(self, tool: BaseTool, call: ToolCall) -> object:
        """For a call to a tool: a message, a command, or a list of those."""

    def aside(self, source: str) -> object:
        """For a model call that the built-in middleware known as `source` makes for itself."""


class RunContext:
    """What all the tasks of one run have in common."""

    def __init__(
        self,
        program: Program,
        settings: Settings,
        options: RunOptions[object],
        driver: Driver,
        executor: Executor,
        enclosing: TaskContext | None = None,
        parent: TaskContext | None = None,
    ) -> None:
        """`enclosing` is the task in which the graph was called. It is the `parent` too, and this run
        its subgraph, unless the call named another thread."""
        self.program, self.plan, self.layout = program, program.plan, program.plan.layout
        self.settings, self.driver, self.executor = settings, driver, executor
        self.enclosing, self.parent = enclosing, parent
        self.is_async = driver.is_async
        self.process = os.getpid()  # a forked child inherits the running task, but has no part in the run
        self.callbacks: Callbacks = settings.callbacks
        self.pause_before = self.plan.breakpoints(
            options.get("interrupt_before") or program.interrupt_before_nodes
        )
        self.pause_after = self.plan.breakpoints(
            options.get("interrupt_after") or program.interrupt_after_nodes
        )
        self.keeps_state = program.checkpointer is True
        self._inherit(options, enclosing.run if enclosing else None)

        # Set as the run opens
        self.observers: Sequence[Observer] = ()
        self.is_only_traced = False  # its one observer is a tracer, which has no use for the events of steps
        self.streams_midway = False  # a reader wants to hear from a task while it runs
        self.cursor: Cursor | None = None
        self.answers: Answers | None = None
        self.input_writes: Sequence[Write] = ()
        self.first_step = 0  # the recursion limit counts the steps after this one

        # Set as it ends
        self.input_refused = self.closed = False

        self.namespace: tuple[str, ...] = ()
        self.hidden = self.layout.hidden
        self.going_back_to: dict[str, str] = {}  # by namespace, checkpoints that a subgraph has yet to load
        if parent:
            self.namespace = parent.next_subgraph_namespace(self.keeps_state)
            self.hidden |= parent.run.hidden
            self.answers, self.going_back_to = parent.run.answers, parent.run.going_back_to
        elif self.keeps_state:
            raise NoCheckpointerError(
                "checkpointer=True cannot be used for root graphs. Pass a real checkpointer."
            )

    def _inherit(self, options: RunOptions[object], outer: RunContext | None) -> None:
        """Whatever a graph is not given, it takes from the run in which it was called."""
        context, durability = options.get("context"), options.get("durability")
        control = options.get("control")
        self.store: BaseStore | None = self.program.store
        self.cache: BaseCache | None = self.program.cache
        self.confine: Confine | None = self.program.confine
        if outer:
            control, durability = control or outer.control, durability or outer.durability
            self.store = outer.store if self.store is None else self.store
            self.cache = outer.cache if self.cache is None else self.cache
            self.confine = self.confine or outer.confine
        inherited: object = outer.context if outer else None
        if given := self.settings.runtime:
            inherited = inherited if given.context is None else given.context
            if self.program.store is None and given.store is not None:
                self.store = given.store
        if self.confine:
            self.store, self.cache = self.confine(self.store, self.cache)
        self.had_context = context is not None and not (type(context) is dict and not context)
        is_inherited = context is None and (outer is not None or inherited is not None)
        self.context: object = inherited if is_inherited else self.plan.make_context(context)
        self.control: RunControl = control or RunControl()
        self.durability: Durability = durability or "async"
        if self.durability not in ("sync", "async", "exit"):
            raise InvalidConfigError(f"durability must be 'sync', 'async' or 'exit', not {durability!r}.")

    @cached_property
    def stem(self) -> str:
        """Stands in for the start of a checkpoint id when there is no checkpointer."""
        return as_uuid(os.urandom(12).hex())

    async def tell(self, event: RunEvent) -> None:
        for observer in self.observers:
            await observer.on_run(self, event)


class TaskContext:
    """One run of one node. Most attributes start as class defaults, because every step makes one."""

    send: Send | None = None
    caller: TaskContext | None = None  # for a subtask, the task that started it
    path = ""  # and its place among the subtasks of each caller above it
    alone = True  # in its step
    revisited = False  # its step may have run before
    is_announced = False  # another process has told the observers of its start
    substitute: Substitute | None = None  # it is being replayed

    # Across attempts and pauses: see TaskMemory
    returned: Done | None = None
    interrupts: tuple[Interrupt, ...] = ()
    answers: dict[str, object] | None = None
    handling: Exception | None = None
    attempt = 1
    started: float | None = None
    is_personal = False  # its result may hold someone's answer or edit, so no cache may have it
    from_cache = False

    # Within one attempt
    questions = subgraphs = subtasks = IN_NODE  # how many it has asked or started
    futures: Sequence[Started[object]] = ()
    start_subtask: Callable[[Job[object]], Started[object]] | None = None
    pushed: Sequence[Write] = ()
    keeps_pushed = False  # a subtask that saves them with its result, in place of pushing to its caller
    last_sign_of_life = 0.0
    callbacks_are_signs_of_life = False
    dropped = False  # it was given up, though its thread may still be at work

    # Kept for `plait.streams`
    span: HasCallbacks | None = None  # its own callback run, if it is traced
    callbacks: Callbacks = None  # in place of that run's
    config: RunnableConfig | None = None

    # Kept for `plait.agents`
    originals: object = None

    _id: str | None = None

    def __init__(self, run: RunContext, node: Node, position: Position, place: int = NOT_DUE) -> None:
        self.run = run
        self.node = node
        self.position = position
        self.input: object = None
        self.outcome: Outcome | None = None
        self.place = place  # in the frontier; a subtask has its caller's

    @property
    def key(self) -> str:
        """What tells it from the other tasks and subtasks of its step."""
        return f"{self.place}{self.path}"

    @property
    def id(self) -> str:
        if self._id is None:
            origin = self.position.checkpoint and self.position.checkpoint.origin
            self._id = task_id(origin or self.checkpoint_id, self.key, self.node.name)
        return self._id

    @property
    def step(self) -> int:
        return self.position.step + 1

    @property
    def checkpoint_id(self) -> str:
        checkpoint = self.position.checkpoint
        return checkpoint.id if checkpoint else f"{self.run.stem}{self.step:08x}"

    @property
    def namespace(self) -> tuple[str, ...]:
        return (*self.run.namespace, f"{self.node.name}:{self.id}")

    def next_subgraph_namespace(self, keeps_state: bool) -> tuple[str, ...]:
        namespace = self.namespace
        if self.subgraphs:
            namespace += (str(self.subgraphs),)
        self.subgraphs += 1
        if keeps_state:  # it must be found again by every task of this node
            return tuple(part.partition(":")[0] for part in namespace)
        return namespace

    def count_from(self, start: int) -> None:
        self.questions = self.subgraphs = self.subtasks = start

    def lineage(self) -> Iterator[TaskContext]:
        """This task and those that wait for it, from the inside out."""
        task: TaskContext | None = self
        while task:
            yield task
            task = task.caller or task.run.parent

    @property
    def is_over(self) -> bool:
        return type(self.outcome) is Done

    @property
    def abandoned(self) -> bool:
        """Whether nobody waits for this any more: a thread can outlive a timeout or a cancelled run."""
        if self.dropped or type(self.outcome) is Done:
            return self.dropped
        above = self.caller or self.run.parent
        return self.run.closed or (above is not None and above.abandoned)

    def memory(self) -> TaskMemory:
        return TaskMemory(self.returned, self.interrupts, self.answers or {}, self.handling)

    def recall(self, outcome: Outcome | None, memory: TaskMemory) -> None:
        """Take up what an earlier run has saved of this task."""
        self.outcome, self.answers = outcome, dict(memory.answers)
        self.returned, self.interrupts, self.handling = memory.returned, memory.interrupts, memory.handling
        self.is_personal = True

    def note(self, key: str, value: object) -> None:
        """Keep a storable value for as long as the task lasts, across pauses. It is saved with its answers."""
        if self.answers is None:
            self.answers = {}
        self.answers[key] = value

    def noted(self, key: str) -> object:
        return self.answers.get(key) if self.answers else None

    def heartbeat(self) -> None:
        self.last_sign_of_life = time.monotonic()

    async def tell(self, event: TaskEvent) -> None:
        for observer in self.run.observers:
            await observer.on_task(self, event)

    def emit(self, event: Output) -> None:
        if not self.abandoned:
            for observer in self.run.observers:
                observer.on_output(self, event)

    def report(self, event: Output) -> None:
        """`emit` for output that no callback handler sees, and so must put off idle timeouts itself."""
        if not self.abandoned:
            for task in self.lineage():
                timeout = (task.send and task.send.timeout) or task.node.timeout
                if timeout and getattr(timeout, "refresh_on", "auto") == "auto":
                    task.heartbeat()
            self.emit(event)

    def write_custom(self, data: object) -> None:
        self.report(Custom(data))

    def __deepcopy__(self, memo: object) -> TaskContext:
        return self  # it travels in configs, which people copy

    def __repr__(self) -> str:
        return f"<task {self.node.name!r}>"
