"""Each of the peers' modules, and where its names come from.

A source is a module, which offers its `__all__`, or "module:name name".
"""

_ALIASES = "plait.compat.aliases:"
_MARKERS = "plait.graph.markers:"
_CONFIG = "langchain_core.runnables:RunnableConfig"
_TYPE_VARIABLES = (
    "plait.types:ContextT",
    "plait.agents.state:ResponseT JumpTo",
    "plait.agents.hooks:StateT StateT_co",
)
_MIDDLEWARE = (
    "plait.middleware",
    "plait.agents:InputAgentState OutputAgentState",
    "plait:Runtime",
    "plait.types:TracePolicy",
    *_TYPE_VARIABLES,
)
_TOOL_NODE = (
    "plait.agents:InjectedState InjectedStore ToolInvocationError ToolNode ToolRuntime tools_condition",
    "plait.middleware:ToolCallRequest",
    _ALIASES + "ToolCallWrapper",
)
_TOOLS = (*_TOOL_NODE, "langchain_core.tools")
_GRAPH = (
    "plait:END START CompiledStateGraph MessagesState push_message",
    "plait.compat.old_keywords",
    "plait.reducers",
)
_CHAT_MODELS = ("plait.agents:init_chat_model", "langchain_core.language_models:BaseChatModel")
_STREAM_PARTS = """
    CheckpointStreamPart CustomStreamPart DebugStreamPart MessagesStreamPart TasksStreamPart ToolsStreamPart
    UpdatesStreamPart ValuesStreamPart
"""
_WARNINGS = """
    LangGraphDeprecationWarning LangGraphDeprecatedSinceV05 LangGraphDeprecatedSinceV10 LangGraphDeprecatedSinceV11
    LangGraphDeprecatedSinceV13
"""
_BUILT_INS = """
    auto_mode context_editing file_search human_in_the_loop model_call_limit model_fallback model_refusal model_retry
    model_router pii provider_tool_search summarization todo tool_call_limit tool_emulator tool_error tool_retry
    tool_search tool_selection
"""

PATHS: dict[str, tuple[str, ...]] = {
    "langchain": (_ALIASES + "__version__",),
    "langchain.agents": ("plait.agents:AgentState create_agent",),
    "langchain.agents.factory": ("plait.agents:create_agent",),
    "langchain.agents.middleware": _MIDDLEWARE,
    "langchain.agents.middleware.shell_tool": ("plait.compat.missing:ShellToolMiddleware",),
    "langchain.agents.middleware.types": (*_MIDDLEWARE, _ALIASES + "ToolCallWrapper _ModelRequestOverrides"),
    **{f"langchain.agents.middleware.{name}": (f"plait.middleware.{name}",) for name in _BUILT_INS.split()},
    "langchain.agents.structured_output": ("plait.agents",),
    "langchain.chat_models": _CHAT_MODELS,
    "langchain.chat_models.base": _CHAT_MODELS,
    "langchain.messages": ("langchain_core.messages",),
    "langchain.rate_limiters": ("langchain_core.rate_limiters",),
    "langchain.tools": _TOOLS,
    "langchain.tools.tool_node": _TOOLS,
    "langgraph": (),
    "langgraph.cache": (),
    "langgraph.cache.base": ("plait.cache",),
    "langgraph.cache.memory": ("plait.cache",),
    "langgraph.callbacks": ("plait.callbacks",),
    "langgraph.channels": (
        _MARKERS + "BinaryOperatorAggregate EphemeralValue LastValue Topic UntrackedValue",
        "plait.compat.channels",
    ),
    "langgraph.channels.binop": (_MARKERS + "BinaryOperatorAggregate",),
    "langgraph.channels.delta": ("plait.compat.channels",),
    "langgraph.channels.ephemeral_value": (_MARKERS + "EphemeralValue",),
    "langgraph.channels.last_value": (_MARKERS + "LastValue",),
    "langgraph.channels.topic": (_MARKERS + "Topic",),
    "langgraph.channels.untracked_value": (_MARKERS + "UntrackedValue",),
    "langgraph.checkpoint": (),
    "langgraph.checkpoint.base": (
        "plait.compat.missing:BaseCheckpointSaver",
        "plait.checkpoint:CheckpointTuple",
    ),
    "langgraph.checkpoint.memory": ("plait.checkpoint:InMemorySaver MemorySaver",),
    "langgraph.checkpoint.postgres": ("plait.checkpoint:PostgresSaver",),
    "langgraph.checkpoint.postgres.aio": ("plait.checkpoint:AsyncPostgresSaver",),
    "langgraph.checkpoint.sqlite": ("plait.checkpoint:SqliteSaver",),
    "langgraph.checkpoint.sqlite.aio": ("plait.checkpoint:AsyncSqliteSaver",),
    "langgraph.config": ("plait:get_config get_store get_stream_writer", _CONFIG),
    "langgraph.constants": ("plait.types:END START TAG_NOSTREAM Interrupt Send", _ALIASES + "TAG_HIDDEN"),
    "langgraph.errors": ("plait.errors",),
    "langgraph.func": ("plait:entrypoint task",),
    "langgraph.graph": _GRAPH,
    "langgraph.graph.message": (*_GRAPH, "langchain_core.messages:AnyMessage BaseMessage RemoveMessage"),
    "langgraph.graph.state": (*_GRAPH, "plait:Command Send", _CONFIG),
    "langgraph.managed": (_MARKERS + "IsLastStep RemainingSteps",),
    "langgraph.managed.is_last_step": (_MARKERS + "IsLastStep RemainingSteps",),
    "langgraph.prebuilt": (*_TOOL_NODE, "plait.compat.react_agent:create_react_agent"),
    "langgraph.prebuilt.chat_agent_executor": ("plait.compat.react_agent",),
    "langgraph.prebuilt.tool_node": _TOOL_NODE,
    "langgraph.runtime": ("plait:ExecutionInfo RunControl Runtime ServerInfo get_runtime",),
    "langgraph.store": (),
    "langgraph.store.base": (
        "plait.store",
        "plait.store.operations:Op",
        "langchain_core.embeddings:Embeddings",
    ),
    "langgraph.store.memory": ("plait.store:InMemoryStore",),
    "langgraph.store.postgres": ("plait.store:AsyncPostgresStore PostgresStore",),
    "langgraph.store.postgres.aio": ("plait.store:AsyncPostgresStore",),
    "langgraph.store.postgres.base": ("plait.store:PostgresStore",),
    "langgraph.store.sqlite": ("plait.store:AsyncSqliteStore SqliteStore",),
    "langgraph.store.sqlite.aio": ("plait.store:AsyncSqliteStore",),
    "langgraph.store.sqlite.base": ("plait.store:SqliteStore",),
    "langgraph.types": (
        "plait.types",
        "plait:interrupt",
        _ALIASES + "All Checkpointer PregelTask" + _STREAM_PARTS,
        "plait.middleware:omit_payload",
        _CONFIG,
    ),
    "langgraph.typing": ("plait.types:ContextT OutputT StateT", "plait.graph.builder:InputT"),
    "langgraph.warnings": (_ALIASES + _WARNINGS,),
}
