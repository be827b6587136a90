"""Names that Plait spells differently, or that only annotations need."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, Final, Literal, NotRequired, TypeAlias, TypeVar

from typing_extensions import TypedDict

from plait.checkpoint import BaseCheckpointSaver
from plait.types import StreamPart, TaskSnapshot, is_transient

All: TypeAlias = Literal["*"]
Checkpointer: TypeAlias = BaseCheckpointSaver | bool | None
PregelTask = TaskSnapshot
default_retry_on = is_transient

TokenCounter: TypeAlias = Callable[[Iterable[Any]], int]
ToolCallWrapper: TypeAlias = Callable[[Any, Callable[[Any], Any]], Any]
AsyncToolCallWrapper = ToolCallWrapper
ValueT = TypeVar("ValueT")
SchemaT = TypeVar("SchemaT")
CheckpointStreamPart = CustomStreamPart = DebugStreamPart = MessagesStreamPart = StreamPart
TasksStreamPart = ToolsStreamPart = UpdatesStreamPart = ValuesStreamPart = StreamPart
CheckpointPayload = CheckpointTask = DebugPayload = TaskPayload = TaskResultPayload = dict[str, Any]
_ModelRequestOverrides: TypeAlias = dict[str, Any]

TAG_HIDDEN: Final = "langsmith:hidden"
TASKS: Final = "__pregel_tasks"
NS_SEP: Final = "|"
NS_END: Final = ":"


class DeprecatedKwargs(TypedDict):
    """Annotates the `**kwargs` of a function that once took other keywords."""


class LangGraphDeprecatedSinceV10(DeprecationWarning):
    """Never issued. Programs that use `create_react_agent` filter it."""


class ErrorCode(Enum):
    """The codes that LangGraph's messages end with. Plait's own errors have none."""

    GRAPH_RECURSION_LIMIT = "GRAPH_RECURSION_LIMIT"
    INVALID_CHAT_HISTORY = "INVALID_CHAT_HISTORY"
    INVALID_CONCURRENT_GRAPH_UPDATE = "INVALID_CONCURRENT_GRAPH_UPDATE"
    INVALID_GRAPH_NODE_RETURN_VALUE = "INVALID_GRAPH_NODE_RETURN_VALUE"
    MULTIPLE_SUBGRAPHS = "MULTIPLE_SUBGRAPHS"


def create_error_message(*, message: str, error_code: ErrorCode) -> str:
    """The message, followed by its code."""
    return f"{message} ({error_code.value})"


class HumanInterruptConfig(TypedDict):
    """Which kinds of answer the person may give."""

    allow_ignore: bool
    allow_respond: bool
    allow_edit: bool
    allow_accept: bool


class ActionRequest(TypedDict):
    """The action that is put to the person, with its arguments."""

    action: str
    args: dict[str, Any]


class HumanInterrupt(TypedDict):
    """A question for the Agent Inbox, to pass to `interrupt()`."""

    action_request: ActionRequest
    config: HumanInterruptConfig
    description: NotRequired[str | None]


class HumanResponse(TypedDict):
    """The answer that `interrupt()` then returns."""

    type: Literal["accept", "ignore", "response", "edit"]
    args: str | ActionRequest | None
