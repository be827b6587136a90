"""A shortcut past `BaseTool.invoke`, for a plain function.

`invoke` reads signatures and type hints and sets up callbacks on every call, which costs more than
a whole step of an agent. For most tools all that comes of it is to validate the arguments, call
the function and put its result in a `ToolMessage`. The shortcut does those three things. If a callback handler
is watching, the call still goes through `invoke`, but that of a stand-in, which spares reading the function.

It must not be possible to tell the difference. So it is taken only for tools that use none of the
options of `invoke`, and any doubt means `invoke`. tests/agents/test_direct_call.py compares the two.
"""

# Annotations are not postponed here, since `invoke` would compile those of the stand-in on every call.
import inspect
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from typing import TypeAlias, get_args, get_type_hints

from langchain_core.callbacks import CallbackManager
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel

from plait.drivers import current_driver, in_own_context
from plait.streams.task_config import ambient_callbacks

_Arguments: TypeAlias = dict[str, object]

_UNUSED_OPTIONS = {
    "callbacks": None,
    "tags": None,
    "metadata": None,
    "verbose": False,
    "handle_tool_error": False,
    "handle_validation_error": False,
    "response_format": "content",
}
_SPECIAL_PARAMETERS = frozenset({"args", "kwargs", "callbacks", "config", "run_manager", "self"})
_ENTRY_POINTS = ("invoke", "ainvoke", "run", "arun")


class DirectCall:
    def __init__(self, tool: StructuredTool, schema: type[BaseModel]) -> None:
        self._tool, self._schema = tool, schema
        analysed = {"func": tool.func, "coroutine": tool.coroutine, "args_schema": schema}
        self._expected = (_UNUSED_OPTIONS | analysed).items()
        self._last_stand_in: _StandIn | None = None

    @classmethod
    def of(cls, tool: BaseTool) -> "DirectCall | None":
        """None unless the tool's schema and functions are plain. That is worked out once."""
        schema = tool.args_schema
        if type(tool) is not StructuredTool or not isinstance(schema, type):
            return None
        if not issubclass(schema, BaseModel) or not _is_plain_schema(schema):
            return None
        functions = [function for function in (tool.func, tool.coroutine) if function]
        if functions and all(_takes_just_the_fields(function, schema) for function in functions):
            return cls(tool, schema)
        return None

    def applies_to(self, call: ToolCall) -> bool:
        """Asked for each call, since a tool can be edited or patched."""
        attributes = vars(self._tool)
        return (
            type(call["id"]) is str
            and self._expected <= attributes.items()
            and attributes.keys().isdisjoint(_ENTRY_POINTS)
            and not _is_class_patched()
        )

    async def __call__(self, call: ToolCall) -> object:
        driver, tool = current_driver(), self._tool
        awaits = tool.coroutine is not None and (driver.is_async or tool.func is None)
        if _is_watched():
            if awaits:
                return await driver.wait(self._stand_in().ainvoke(call))
            return await driver.call(self._stand_in().invoke, call)
        if awaits:
            result = await driver.wait(self._await(call["args"]))
        else:
            result = await driver.call(self._call, call["args"])
        return _as_message(result, tool.name, call)

    def _stand_in(self) -> "_StandIn":
        last, tool = self._last_stand_in, self._tool
        if last is None or last.name != tool.name or last.description != tool.description:
            last = self._last_stand_in = _StandIn(
                name=tool.name,
                description=tool.description,
                args_schema=self._schema,
                func=tool.func,
                coroutine=tool.coroutine,
            )
        return last

    # As under `invoke`, validators run where the function does, and the context variables that it sets end with it.

    def _call(self, arguments: _Arguments) -> object:
        assert self._tool.func
        arguments = self._validated(arguments)
        return copy_context().run(self._tool.func, **arguments)

    async def _await(self, arguments: _Arguments) -> object:
        assert self._tool.coroutine
        return await in_own_context(self._tool.coroutine(**self._validated(arguments)))

    def _validated(self, arguments: _Arguments) -> _Arguments:
        model = self._schema.model_validate(dict(arguments))  # a validator may edit what it is given
        # `invoke` dumps the model too, so a serializer that fails or leaves a field out has the same effect.
        return {name: getattr(model, name) for name in model.model_dump()}


class _StandIn(BaseTool):
    """A `StructuredTool` whose functions are known to ask for neither a config nor callbacks."""

    func: Callable[..., object] | None = None
    coroutine: Callable[..., Awaitable[object]] | None = None

    def _run(self, /, **arguments: object) -> object:
        assert self.func
        return self.func(**arguments)

    async def _arun(self, /, **arguments: object) -> object:
        assert self.coroutine
        return await self.coroutine(**arguments)


def _is_plain_schema(schema: type[BaseModel]) -> bool:
    fields = schema.model_fields
    if not fields or not _SPECIAL_PARAMETERS.isdisjoint(fields):
        return False
    if schema.model_config.get("extra") == "allow":
        return False
    if schema.model_computed_fields or schema.__pydantic_decorators__.model_serializers:
        return False
    return all(
        field.validation_alias is None and field.serialization_alias is None for field in fields.values()
    )


def _takes_just_the_fields(function: Callable[..., object], schema: type[BaseModel]) -> bool:
    try:
        parameters, hints = inspect.signature(function).parameters, get_type_hints(function)
    except (NameError, TypeError, ValueError):  # then there is no telling what `invoke` would add
        return False
    return parameters.keys() == schema.model_fields.keys() and not any(map(_mentions_config, hints.values()))


def _mentions_config(hint: object) -> bool:
    return hint is RunnableConfig or any(map(_mentions_config, get_args(hint)))


def _is_class_patched() -> bool:
    """Monitoring libraries and mocks replace these methods, and expect them to be called."""
    for name in _ENTRY_POINTS:
        method = getattr(StructuredTool, name)
        module = getattr(method, "__module__", None) or ""
        if hasattr(method, "__wrapped__") or not module.startswith("langchain_core."):
            return True
    return False


def _is_watched() -> bool:
    callbacks = ambient_callbacks()
    own_handlers = getattr(callbacks, "handlers", callbacks)
    if own_handlers:
        return True
    return bool(CallbackManager.configure().handlers)  # tracing or debug mode is on for the whole process


def _as_message(result: object, name: str, call: ToolCall) -> object:
    if type(result) in (dict, int, float, bool):
        with suppress(TypeError, ValueError, RecursionError):
            result = json.dumps(result, ensure_ascii=False)
    if type(result) is str:
        return ToolMessage(result, tool_call_id=call["id"], name=name)
    # Content blocks, commands and the rest have rules of their own, so a stand-in takes them through `invoke`.
    stand_in = _StandIn(name=name, description="", args_schema={}, func=lambda: result)
    return stand_in.invoke({**call, "args": {}})
