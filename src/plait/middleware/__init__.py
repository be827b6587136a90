"""Middleware: the API for writing it, and the built-ins, each imported on first use."""

from typing import TYPE_CHECKING

from plait.agents.decorators import (
    after_agent,
    after_model,
    before_agent,
    before_model,
    dynamic_prompt,
    hook_config,
    wrap_model_call,
    wrap_tool_call,
)
from plait.agents.hooks import AgentMiddleware, configure_trace_policy, omit_payload
from plait.agents.requests import (
    ExtendedModelResponse,
    ModelCallResult,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from plait.agents.state import AgentState
from plait.drivers import both_modes, current_driver
from plait.graph.markers import OmitFromInput, OmitFromOutput, OmitFromSchema, PrivateStateAttr
from plait.lazy import lazy_exports

if TYPE_CHECKING:
    from plait.middleware.auto_mode import AutoModeMiddleware
    from plait.middleware.best_of_n import BestOfNMiddleware
    from plait.middleware.context_editing import ClearToolUsesEdit, ContextEditingMiddleware
    from plait.middleware.file_search import FilesystemFileSearchMiddleware
    from plait.middleware.human_in_the_loop import HumanInTheLoopMiddleware, InterruptOnConfig
    from plait.middleware.model_call_limit import ModelCallLimitExceededError, ModelCallLimitMiddleware
    from plait.middleware.model_fallback import ModelFallbackMiddleware
    from plait.middleware.model_refusal import ModelRefusalMiddleware
    from plait.middleware.model_retry import ModelRetryMiddleware
    from plait.middleware.model_router import ModelChoice, ModelRouterMiddleware
    from plait.middleware.pii import PIIDetectionError, PIIMatch, PIIMiddleware
    from plait.middleware.provider_tool_search import ProviderToolSearchMiddleware
    from plait.middleware.rate_limit import RateLimitExceededError, RateLimitMiddleware
    from plait.middleware.response_cache import ResponseCacheMiddleware
    from plait.middleware.summarization import SummarizationMiddleware
    from plait.middleware.timeout import CallTimeoutError, TimeoutMiddleware
    from plait.middleware.todo import TodoListMiddleware
    from plait.middleware.tool_call_limit import ToolCallLimitExceededError, ToolCallLimitMiddleware
    from plait.middleware.tool_emulator import LLMToolEmulator
    from plait.middleware.tool_error import ToolErrorMiddleware
    from plait.middleware.tool_retry import ToolRetryMiddleware
    from plait.middleware.tool_search import BM25ToolRetriever, EmbeddingToolRetriever, ToolSearchMiddleware
    from plait.middleware.tool_selection import LLMToolSelectorMiddleware
    from plait.middleware.transcripts import full_transcript
    from plait.middleware.usage_meter import Usage, UsageMeterMiddleware

_HOMES = {
    "plait.middleware.auto_mode": "AutoModeMiddleware",
    "plait.middleware.best_of_n": "BestOfNMiddleware",
    "plait.middleware.context_editing": "ClearToolUsesEdit ContextEditingMiddleware",
    "plait.middleware.file_search": "FilesystemFileSearchMiddleware",
    "plait.middleware.human_in_the_loop": "HumanInTheLoopMiddleware InterruptOnConfig",
    "plait.middleware.model_call_limit": "ModelCallLimitExceededError ModelCallLimitMiddleware",
    "plait.middleware.model_fallback": "ModelFallbackMiddleware",
    "plait.middleware.model_refusal": "ModelRefusalMiddleware",
    "plait.middleware.model_retry": "ModelRetryMiddleware",
    "plait.middleware.model_router": "ModelChoice ModelRouterMiddleware",
    "plait.middleware.pii": "PIIDetectionError PIIMatch PIIMiddleware",
    "plait.middleware.provider_tool_search": "ProviderToolSearchMiddleware",
    "plait.middleware.rate_limit": "RateLimitExceededError RateLimitMiddleware",
    "plait.middleware.response_cache": "ResponseCacheMiddleware",
    "plait.middleware.summarization": "SummarizationMiddleware",
    "plait.middleware.transcripts": "full_transcript",
    "plait.middleware.timeout": "CallTimeoutError TimeoutMiddleware",
    "plait.middleware.todo": "TodoListMiddleware",
    "plait.middleware.tool_call_limit": "ToolCallLimitExceededError ToolCallLimitMiddleware",
    "plait.middleware.tool_emulator": "LLMToolEmulator",
    "plait.middleware.tool_error": "ToolErrorMiddleware",
    "plait.middleware.tool_retry": "ToolRetryMiddleware",
    "plait.middleware.tool_search": "BM25ToolRetriever EmbeddingToolRetriever ToolSearchMiddleware",
    "plait.middleware.tool_selection": "LLMToolSelectorMiddleware",
    "plait.middleware.usage_meter": "Usage UsageMeterMiddleware",
}

__all__ = [
    "AgentMiddleware", "AgentState", "AutoModeMiddleware", "BM25ToolRetriever", "BestOfNMiddleware",
    "CallTimeoutError", "ClearToolUsesEdit", "ContextEditingMiddleware", "EmbeddingToolRetriever",
    "ExtendedModelResponse", "FilesystemFileSearchMiddleware", "HumanInTheLoopMiddleware",
    "InterruptOnConfig", "LLMToolEmulator", "LLMToolSelectorMiddleware", "ModelCallLimitExceededError",
    "ModelCallLimitMiddleware", "ModelCallResult", "ModelChoice", "ModelFallbackMiddleware",
    "ModelRefusalMiddleware", "ModelRequest", "ModelResponse", "ModelRetryMiddleware",
    "ModelRouterMiddleware", "OmitFromInput", "OmitFromOutput", "OmitFromSchema", "PIIDetectionError",
    "PIIMatch", "PIIMiddleware", "PrivateStateAttr", "ProviderToolSearchMiddleware",
    "RateLimitExceededError", "RateLimitMiddleware", "ResponseCacheMiddleware", "SummarizationMiddleware",
    "TimeoutMiddleware", "TodoListMiddleware", "ToolCallLimitExceededError", "ToolCallLimitMiddleware",
    "ToolCallRequest", "ToolErrorMiddleware", "ToolRetryMiddleware", "ToolSearchMiddleware", "Usage",
    "UsageMeterMiddleware", "after_agent", "after_model", "before_agent", "before_model", "both_modes",
    "configure_trace_policy", "current_driver", "dynamic_prompt", "full_transcript", "hook_config", "omit_payload",
    "wrap_model_call", "wrap_tool_call",
]  # fmt: skip

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _HOMES)
