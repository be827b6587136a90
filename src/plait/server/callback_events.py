"""The `events` stream mode: what `astream_events` would yield, for a run that is not started through it.

`astream_events` passes its events through a queue, from which they could arrive after their step has been
written. A run's log needs each before that, so this handler records them as they happen.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import ChatGeneration, LLMResult

T = TypeVar("T")

_INPUT_TO_COME = {"input": ""}  # what a runnable reports when its input is itself a stream


class _Open(NamedTuple):
    kind: str
    label: dict[str, object]  # what all the events of one callback run have in common
    ancestors: list[str]
    input: object


class EventRecorder(BaseCallbackHandler):
    """The `**run` of each method is langchain-core's description of a callback run."""

    run_inline = is_event_stream = True

    def __init__(self, record: Callable[[Mapping[str, object]], None]) -> None:
        self._record = record
        self._open: dict[UUID, _Open] = {}
        self._tapped: set[UUID] = set()

    def _start(
        self, kind: str, serialized: Mapping[str, Any] | None, given: object, run: Mapping[str, Any]
    ) -> None:
        serialized = serialized or {}
        name = run.get("name") or serialized.get("name") or serialized.get("id", ["Unnamed"])[-1]
        parent = self._open.get(run["parent_run_id"])
        ancestors = [*parent.ancestors, str(run["parent_run_id"])] if parent else []
        label = {"name": name, "run_id": str(run["run_id"]), "tags": run["tags"], "metadata": run["metadata"]}
        self._open[run["run_id"]] = _Open(kind, label, ancestors, given)
        self._tell(run["run_id"], "start", {} if given is None else {"input": given})

    def _tell(self, run_id: UUID, stage: str, data: Mapping[str, object]) -> None:
        if run := self._open.get(run_id):
            self._record(
                {"event": f"on_{run.kind}_{stage}", **run.label, "data": data, "parent_ids": run.ancestors}
            )

    def _end(self, output: object, *, run_id: UUID, inputs: object = None, **_: object) -> None:
        if run := self._open.get(run_id):
            self._tell(run_id, "end", {"output": output, "input": inputs or run.input or {}})
        self._forget(run_id=run_id)

    def _forget(self, *_: object, run_id: UUID, **__: object) -> None:
        self._open.pop(run_id, None)
        self._tapped.discard(run_id)

    on_chain_end = on_tool_end = on_retriever_end = _end  # type: ignore[assignment]
    on_chain_error = on_llm_error = on_retriever_error = _forget

    def on_chain_start(self, serialized: dict[str, Any] | None, inputs: object, **run: Any) -> None:
        is_to_come = type(inputs) is dict and inputs == _INPUT_TO_COME
        self._start(run.get("run_type") or "chain", serialized, None if is_to_come else inputs, run)

    def on_chat_model_start(self, serialized: dict[str, Any], messages: object, **run: Any) -> None:
        self._start("chat_model", serialized, {"messages": messages}, run)

    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **run: Any) -> None:
        self._start("llm", serialized, {"prompts": prompts}, run)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **run: Any) -> None:
        self._start("tool", serialized, run.get("inputs") or {}, run)

    def on_retriever_start(self, serialized: dict[str, Any], query: str, **run: Any) -> None:
        self._start("retriever", serialized, {"query": query}, run)

    def on_llm_new_token(self, token: object, *, run_id: UUID, chunk: object = None, **_: object) -> None:
        shown = chunk.message if isinstance(chunk, ChatGeneration) else chunk or token
        self._tell(run_id, "stream", {"chunk": shown})

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: object) -> None:
        first = next((each for prompt in response.generations for each in prompt), None)
        self._end(first.message if isinstance(first, ChatGeneration) else response, run_id=run_id)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **run: Any) -> None:
        if opened := self._open.get(run_id):
            data = {"error": error, "input": opened.input, "tool_call_id": run.get("tool_call_id")}
            self._tell(run_id, "error", data)
        self._forget(run_id=run_id)

    def on_custom_event(self, name: str, data: object, *, run_id: UUID, **run: Any) -> None:
        label = {"name": name, "run_id": str(run_id), "tags": run["tags"], "metadata": run["metadata"]}
        ancestors = self._open[run_id].ancestors if run_id in self._open else []
        self._record({"event": "on_custom_event", **label, "data": data, "parent_ids": ancestors})

    # These two also make langchain-core stream a model's reply. One run's output may be offered twice.

    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        is_first = self._taps_first(run_id)
        for chunk in output:
            if is_first:
                self._tell(run_id, "stream", {"chunk": chunk})
            yield chunk

    async def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        is_first = self._taps_first(run_id)
        async for chunk in output:
            if is_first:
                self._tell(run_id, "stream", {"chunk": chunk})
            yield chunk

    def _taps_first(self, run_id: UUID) -> bool:
        is_first = run_id not in self._tapped
        self._tapped.add(run_id)
        return is_first
