"""Having a model narrow down the tools before each call."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool

from plait.agents.hooks import AgentMiddleware, StateT
from plait.agents.models import acceptable_messages
from plait.agents.providers import as_model
from plait.agents.requests import ModelCallResult, ModelRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes
from plait.errors import InvalidGraphError, suggest
from plait.middleware._calls import ask_aside
from plait.middleware._handlers import ModelHandler
from plait.middleware._options import Tools, check_at_least, check_choice, tool_names
from plait.types import ContextT

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

__all__ = ["LLMToolSelectorMiddleware"]


class LLMToolSelectorMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """`model`, or the agent's own, picks up to `max_tools` tools for the latest user message.

    `always_include` and provider tools come on top of those. After `max_retries` malformed picks,
    `on_parsing_failure` decides: "error", "none", "all", a list of names, or a function of the pick.
    """

    def __init__(
        self,
        *,
        model: str | BaseChatModel | None = None,
        system_prompt: str = "Pick the tools that an assistant will need to deal with the user's message.",
        max_tools: int | None = None,
        always_include: Tools | None = None,
        max_retries: int = 1,
        on_parsing_failure: Literal["error", "none", "all"]
        | list[str]
        | Callable[[Any], list[str]] = "error",
    ) -> None:
        check_at_least(0, max_retries=max_retries, max_tools=max_tools)
        if isinstance(on_parsing_failure, str):
            check_choice("on_parsing_failure", on_parsing_failure, "error", "none", "all")
        self.model = None if model is None else as_model(model)
        self.system_prompt, self.max_tools = system_prompt, max_tools
        self.always_include = tool_names(always_include or ())
        self.max_retries, self.on_parsing_failure = max_retries, on_parsing_failure

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        offered = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        for name in self.always_include:
            if offered and name not in offered:
                raise InvalidGraphError(f"always_include names no tool: {name!r}. {suggest(name, offered)}")
        choices = {name: tool for name, tool in offered.items() if name not in self.always_include}
        latest = next((message for message in reversed(request.messages) if message.type == "human"), None)
        if not choices or latest is None:
            return await handler(request)
        kept = {*await self._pick(self.model or request.model, latest, choices), *self.always_include}
        tools = [tool for tool in request.tools if not isinstance(tool, BaseTool) or tool.name in kept]
        return await handler(request.override(tools=tools))

    async def _pick(self, model: BaseChatModel, message: Any, choices: dict[str, BaseTool]) -> list[str]:
        picker = model.with_structured_output(_schema(choices))
        most = "" if self.max_tools is None else f"\nName at most {self.max_tools}, the most useful first."
        prompt, pick = acceptable_messages(model, [SystemMessage(self.system_prompt + most), message]), None
        for _ in range(self.max_retries + 1):
            try:
                pick = await ask_aside(picker, prompt, "tool_selection")
            except OutputParserException as error:
                pick = error.llm_output
            if isinstance(pick, dict) and isinstance(names := pick.get("tools"), list):
                known = [name for name in dict.fromkeys(map(str, names)) if name in choices]
                if known or all(name in self.always_include for name in names):
                    return known[: self.max_tools]
        rule = self.on_parsing_failure
        if rule == "error":
            raise ValueError(
                f"The tool selection was malformed or named invalid tools: {pick!r}. "
                "Set on_parsing_failure to go on regardless."
            )
        if isinstance(rule, str):
            return list(choices) if rule == "all" else []
        return rule(pick) if callable(rule) else rule


def _schema(choices: dict[str, BaseTool]) -> dict[str, Any]:
    names = {
        "type": "array",
        "items": {"type": "string", "enum": list(choices)},
        "description": "\n".join(f"{name}: {tool.description}" for name, tool in choices.items()),
    }
    return {
        "title": "ToolSelectionResponse",
        "description": "The tools that are needed.",
        "type": "object",
        "properties": {"tools": names},
        "required": ["tools"],
    }
