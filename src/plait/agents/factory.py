"""`create_agent`: a model, its tools and its middleware, wired into a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

from langchain_core.messages import SystemMessage

from plait.agents.chains import Layer
from plait.agents.explain import Agent
from plait.agents.hooks import LIFECYCLE_HOOKS, AgentMiddleware, Forms, forms_of, trace_policy_of
from plait.agents.model_node import ModelNode
from plait.agents.providers import as_model
from plait.agents.state import ResponseT, merge_schemas
from plait.agents.steering import MODEL, TOOLS, Steering
from plait.agents.structured import ResponseFormat, answer_tool_names, as_strategy
from plait.agents.tool_node import ToolNode
from plait.engine.plan import Action
from plait.engine.task_runtime import runtime_of
from plait.errors import InvalidGraphError
from plait.graph.actions import INJECTED, as_action
from plait.graph.builder import StateGraph
from plait.types import END, START, ContextT

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    from plait.cache import BaseCache
    from plait.checkpoint import BaseCheckpointSaver
    from plait.store import BaseStore


def create_agent(
    model: str | BaseChatModel,
    tools: Sequence[BaseTool | Callable[..., Any] | dict[str, Any]] | None = None,
    *,
    system_prompt: str | SystemMessage | None = None,
    middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    response_format: ResponseFormat[ResponseT] | type[ResponseT] | dict[str, Any] | None = None,
    state_schema: type[Any] | None = None,
    context_schema: type[ContextT] | None = None,
    checkpointer: BaseCheckpointSaver | bool | None = None,
    store: BaseStore | None = None,
    interrupt_before: Collection[str] | None = None,
    interrupt_after: Collection[str] | None = None,
    debug: bool = False,
    name: str | None = None,
    cache: BaseCache | None = None,
) -> Agent[ResponseT, ContextT]:
    """A graph that calls the model, runs the tools it asks for, and repeats until it asks for none.

    A dict among `tools` is a tool that the provider runs. With `response_format`, the result has
    a `structured_response`. The `state_schema` of each middleware and the one given here are merged.
    """
    _check(middleware)
    hooks = {
        hook: _layers(middleware, hook) for hook in (*LIFECYCLE_HOOKS, "wrap_model_call", "wrap_tool_call")
    }
    provider_tools = [tool for tool in tools or () if isinstance(tool, dict)]
    own_tools = [tool for tool in tools or () if not isinstance(tool, dict)]
    tool_node = ToolNode([*(tool for item in middleware for tool in item.tools), *own_tools])
    tool_node.wrap_in(hooks["wrap_tool_call"])
    runnable = tool_node.tools_by_name
    strategy = as_strategy(response_format)
    if clash := answer_tool_names(strategy) & runnable.keys():
        raise InvalidGraphError(f"A tool and the response_format are both named {min(clash)!r}. Rename one.")
    model_node = ModelNode(
        as_model(model),
        SystemMessage(system_prompt) if isinstance(system_prompt, str) else system_prompt,
        [*runnable.values(), *provider_tools],
        None if hooks["wrap_tool_call"] else runnable,
        strategy,
        hooks["wrap_model_call"],
        name,
    )

    state = merge_schemas(
        [(item.name, item.state_schema) for item in middleware],
        state_schema,
        structured=bool(model_node.answer_tools),
    )
    graph: StateGraph[dict[str, object], ContextT] = StateGraph(state.schema, context_schema)
    _wire(graph, hooks, model_node, tool_node)
    compiled = graph.compile(
        checkpointer,
        cache=cache,
        store=store,
        interrupt_before=interrupt_before,
        interrupt_after=interrupt_after,
        debug=debug,
        name=name or "Agent",
    )
    compiled.config = {"metadata": {"lc_agent_name": name}} if name else None
    layers = {hook: [layer.name.rpartition(".")[0] for layer in found] for hook, found in hooks.items()}
    return Agent(**vars(compiled), layers=layers, owners=state.owners)


def _check(middleware: Sequence[Any]) -> None:
    for item in middleware:
        if not isinstance(item, AgentMiddleware):
            fix = (
                "Pass an instance, not the class"
                if isinstance(item, type)
                else "Use a decorator such as @before_model"
            )
            raise InvalidGraphError(f"{item!r} in `middleware` is not an AgentMiddleware. {fix}.")
    for name, count in Counter(item.name for item in middleware).items():
        if count > 1:
            raise InvalidGraphError(
                f"Please remove duplicate middleware instances: {count} are named {name!r}. If you mean to use "
                "them all, give each its own `name`."
            )


def _layers(middleware: Sequence[AgentMiddleware[Any, Any, Any]], hook: str) -> list[Layer]:
    return [
        Layer(
            f"{item.name}.{hook}".replace(":", "_").replace("|", "_"), forms, partial(trace_policy_of, item)
        )
        for item in (reversed(middleware) if hook.startswith("after") else middleware)
        if (forms := forms_of(item, hook))
    ]


def _hook_call(forms: Forms) -> Action:
    def call(hook: Callable[..., Any]) -> Action:
        parameters = list(signature(hook).parameters.values())
        takes_anything = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
        if not takes_anything and (
            len(parameters) != 2
            or parameters[1].name in INJECTED.keys() - {"runtime"}
            or parameters[1].kind is parameters[1].KEYWORD_ONLY
        ):
            return as_action(hook, "hook")  # it asks for what it wants by name, as a node does
        return Action.of(lambda state: hook(state, runtime_of()), hook)

    calls = [call(form) for form in forms if form]
    return Action(calls[0].blocking, calls[-1].awaiting)


def _wire(
    graph: StateGraph[Any, Any], hooks: dict[str, list[Layer]], model: ModelNode, tools: ToolNode
) -> None:
    names = {hook: [layer.name for layer in layers] for hook, layers in hooks.items()}
    has_tools = bool(tools.tools_by_name or hooks["wrap_tool_call"])
    direct = {name for name, tool in tools.tools_by_name.items() if tool.return_direct}
    steering = Steering(
        [*names["before_model"], MODEL][0],
        [*names["after_agent"], END][0],
        has_tools,
        model.answer_tools,
        direct,
    )
    inward = [*names["before_agent"], *names["before_model"], MODEL, *names["after_model"]]
    following: dict[str, str | None] = dict(zip(inward, [*inward[1:], None], strict=True))
    following |= zip(names["after_agent"], [*names["after_agent"][1:], END], strict=False)
    jumps = {"model": steering.loop_entry, "tools": TOOLS if has_tools else MODEL, "end": steering.exit}
    after_reply = [
        steering.exit,
        *([TOOLS] if has_tools else []),
        *([steering.loop_entry] if model.answer_tools else []),
    ]

    def add(name: str, hook: str, call: Action, declared: Sequence[str] = ()) -> None:
        onward = following[name]
        elsewhere = [END if (hook, jump) == ("after_agent", "end") else jumps[jump] for jump in declared]
        graph.add_node(name, call, destinations=[*(after_reply if onward is None else [onward]), *elsewhere])
        graph.nodes[name].steer = steering.after_hook(hook, onward)
        graph.nodes[name].keeps_ephemeral = onward is not None and hook != "after_agent"

    add(MODEL, MODEL, Action.of(model.run))
    if has_tools:
        ends = [steering.exit] if direct or model.answer_tools else []
        graph.add_node(TOOLS, tools, destinations=[steering.loop_entry, *ends])
        graph.nodes[TOOLS].steer = steering.after_tool
    for name in (MODEL, TOOLS) if has_tools else (MODEL,):
        graph.nodes[name].trace_policy = partial(trace_policy_of, None)  # these see the most private data
    for hook in LIFECYCLE_HOOKS:
        for name, forms, trace_policy in hooks[hook]:
            add(
                name,
                hook,
                _hook_call(forms),
                [j for form in forms for j in getattr(form, "__can_jump_to__", ())],
            )
            graph.nodes[name].trace_policy = trace_policy
    graph.add_edge(START, inward[0])
