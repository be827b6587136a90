"""`ToolNode` with the private attributes that libraries read, and the methods that subclasses override."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from types import SimpleNamespace
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool

from plait import agents
from plait.agents.chains import Layer
from plait.agents.hooks import Forms
from plait.agents.injection import Injections
from plait.agents.tool_errors import ErrorRule
from plait.compat.adapters import Adapter, overridden
from plait.compat.missing import NotOfferedError
from plait.compat.runnables import RunnableCallable
from plait.engine.plan import Action
from plait.middleware import ToolCallRequest

_onward: ContextVar[tuple[ToolCallRequest, Callable[[ToolCallRequest], Any]]] = ContextVar("plait_tool_call")


class ToolNode(agents.ToolNode, metaclass=Adapter):
    """A subclass may override `_func` and `_afunc` for all of a reply's calls, or `_run_one` and `_arun_one`."""

    _adapts = agents.ToolNode
    _never_called = (
        "_combine_tool_outputs", "_execute_tool_async", "_execute_tool_sync", "_extract_state", "_inject_tool_args",
        "_parse_input", "_validate_tool_call", "_validate_tool_command",
    )  # fmt: skip

    @classmethod
    def viewing(cls, node: agents.ToolNode) -> ToolNode:
        """The same node, with this class's attributes."""
        view = object.__new__(cls)
        view.__dict__ = vars(node)
        return view

    @property
    def _tools_by_name(self) -> dict[str, BaseTool]:
        return self.tools_by_name

    @property
    def _handle_tool_errors(self) -> ErrorRule:
        return self.handle_tool_errors

    @property
    def _messages_key(self) -> str:
        return self.messages_key

    def _inject_tool_args(self, tool_call: ToolCall, tool_runtime: object, tool: object = None) -> ToolCall:
        """The call with its injected arguments. Without a runtime it is left for this node to fill in."""
        found = tool if isinstance(tool, BaseTool) else self.tools_by_name.get(tool_call["name"])
        if found is None or not isinstance(tool_runtime, agents.ToolRuntime):
            return tool_call
        injections = Injections(found)
        call = injections.without_reserved(tool_call)
        return {
            **call,
            "args": injections.arguments(call, tool_runtime.state, tool_runtime, self.messages_key),
        }

    def wrap_in(self, layers: Sequence[Layer]) -> None:
        """Puts a subclass's `_run_one` outermost, and refuses one whose overrides would never be called."""
        if ignored := overridden(self, ToolNode, self._never_called):  # it may well be an access check
            raise NotOfferedError(
                f"{type(self).__name__} overrides {ignored[0]}, which Plait never calls. Pass "
                "wrap_tool_call= to ToolNode to check or change each call."
            )
        if written := overridden(self, ToolNode, ["_run_one", "_arun_one"]):
            blocking = self._around_one if "_run_one" in written else None
            awaiting = self._around_one_async if "_arun_one" in written else None
            layers = [Layer("_run_one", Forms(blocking, awaiting)), *layers]
        super().wrap_in(layers)

    def _around_one(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        _onward.set((request, handler))
        return self._run_one(request.tool_call, "dict", request.runtime)

    async def _around_one_async(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> Any:
        _onward.set((request, handler))
        return await self._arun_one(request.tool_call, "dict", request.runtime)

    def _run_one(self, call: ToolCall, input_type: str, tool_runtime: agents.ToolRuntime[Any, Any]) -> Any:
        request, handler = _onward.get()
        return handler(request.override(tool_call=call, runtime=tool_runtime))

    async def _arun_one(
        self, call: ToolCall, input_type: str, tool_runtime: agents.ToolRuntime[Any, Any]
    ) -> Any:
        return await ToolNode._run_one(self, call, input_type, tool_runtime)

    def _func(self, input: object, config: RunnableConfig, runtime: object = None) -> Any:
        return super().invoke(input, config)

    async def _afunc(self, input: object, config: RunnableConfig, runtime: object = None) -> Any:
        return await super().ainvoke(input, config)

    def invoke(self, input: object, config: RunnableConfig | None = None, **kwargs: object) -> Any:
        """Answer the tool calls, through `_func`."""
        return self._forms().invoke(input, config)

    async def ainvoke(self, input: object, config: RunnableConfig | None = None, **kwargs: object) -> Any:
        """Answer the tool calls, through `_afunc`."""
        return await self._forms().ainvoke(input, config)

    def _forms(self) -> RunnableCallable:
        """If a subclass has written only one of the two, that one serves both modes."""
        written = overridden(self, ToolNode, ["_func", "_afunc"])
        blocking = None if written == ["_afunc"] else self._func
        awaiting = None if written == ["_func"] else self._afunc
        return RunnableCallable(blocking, awaiting, trace=False)

    def as_plait_call(self) -> Action | None:
        """The direct way to run it, unless a subclass has a way of its own."""
        if overridden(self, ToolNode, ["invoke", "ainvoke", "_func", "_afunc"]):
            return None
        return Action.of(self._run)


def _get_all_injected_args(tool: BaseTool) -> SimpleNamespace:
    """Which of a tool's parameters take the state (each with its field, or None), the store and the runtime."""
    found = SimpleNamespace(state={}, store=None, runtime=None)
    for name, source in Injections(tool).sources.items():
        kind = source if isinstance(source, type) else type(source)
        if issubclass(kind, agents.InjectedState):
            found.state[name] = getattr(source, "field", None)
        elif issubclass(kind, agents.InjectedStore):
            found.store = name
        elif issubclass(kind, agents.ToolRuntime):
            found.runtime = name
    return found
