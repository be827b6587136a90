"""What a task that is being replayed asks, wherever it would otherwise reach the outside world."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage, ToolCall
    from langchain_core.tools import BaseTool

    from plait.engine.context import Executor, TaskContext


class Substitute(Protocol):
    """Each method stops the task if it has nothing to give. Only `plait.replay` gives a task one."""

    def executor(self) -> Executor:
        """For a graph that the task calls."""

    def take_over(self, subtask: TaskContext) -> None:
        """Prepare a call of a `@task` function, which has not started yet."""

    def reply(self) -> AIMessage:
        """For an agent's call to its model."""

    def result(self, tool: BaseTool, call: ToolCall) -> object:
        """For a call to a tool: a message, or a list of commands."""

    def aside(self, source: str) -> object:
        """For a model call that the built-in middleware known as `source` makes for itself."""
