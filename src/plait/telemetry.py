"""OpenTelemetry spans that follow the GenAI semantic conventions."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from plait.callbacks import GraphCallbackHandler, GraphInterruptEvent
from plait.errors import GraphBubbleUp, GraphInterrupt
from plait.extras import require_extra

require_extra("otel", "opentelemetry")

from opentelemetry import context, trace  # noqa: E402

__all__ = ["OpenTelemetryHandler", "instrument", "uninstrument"]

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_PROVIDERS = {
    "amazon_bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gen_ai",
    "google_vertexai": "gcp.vertex_ai",
    "ibm": "ibm.watsonx.ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}


@trace.Span.register
@dataclass(slots=True, eq=False)
class _Current:
    """Stands in OpenTelemetry's context for `span` while it is open, and for `before` afterwards.

    This is how the program's own spans nest under Plait's. Detaching would not do, because
    langchain-core reports the end of an async run from another task than its start.
    """

    span: trace.Span
    before: Any
    outside: trace.Span
    """The nearest span around this one that is not Plait's."""
    started: float
    open: bool = True
    streaming: bool = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.span if self.open else _still_open(self.before), name)


def _still_open(span: Any) -> Any:
    while isinstance(span, _Current) and not span.open:
        span = span.before
    return span


class OpenTelemetryHandler(GraphCallbackHandler):
    """Makes a span of each run, node, middleware layer, model call and tool call.

    Pass one in `config["callbacks"]`, or call `instrument()`. Messages, tools' arguments and results,
    and the text of errors are recorded only with `capture_content`. State never is.
    """

    run_inline = True
    traces_middleware = True

    def __init__(
        self, tracer_provider: trace.TracerProvider | None = None, *, capture_content: bool = False
    ) -> None:
        self._tracer = trace.get_tracer("plait", tracer_provider=tracer_provider)
        self._capture_content = capture_content
        self._spans: dict[UUID, _Current] = {}
        # Prompts, parsers and other runnables get no span, so their children go to the span around them.
        self._around: dict[UUID, _Current | None] = {}

    def on_chain_start(self, serialized: dict[str, Any] | None, inputs: Any, **run: Any) -> None:
        name, tags, kind = run.get("name"), run.get("tags") or (), (serialized or {}).get("plait")
        step = next((tag.rpartition(":")[2] for tag in tags if tag.startswith("graph:step:")), None)
        if kind == "agent":
            self._start_operation("invoke_agent", name, run, {"gen_ai.agent.name": name})
        elif kind:
            self._start_operation("invoke_workflow", name, run, {"gen_ai.workflow.name": name})
        elif step:
            self._start(f"node {name}", run, {"plait.node.name": name, "plait.step": int(step)})
        elif "middleware" in tags and str(name).endswith(("wrap_model_call", "wrap_tool_call")):
            self._start(f"middleware {name}", run, {"plait.middleware.name": name})
        else:
            self._around[run["run_id"]] = self._parent(run)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **run: Any) -> None:
        prompt = [_message(message) for message in messages[0]] if self._capture_content else None
        self._start_inference("chat", run, prompt)

    def on_llm_start(self, serialized: Any, prompts: list[str], **run: Any) -> None:
        self._start_inference("text_completion", run, [{"role": "user", "parts": [_text(prompts[0])]}])

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **run: Any) -> None:
        name, arguments = serialized.get("name"), run.get("inputs")
        attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": run.get("tool_call_id"),
            "gen_ai.tool.call.arguments": self._content(input_str if arguments is None else arguments),
        }
        self._start_operation("execute_tool", name, run, attributes)

    def on_retriever_start(self, serialized: Any, query: str, **run: Any) -> None:
        self._start_operation("retrieval", None, run, {"gen_ai.retrieval.query.text": self._content(query)})

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **_: Any) -> None:
        if (current := self._spans.get(run_id)) and not current.streaming:
            current.streaming, waited = True, time.monotonic() - current.started
            current.span.set_attribute("gen_ai.response.time_to_first_chunk", waited)

    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if event.run_id in self._spans:
            self._spans[event.run_id].span.set_attribute("plait.paused", True)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        choices = response.generations[0] if response.generations else []
        reasons = [_finish_reason(choice) for choice in choices]
        attributes = _response_attributes(getattr(choices[0], "message", None)) if choices else {}
        attributes["gen_ai.response.finish_reasons"] = list(filter(None, reasons)) or None
        if self._capture_content:
            attributes["gen_ai.output.messages"] = self._content(
                [_choice(choice, reason) for choice, reason in zip(choices, reasons, strict=True)]
            )
        self._end(run_id, attributes)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        # A Command is left out, since it may update private fields.
        result = (
            output.content if isinstance(output, ToolMessage) else output if type(output) is str else None
        )
        failed = isinstance(output, ToolMessage) and output.status == "error"
        attributes = {"gen_ai.tool.call.result": self._content(result)}
        self._end(run_id, {**attributes, "error.type": "tool_error"} if failed else attributes)

    def _on_end(self, result: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, {})

    def _on_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, Exception):
            if self._capture_content and run_id in self._spans:
                self._spans[run_id].span.record_exception(error)
            self._end(run_id, {"error.type": type(error).__qualname__})
        elif isinstance(error, GraphBubbleUp):
            self._end(run_id, {"plait.paused": isinstance(error, GraphInterrupt) or None})
        else:
            self._end(run_id, {"plait.cancelled": True})

    on_chain_end = on_retriever_end = _on_end  # type: ignore[assignment]
    on_chain_error = on_llm_error = on_tool_error = on_retriever_error = _on_error

    def _content(self, value: Any) -> str | None:
        if value is None or not self._capture_content:
            return None
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)

    def _parent(self, run: Mapping[str, Any]) -> _Current | None:
        parent_id: Any = run.get("parent_run_id")
        return self._spans.get(parent_id) or self._around.get(parent_id)

    def _start_inference(self, operation: str, run: Mapping[str, Any], prompt: Any) -> None:
        metadata = run.get("metadata") or {}
        provider, model = metadata.get("ls_provider", "unknown"), metadata.get("ls_model_name")
        attributes = {
            "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
            "gen_ai.request.model": model,
            "gen_ai.request.temperature": metadata.get("ls_temperature"),
            "gen_ai.request.max_tokens": metadata.get("ls_max_tokens"),
            "gen_ai.input.messages": self._content(prompt),
        }
        self._start_operation(operation, model, run, attributes, trace.SpanKind.CLIENT)

    def _start_operation(
        self,
        operation: str,
        subject: str | None,
        run: Mapping[str, Any],
        attributes: Mapping[str, Any],
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> None:
        thread = (run.get("metadata") or {}).get("thread_id")
        common = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": thread and str(thread)}
        self._start(f"{operation} {subject}" if subject else operation, run, {**common, **attributes}, kind)

    def _start(
        self,
        name: str,
        run: Mapping[str, Any],
        attributes: Mapping[str, Any],
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> None:
        before, parent = _still_open(trace.get_current_span()), self._parent(run)
        is_ours = isinstance(before, _Current)
        # A span that the program opened inside the parent run comes between the two.
        comes_between = parent and not is_ours and before is not parent.outside and before.is_recording()
        above = parent.span if parent and not comes_between else before
        span = self._tracer.start_span(name, trace.set_span_in_context(above), kind, _given(attributes))
        current: Any = _Current(span, before, before.outside if is_ours else before, time.monotonic())
        self._spans[run["run_id"]] = current
        context.attach(trace.set_span_in_context(current))

    def _end(self, run_id: UUID, attributes: Mapping[str, Any]) -> None:
        self._around.pop(run_id, None)
        if current := self._spans.pop(run_id, None):
            current.open = False
            current.span.set_attributes(_given(attributes))
            if "error.type" in attributes:
                current.span.set_status(trace.StatusCode.ERROR)
            current.span.end()


def _given(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}


def _text(content: str) -> dict[str, Any]:
    return {"type": "text", "content": content}


def _message(message: BaseMessage) -> dict[str, Any]:
    parts: list[dict[str, Any]] = [_text(message.text)] if message.text else []
    if isinstance(message, ToolMessage):
        parts = [{"type": "tool_call_response", "id": message.tool_call_id, "response": str(message.text)}]
    calls: Sequence[Any] = getattr(message, "tool_calls", ())
    parts += [{"type": "tool_call", "id": c["id"], "name": c["name"], "arguments": c["args"]} for c in calls]
    return {"role": getattr(message, "role", _ROLES.get(message.type, message.type)), "parts": parts}


def _choice(choice: Any, finish_reason: str | None) -> dict[str, Any]:
    said = _message(choice.message) if hasattr(choice, "message") else {"parts": [_text(choice.text)]}
    return {**said, "role": "assistant", "finish_reason": finish_reason or "stop"}


def _finish_reason(choice: Any) -> str | None:
    details = {
        **(choice.generation_info or {}),
        **getattr(getattr(choice, "message", None), "response_metadata", {}),
    }
    return details.get("finish_reason") or details.get("stop_reason")


def _tokens(details: dict[str, int], total: str, *parts: str) -> int | None:
    """OpenAI puts the service tier before a key, and Anthropic gives parts in place of the total."""
    totals = [count for key, count in details.items() if key.endswith(total) and count is not None]
    return sum(totals) or sum(details.get(part) or 0 for part in parts) or (0 if totals else None)


def _response_attributes(reply: Any) -> dict[str, Any]:
    details, usage = getattr(reply, "response_metadata", {}), getattr(reply, "usage_metadata", None) or {}
    inputs, outputs = usage.get("input_token_details", {}), usage.get("output_token_details", {})
    cache_writes = _tokens(inputs, "cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    return {
        "gen_ai.response.id": details.get("id"),
        "gen_ai.response.model": details.get("model_name") or details.get("model"),
        "gen_ai.usage.input_tokens": usage.get("input_tokens"),
        "gen_ai.usage.output_tokens": usage.get("output_tokens"),
        "gen_ai.usage.cache_read.input_tokens": _tokens(inputs, "cache_read"),
        "gen_ai.usage.cache_write.input_tokens": cache_writes,
        "gen_ai.usage.cache_creation.input_tokens": cache_writes,  # its earlier name, which dashboards still read
        "gen_ai.usage.reasoning.output_tokens": _tokens(outputs, "reasoning"),
    }


class _Switch:
    """langchain-core expects a context variable here, but that would not reach other threads."""

    handler: OpenTelemetryHandler | None = None

    def get(self) -> OpenTelemetryHandler | None:
        return self.handler


_switch = _Switch()
register_configure_hook(_switch, inheritable=True, handle_class=OpenTelemetryHandler)  # type: ignore[arg-type]


def instrument(tracer_provider: trace.TracerProvider | None = None, *, capture_content: bool = False) -> None:
    """Trace every run in this process. A run that is given its own `OpenTelemetryHandler` uses that."""
    _switch.handler = OpenTelemetryHandler(tracer_provider, capture_content=capture_content)


def uninstrument() -> None:
    """Undo `instrument()` for the runs that start from now on."""
    _switch.handler = None
