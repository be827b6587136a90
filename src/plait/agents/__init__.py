"""Tool-calling agents, their tools, and structured output. Hooks are in `plait.middleware`."""

from plait.agents.explain import Agent
from plait.agents.factory import create_agent
from plait.agents.injection import InjectedState, InjectedStore, ToolRuntime
from plait.agents.models import EmptyReplyError
from plait.agents.providers import init_chat_model
from plait.agents.state import AgentState, InputAgentState, OutputAgentState
from plait.agents.structured import (
    AutoStrategy,
    MultipleStructuredOutputsError,
    ProviderStrategy,
    ResponseFormat,
    StructuredOutputError,
    StructuredOutputValidationError,
    ToolStrategy,
)
from plait.agents.tool_errors import ToolInvocationError
from plait.agents.tool_node import ToolNode, tools_condition

__all__ = [
    "Agent",
    "AgentState",
    "AutoStrategy",
    "EmptyReplyError",
    "InjectedState",
    "InjectedStore",
    "InputAgentState",
    "MultipleStructuredOutputsError",
    "OutputAgentState",
    "ProviderStrategy",
    "ResponseFormat",
    "StructuredOutputError",
    "StructuredOutputValidationError",
    "ToolInvocationError",
    "ToolNode",
    "ToolRuntime",
    "ToolStrategy",
    "create_agent",
    "init_chat_model",
    "tools_condition",
]
