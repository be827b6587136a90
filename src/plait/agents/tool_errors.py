"""Which failures of a tool are told to the model, and in what words."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, get_args

from langchain_core.tools import ToolException
from pydantic_core import ErrorDetails
from typing_extensions import get_type_hints

from plait.agents.models.call_blocks import Content
from plait.errors import InvalidGraphError, is_invalid_resume

_ErrorTypes: TypeAlias = type[BaseException] | tuple[type[BaseException], ...]
ErrorRule: TypeAlias = (
    bool | str | type[Exception] | tuple[type[Exception], ...] | Callable[..., str | Content]
)


class ToolInvocationError(ToolException):
    """The model's arguments do not fit the tool. Injected arguments are left out of the message."""

    def __init__(
        self,
        tool_name: str,
        source: Exception,
        tool_kwargs: Mapping[str, object],
        filtered_errors: Sequence[ErrorDetails] | None = None,
    ) -> None:
        details = str(source)
        if filtered_errors is not None:
            details = "\n".join(
                f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in filtered_errors
            )
        self.message = f"Error invoking tool {tool_name!r} with kwargs {tool_kwargs} with error:\n{details}"
        super().__init__(self.message)
        self.tool_name, self.source = tool_name, source
        self.tool_kwargs, self.filtered_errors = tool_kwargs, filtered_errors


def explain_bad_arguments(error: ToolInvocationError) -> str:
    """The default rule: the model hears about its own mistakes, and any other error fails the run."""
    return f"{error.message}\nCorrect the arguments and call the tool again."


def _handled_by(rule: ErrorRule) -> _ErrorTypes:
    """A function handles the exception types that its first parameter is annotated with."""
    if isinstance(rule, type | tuple):
        return rule
    if not rule:
        return ()
    if not inspect.isroutine(rule):
        return Exception
    first = next(iter(inspect.signature(rule).parameters), "")
    hint = get_type_hints(rule).get(first, Exception)
    types = get_args(hint) or (hint,)
    if not all(isinstance(item, type) and issubclass(item, BaseException) for item in types):
        raise InvalidGraphError(
            f"The parameter of {rule.__name__} must be annotated with exception types: {hint}"
        )
    return types


def error_explainer(rule: ErrorRule) -> Callable[[Exception], str | Content]:
    """A function that gives the content of the error's tool message, or raises the error."""
    handled = _handled_by(rule)

    def explain(error: Exception) -> str | Content:
        if not isinstance(error, handled) or is_invalid_resume(error):
            raise error
        if isinstance(rule, bool | type | tuple):
            return f"Error: {error!r}\nCorrect the call and try again."
        return rule if isinstance(rule, str) else rule(error)

    return explain
