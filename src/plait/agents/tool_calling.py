"""Calling one tool, in whichever form it has."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, StructuredTool, Tool

from plait.agents.direct_call import DirectCall
from plait.agents.injection import Injections
from plait.drivers import current_driver


def tool_caller(tool: BaseTool, injections: Injections) -> Callable[[ToolCall], Awaitable[object]]:
    """A coroutine function from a tool call to the tool's result."""
    if schema := injections.wider_schema:
        return lambda call: invoke_tool(tool.model_copy(update={"args_schema": schema}), call)
    direct = None if injections.reserved else DirectCall.of(tool)
    if direct is None:
        return partial(invoke_tool, tool)
    return lambda call: direct(call) if direct.applies_to(call) else invoke_tool(tool, call)


async def invoke_tool(tool: BaseTool, call: ToolCall) -> object:
    """Use the tool's form that matches the run, or else the one that it has."""
    driver, kind = current_driver(), type(tool)
    if isinstance(tool, StructuredTool | Tool):
        can_block = tool.func is not None
        is_subclass = kind not in (StructuredTool, Tool)  # whose `ainvoke` may do more than call `func`
        can_await = tool.coroutine is not None or (can_block and is_subclass)
    else:
        can_block = True
        can_await = kind._arun is not BaseTool._arun or kind.ainvoke is not BaseTool.ainvoke
    if can_await and (driver.is_async or not can_block):
        return await driver.wait(tool.ainvoke(call))
    return await driver.call(tool.invoke, call)
