"""`create_agent`: a model, its tools and its middleware, wired into a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from inspect import signature
from itertools import pairwise
from typing import TYPE_CHECKING

from langchain_core.messages import SystemMessage

from plait.agents.chains import Layer
from plait.agents.decorators import AnyMiddleware
from plait.agents.explain import Agent
from plait.agents.hooks import LIFECYCLE_HOOKS, AgentMiddleware, Forms, Hook, forms_of, trace_policy_of
from plait.agents.model_node import ModelNode
from plait.agents.models.binding import ToolSpec
from plait.agents.models.options import JsonSchema
from plait.agents.providers import as_model
from plait.agents.state import ResponseT, merge_schemas
from plait.agents.steering import MODEL, TOOLS, Steer, Steering
from plait.agents.structured import ResponseFormat, answer_tool_names, as_strategy
from plait.agents.surroundings import surround
from plait.agents.tool_node import ToolNode
from plait.engine.plan import Action
from plait.engine.task_runtime import runtime_of
from plait.errors import InvalidGraphError
from plait.graph.actions import INJECTED, as_action
from plait.graph.builder import StateGraph
from plait.streams.projections.built_in import SubagentTransformer
from plait.streams.projections.tool_calls import ToolCallTransformer
from plait.streams.projections.transformer import TransformerFactory
from plait.types import END, START, ContextT

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from plait.cache import BaseCache
    from plait.checkpoint import BaseCheckpointSaver
    from plait.store import BaseStore


def create_agent(
    model: str | BaseChatModel,
    tools: Sequence[ToolSpec | Callable[..., object]] | None = None,
    *,
    system_prompt: str | SystemMessage | None = None,
    middleware: Sequence[AnyMiddleware] = (),
    response_format: ResponseFormat[ResponseT] | type[ResponseT] | JsonSchema | None = None,
    state_schema: type | None = None,
    context_schema: type[ContextT] | None = None,
    checkpointer: BaseCheckpointSaver | bool | None = None,
    store: BaseStore | None = None,
    interrupt_before: Collection[str] | None = None,
    interrupt_after: Collection[str] | None = None,
    debug: bool = False,
    name: str | None = None,
    cache: BaseCache | None = None,
    transformers: Sequence[TransformerFactory] | None = None,
) -> Agent[ResponseT, ContextT]:
    """A graph that calls the model, runs the tools it asks for, and repeats until it asks for none.

    A dict among `tools` is a tool that the provider runs. With `response_format`, the result has
    a `structured_response`. The `state_schema` of each middleware and the one given here are merged.

    >>> from plait import create_agent
    >>> from plait.testing import ScriptedModel, tool_call
    >>> def stock(item: str) -> int:
    ...     "Count the units of an item."
    ...     return 4
    >>> agent = create_agent(ScriptedModel([tool_call("stock", item="rope"), "Four left."]), [stock])
    >>> [message.text for message in agent.invoke({"messages": "Any rope?"})["messages"]]
    ['Any rope?', '', '4', 'Four left.']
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
    for item in middleware:
        if check_tool_names := getattr(item, "_check_tool_names", None):
            check_tool_names(runnable)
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
        with_notes=model_node.leaves_notes,
        answer_type=strategy and strategy.schema,
    )
    graph: StateGraph[dict[str, object], ContextT] = StateGraph(state.schema, context_schema)
    after_input = _wire(graph, hooks, model_node, tool_node)
    compiled = graph.compile(
        checkpointer,
        cache=cache,
        store=store,
        interrupt_before=interrupt_before,
        interrupt_after=interrupt_after,
        debug=debug,
        name=name or "Agent",
        transformers=[
            ToolCallTransformer,
            SubagentTransformer,
            *(factory for item in middleware for factory in item.transformers),
            *(transformers or ()),
        ],
    )
    compiled.plan.nodes[START].steer = after_input
    compiled.plan.nodes[MODEL].may_edit_state = bool(hooks["wrap_model_call"])
    if TOOLS in compiled.plan.nodes:
        compiled.plan.nodes[TOOLS].may_edit_state = tool_node._shares_state()
    surround(compiled.plan, middleware)
    compiled.config = {"metadata": {"lc_agent_name": name}} if name else None
    layers = {hook: [layer.name.rpartition(".")[0] for layer in found] for hook, found in hooks.items()}
    return Agent(compiled, layers, state.owners)


def _check(middleware: Sequence[AnyMiddleware]) -> None:
    for item in middleware:
        if not isinstance(item, AgentMiddleware):
            fix = "Use a decorator such as @before_model"
            if isinstance(item, type):
                fix = "Pass an instance, not the class"
            raise InvalidGraphError(f"{item!r} in `middleware` is not an AgentMiddleware. {fix}.")
    for name, count in Counter(item.name for item in middleware).items():
        if count > 1:
            raise InvalidGraphError(
                f"Please remove duplicate middleware instances: {count} are named {name!r}. If you mean to use "
                "them all, give each its own `name`."
            )


def _layers(middleware: Sequence[AnyMiddleware], hook: str) -> list[Layer]:
    """In the order in which they are entered."""
    if hook.startswith("after"):
        middleware = middleware[::-1]
    elif hook == "wrap_model_call":
        middleware = sorted(middleware, key=lambda item: item.wraps_innermost)
    layers = []
    for item in middleware:
        if forms := forms_of(item, hook):
            name = f"{item.name}.{hook}".replace(":", "_").replace("|", "_")  # these two separate namespaces
            layers.append(Layer(name, forms, partial(trace_policy_of, item)))
    return layers


def _hook_action(forms: Forms) -> Action:
    actions = [_form_action(form) for form in forms if form]
    return Action(actions[0].blocking, actions[-1].awaiting)


def _form_action(hook: Hook) -> Action:
    parameters = list(signature(hook).parameters.values())
    takes_both = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters)
    if len(parameters) == 2 and parameters[1].kind is not parameters[1].KEYWORD_ONLY:
        takes_both |= parameters[1].name == "runtime" or parameters[1].name not in INJECTED
    if takes_both:
        return Action.of(lambda state: hook(state, runtime_of()), hook)
    return as_action(hook, "hook")  # it asks for what it wants by name, as a node does


def _wire(
    graph: StateGraph[dict[str, object], ContextT],
    hooks: dict[str, list[Layer]],
    model: ModelNode,
    tools: ToolNode,
) -> Steer:
    """Add the nodes, and return what steers the input. Their `destinations` are only for drawings."""
    names = {hook: [layer.name for layer in layers] for hook, layers in hooks.items()}
    has_tools = bool(tools.tools_by_name or hooks["wrap_tool_call"])
    steering = Steering(
        loop_entry=[*names["before_model"], MODEL][0],
        exit=[*names["after_agent"], END][0],
        has_tools=has_tools,
        answer_tools=model.answer_tools,
        direct_tools={name for name, tool in tools.tools_by_name.items() if tool.return_direct},
    )
    inward = [*names["before_agent"], *names["before_model"], MODEL, *names["after_model"]]
    following = dict(pairwise(inward)) | dict(pairwise([*names["after_agent"], END]))
    jumps = {"model": steering.loop_entry, "tools": TOOLS if has_tools else MODEL, "end": steering.exit}
    after_reply = [steering.exit]
    if has_tools:
        after_reply.append(TOOLS)
    if model.answer_tools:
        after_reply.append(steering.loop_entry)

    def add(name: str, hook: str, action: Action, declared_jumps: Sequence[str] = ()) -> None:
        onward = following.get(name)
        destinations = list(after_reply) if onward is None else [onward]
        for jump in declared_jumps:
            destinations.append(END if (hook, jump) == ("after_agent", "end") else jumps[jump])
        graph.add_node(name, action, destinations=destinations)
        graph.nodes[name].steer = steering.after_hook(hook, onward)
        graph.nodes[name].keeps_ephemeral = onward is not None and hook != "after_agent"

    add(MODEL, MODEL, Action.of(model.run))
    if has_tools:
        ends = [steering.exit] if steering.direct_tools or model.answer_tools else []
        graph.add_node(TOOLS, tools, destinations=[steering.loop_entry, *ends])
        graph.nodes[TOOLS].steer = steering.after_tool
    for node in graph.nodes.values():
        node.trace_policy = partial(trace_policy_of, None)  # these two see the most private data
    for hook in LIFECYCLE_HOOKS:
        for name, forms, trace_policy in hooks[hook]:
            declared_jumps = [jump for form in forms for jump in getattr(form, "__can_jump_to__", ())]
            add(name, hook, _hook_action(forms), declared_jumps)
            graph.nodes[name].trace_policy = trace_policy
    graph.add_edge(START, inward[0])
    return steering.after_input(inward[0])
