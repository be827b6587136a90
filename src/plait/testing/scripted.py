"""A chat model that follows a script."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

_turn = threading.Lock()


def tool_call(name: str, /, **args: Any) -> ToolCall:
    """A tool call with a new id, for a script."""
    return ToolCall(name=name, args=args, id=f"call_{uuid4().hex[:12]}", type="tool_call")


class ScriptedModel(BaseChatModel):
    """Gives the steps of `script` in order, and keeps what each call was sent in `prompts` and `settings`.

    A step is text, an `AIMessage`, a `tool_call(...)` or a list of them, an exception to raise, or
    a function from the prompt to one of those. With `repeat`, the script starts again at its end.

    >>> from plait.testing import ScriptedModel, tool_call
    >>> ScriptedModel([tool_call("stock", item="rope"), "Four left."]).invoke("Any rope?").tool_calls[0]["args"]
    {'item': 'rope'}
    """

    script: list[Any]
    repeat: bool = False
    prompts: list[list[BaseMessage]] = Field(default_factory=list)
    settings: list[dict[str, Any]] = Field(default_factory=list)
    """For each call, what was bound to the model: `tools`, `tool_choice`, `response_format` and so on."""

    def __init__(self, script: Any = (), **fields: Any) -> None:
        is_one_step = isinstance(script, str | dict | BaseMessage) or not isinstance(script, Iterable)
        super().__init__(script=[script] if is_one_step else list(script), **fields)  # type: ignore[call-arg]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **settings: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **settings)

    def _reply(self, messages: list[BaseMessage], settings: dict[str, Any]) -> AIMessage:
        prompt = [message.model_copy() for message in messages]
        with _turn:
            turn = len(self.prompts)
            self.prompts.append(prompt)
            self.settings.append({k: v for k, v in settings.items() if k != "run_manager" and v is not None})
        if turn >= len(self.script) and not (self.repeat and self.script):
            raise AssertionError(
                f"The model was called {turn + 1} times, but its script has {len(self.script)} steps."
            )
        step = self.script[turn % len(self.script)]
        step = step(messages) if callable(step) else step
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, AIMessage):
            return step.model_copy(deep=True)
        if isinstance(step, str):
            return AIMessage(step)
        calls = step if isinstance(step, list) else [step]
        if not all(isinstance(call, dict) and {"name", "args", "id"} <= call.keys() for call in calls):
            raise TypeError(
                f"Step {turn % len(self.script) + 1} of the script is {step!r:.80}. "
                "Give text, an AIMessage, tool_call(...), a list of tool calls or an exception."
            )
        return AIMessage("", tool_calls=deepcopy(calls))

    def _generate(self, messages: list[BaseMessage], *_: Any, **settings: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, settings))])

    def _stream(self, messages: list[BaseMessage], *_: Any, **settings: Any) -> Iterator[ChatGenerationChunk]:
        """Word by word, with everything else in the last chunk."""
        reply = self._reply(messages, settings)
        *words, last = (
            re.findall(r"\s*\S+|\s+", reply.content) or [""]
            if isinstance(reply.content, str)
            else [reply.content]
        )
        for word in words:
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=reply.id))
        calls = [(call, json.dumps(call["args"])) for call in reply.tool_calls]
        calls += [(call, call["args"]) for call in reply.invalid_tool_calls]  # type: ignore[misc]
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                content=last,
                id=reply.id,
                additional_kwargs=reply.additional_kwargs,
                tool_call_chunks=[
                    tool_call_chunk(name=call["name"], args=args, id=call["id"], index=index)
                    for index, (call, args) in enumerate(calls)
                ],
                usage_metadata=reply.usage_metadata,
                response_metadata=reply.response_metadata,
                chunk_position="last",
            )
        )
