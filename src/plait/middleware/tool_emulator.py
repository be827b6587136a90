"""Having a model make up tool results, to try an agent without its tools."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from langchain_core.messages import HumanMessage

from plait.agents.hooks import AgentMiddleware, StateT, ToolResult
from plait.agents.providers import as_model
from plait.agents.requests import ToolCallRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes
from plait.middleware._calls import ask_aside
from plait.middleware._handlers import ToolHandler
from plait.middleware._options import Tools, ToolScope
from plait.middleware._replies import answer
from plait.types import ContextT

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

__all__ = ["LLMToolEmulator"]

_PROMPT = """\
Stand in for a software tool in a test. Write a plausible result for the call below, in the form that the \
real tool would give it, and write nothing else.

Tool: {name}
What it does: {description}
Arguments: {args}"""


class LLMToolEmulator(AgentMiddleware[StateT, ContextT, ResponseT]):
    """`model` answers calls to `tools`, or to all tools, and the tools themselves never run."""

    def __init__(self, *, tools: Tools | None = None, model: str | BaseChatModel) -> None:
        scope = ToolScope(tools)
        self.emulate_all, self.tools_to_emulate = tools is None, set(scope.names or ())
        self._check_tool_names = scope.check_spelling
        self.model = as_model(model)

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call = request.tool_call
        if not self.emulate_all and call["name"] not in self.tools_to_emulate:
            return await handler(request)
        prompt = _PROMPT.format(
            name=call["name"],
            description=request.tool.description if request.tool else "unknown",
            args=json.dumps(call["args"], default=str, ensure_ascii=False),
        )
        return answer(call, str((await ask_aside(self.model, [HumanMessage(prompt)], "tool_emulation")).text))
