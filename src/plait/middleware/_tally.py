"""Counting the model calls that are made under one task, however deep and by whom."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from typing_extensions import TypedDict

from plait.engine.context import TaskContext
from plait.streams.task_config import merge_callbacks, own_callbacks


class Usage(TypedDict):
    """`estimated_calls` are those for which the provider gave no token counts."""

    calls: int
    failed_calls: int
    estimated_calls: int
    input_tokens: int
    output_tokens: int
    total_tokens: int
    seconds: float


def total(*parts: Mapping[str, object] | None) -> Usage:
    sums = {
        name: sum(cast(float, part.get(name, 0)) for part in parts if part) for name in Usage.__annotations__
    }
    return cast(Usage, sums)


class Tally(BaseCallbackHandler):
    """`check` is told the tokens so far as each call starts, and stops the call by raising."""

    run_inline = raise_error = True
    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self, check: Callable[[int], None]) -> None:
        self._check, self._outer = check, _current.get()
        self._started: dict[UUID, tuple[list[BaseMessage], float]] = {}
        self._ended: dict[UUID, Usage] = {}

    def _tallies(self) -> Iterator[Tally]:
        """A sub-agent's meter takes this one's place, and a call may reach both. Each counts it once, by id."""
        tally: Tally | None = self
        while tally:
            yield tally
            tally = tally._outer

    def on_chat_model_start(
        self, serialized: object, messages: list[list[BaseMessage]], *, run_id: UUID, **_: object
    ) -> None:
        for tally in self._tallies():
            tally._check(total(*list(tally._ended.values()))["total_tokens"])
        for tally in self._tallies():
            tally._started[run_id] = messages[0], time.perf_counter()

    def on_llm_start(self, serialized: object, prompts: list[str], *, run_id: UUID, **_: object) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: object) -> None:
        if run_id in self._started and response.generations and response.generations[0]:
            generation = response.generations[0][0]
            reply = getattr(generation, "message", None) or AIMessage(generation.text)
            if not (usage := getattr(reply, "usage_metadata", None)):
                read, written = map(count_tokens_approximately, (self._started[run_id][0], [reply]))
                usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
                usage["estimated_calls"] = 1
            self._end(run_id, usage)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        if run_id in self._started:
            self._end(run_id, {"failed_calls": 1})

    def _end(self, run_id: UUID, usage: Mapping[str, object]) -> None:
        spent = total(usage, {"calls": 1, "seconds": time.perf_counter() - self._started[run_id][1]})
        for tally in self._tallies():
            tally._ended.setdefault(run_id, spent)

    def spent(self) -> Usage:
        """A call that has not ended by now was given up on, and counts as failed."""
        for run_id in list(self._started):
            if run_id not in self._ended:
                self._end(run_id, {"failed_calls": 1})
        return total(*list(self._ended.values()))

    @contextmanager
    def counting(self, task: TaskContext) -> Iterator[None]:
        """Listens in two ways, since a new thread may have only the task's config, and a call may bring its own."""
        callbacks = task.callbacks
        task.callbacks, task.config = merge_callbacks(own_callbacks(task) or task.run.callbacks, [self]), None
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            task.callbacks, task.config = callbacks, None


_current: ContextVar[Tally | None] = ContextVar("plait_tally", default=None)
register_configure_hook(cast("ContextVar[BaseCallbackHandler | None]", _current), inheritable=True)
