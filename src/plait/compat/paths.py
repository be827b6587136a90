"""Each of the peers' modules, and where its names come from.

A source is a module, which offers its `__all__`, or "module:name name". A name may be "theirs=ours".
The first source that has a name wins, so an adapter is listed before the module whose class it adapts.
"""

from typing import Final

# The releases whose API is followed. Tracing packages choose their imports by them.
LANGCHAIN_VERSION: Final = "1.7.1+plait"
LANGGRAPH_VERSION: Final = "1.3.6+plait"

_ALIASES = "plait.compat.aliases:"
_CHANNELS = "plait.compat.channels:"
_COMPILED = "plait.compat.compiled:CompiledStateGraph"
_PREGEL = "plait.compat.compiled:Pregel=CompiledStateGraph"
_UNUSABLE = "plait.compat.missing:"
_CONFIGS = "plait.compat.configs:"
_MARKERS = "plait.graph.markers:"
_SAVERS = "plait.compat.savers:"
_STORES = "plait.compat.stores:"
_CONFIG = "langchain_core.runnables:RunnableConfig"
_CREATE_AGENT = "plait.compat.agents:create_agent"
_REQUEST = "plait.compat.deprecated:ToolCallRequest"
_SUMMARIZATION = "plait.compat.summarization:SummarizationMiddleware"
_TOOL_EMULATOR = "plait.compat.deprecated:LLMToolEmulator"
_TOOL_RETRY = "plait.compat.deprecated:ToolRetryMiddleware"
_SHELL = (
    _UNUSABLE + "CodexSandboxExecutionPolicy DockerExecutionPolicy HostExecutionPolicy ShellToolMiddleware"
)
_TYPE_VARIABLES = (
    "plait.types:ContextT",
    "plait.agents.state:ResponseT JumpTo",
    "plait.agents.hooks:StateT StateT_co",
)
_MIDDLEWARE = (
    _REQUEST,
    _SUMMARIZATION,
    _TOOL_EMULATOR,
    _TOOL_RETRY,
    "plait.middleware",
    "plait.agents:InputAgentState OutputAgentState",
    "plait.middleware.summarization:TriggerClause",
    "plait:Runtime",
    "plait.types:TracePolicy",
    *_TYPE_VARIABLES,
)
_TOOL_NODE = (
    "plait.compat.tool_node:ToolNode",
    "plait.agents:InjectedState InjectedStore ToolInvocationError ToolRuntime tools_condition",
    _REQUEST,
    _ALIASES + "AsyncToolCallWrapper ToolCallWrapper",
)
_TOOLS = (*_TOOL_NODE, "langchain_core.tools")
_GRAPH = (
    "plait:END START MessagesState push_message",
    _COMPILED,
    "plait.compat.graphs:MessageGraph StateGraph",
    "plait.reducers",
)
_CHAT_MODELS = ("plait.agents:init_chat_model", "langchain_core.language_models:BaseChatModel")
_PAYLOADS = _ALIASES + "CheckpointPayload CheckpointTask DebugPayload TaskPayload TaskResultPayload"
_TYPES = (
    "plait.types",
    "plait:interrupt",
    _ALIASES + "All Checkpointer PregelTask default_retry_on",
    _ALIASES + "CheckpointStreamPart CustomStreamPart DebugStreamPart MessagesStreamPart",
    _ALIASES + "TasksStreamPart ToolsStreamPart UpdatesStreamPart ValuesStreamPart",
    _PAYLOADS,
    "plait.middleware:omit_payload",
    _CONFIG,
)
_KEYS = (
    _CONFIGS
    + "CONF CONFIG_KEY_CHECKPOINTER CONFIG_KEY_READ CONFIG_KEY_RUNTIME CONFIG_KEY_SEND CONFIG_KEY_TASK_ID"
)
_CONSTANTS = (
    "plait.types:END INTERRUPT START TAG_NOSTREAM",
    _KEYS,
    _ALIASES + "NS_END NS_SEP TAG_HIDDEN TASKS",
)
_CONFIG_FUNCTIONS = (
    _CONFIGS + "ensure_config merge_configs patch_configurable",
    "plait:get_config get_store",
)
_RUNNABLES = ("plait.compat.runnables:RunnableCallable RunnableLike",)
_EMBED = (
    _STORES + "AEmbeddingsFunc EmbeddingsFunc get_text_at_path tokenize_path",
    "plait.compat.embeddings:ensure_embeddings",
    "langchain_core.embeddings:Embeddings",
)
_POSTGRES_INDEX = ("plait.store:PostgresIndexConfig=IndexConfig", _STORES + "PoolConfig")
_BUILT_INS = """
    auto_mode context_editing file_search human_in_the_loop model_call_limit model_fallback model_refusal model_retry
    model_router pii provider_tool_search summarization todo tool_call_limit tool_emulator tool_error tool_retry
    tool_search tool_selection
"""
_ADAPTED_BUILT_INS = {
    "context_editing": (_ALIASES + "TokenCounter",),
    "summarization": (_SUMMARIZATION + " _DEFAULT_MESSAGES_TO_KEEP _DEFAULT_TRIM_TOKEN_LIMIT",),
    "tool_emulator": (_TOOL_EMULATOR,),
    "tool_retry": (_TOOL_RETRY,),
}

PASSED_ALONG: Final = (
    "plait:END START Command Interrupt RetryPolicy Runtime Send add_messages get_config interrupt",
    "plait.agents:AgentState ToolRuntime",
    "plait.compat.graphs:StateGraph",
    "plait.compat.tool_node:ToolNode",
    "plait.middleware:AgentMiddleware ModelRequest ModelResponse PrivateStateAttr hook_config",
    "plait.store:BaseStore",
    "plait.types:ContextT StateSnapshot StateT StreamWriter",
    "plait.reducers:REMOVE_ALL_MESSAGES",
    _ALIASES + "Checkpointer",
    _COMPILED,
    _PREGEL,
    _REQUEST,
    _SAVERS + "BaseCheckpointSaver",
    "langchain_core.language_models:BaseChatModel LanguageModelLike",
    "langchain_core.messages:AIMessage AnyMessage BaseMessage HumanMessage RemoveMessage SystemMessage",
    "langchain_core.messages:ToolCall ToolMessage",
    "langchain_core.runnables:Runnable RunnableConfig",
    "langchain_core.tools:BaseTool InjectedToolArg InjectedToolCallId",
    "typing_extensions:Annotated Any NotRequired Optional Sequence TypedDict",
)
"""The peers' modules import these for themselves, and editors then suggest them from there. Any path has them."""

_STREAM_MODULES = [
    f"langgraph.stream{part}" for part in ("", "._types", ".run_stream", ".stream_channel", ".transformers")
]

SHARED_NAMESPACES: Final = {
    "langgraph": """
        _internal cache callbacks channels checkpoint config constants errors func graph managed prebuilt pregel
        runtime store stream types typing utils version warnings
    """.split(),  # noqa: SIM905
    "langgraph.cache": ["base", "memory", "redis", "sqlite"],
    "langgraph.checkpoint": ["base", "memory", "postgres", "serde", "sqlite"],
    "langgraph.store": ["base", "memory", "postgres", "sqlite"],
}
"""Other packages install modules into these, beside the peers' own, which are listed."""

PATHS: dict[str, tuple[str, ...]] = {
    "langchain": ("plait.compat.paths:__version__=LANGCHAIN_VERSION",),
    "langchain.agents": ("plait.agents:AgentState", _CREATE_AGENT),
    "langchain.agents._subagent_transformer": (
        "plait.streams:SubagentTransformer SubagentRunStream=SubgraphRunStream",
        "plait.streams:AsyncSubagentRunStream=AsyncSubgraphRunStream",
    ),
    "langchain.agents.factory": (
        _CREATE_AGENT + " _chain_async_tool_call_wrappers _chain_tool_call_wrappers",
    ),
    "langchain.agents.middleware": (*_MIDDLEWARE, _SHELL),
    "langchain.agents.middleware.shell_tool": (_SHELL,),
    "langchain.agents.middleware.types": (*_MIDDLEWARE, _ALIASES + "ToolCallWrapper _ModelRequestOverrides"),
    **{
        f"langchain.agents.middleware.{name}": (*_ADAPTED_BUILT_INS.get(name, ()), f"plait.middleware.{name}")
        for name in _BUILT_INS.split()
    },
    "langchain.agents.structured_output": ("plait.agents", _ALIASES + "SchemaT"),
    "langchain.chat_models": _CHAT_MODELS,
    "langchain.chat_models.base": _CHAT_MODELS,
    "langchain.messages": ("langchain_core.messages",),
    "langchain.rate_limiters": ("langchain_core.rate_limiters",),
    "langchain.tools": _TOOLS,
    "langchain.tools.tool_node": _TOOLS,
    "langgraph": (),
    "langgraph._internal": (),
    "langgraph._internal._config": _CONFIG_FUNCTIONS,
    "langgraph._internal._constants": _CONSTANTS,
    "langgraph._internal._runnable": _RUNNABLES,
    "langgraph._internal._typing": (_ALIASES + "DeprecatedKwargs",),
    "langgraph.cache": (),
    "langgraph.cache.base": ("plait.cache", "plait.cache:FullKey Namespace", _ALIASES + "ValueT"),
    "langgraph.cache.memory": ("plait.cache",),
    "langgraph.cache.redis": (_UNUSABLE + "RedisCache",),
    "langgraph.cache.sqlite": ("plait.compat.caches:SqliteCache",),
    "langgraph.callbacks": ("plait.callbacks",),
    "langgraph.channels": (
        _MARKERS + "BaseChannel=Channel EphemeralValue Topic UntrackedValue",
        _CHANNELS + "BinaryOperatorAggregate DeltaChannel LastValue",
    ),
    "langgraph.channels.base": (_MARKERS + "BaseChannel=Channel",),
    "langgraph.channels.binop": (_CHANNELS + "BinaryOperatorAggregate",),
    "langgraph.channels.delta": (_CHANNELS + "DeltaChannel",),
    "langgraph.channels.ephemeral_value": (_MARKERS + "EphemeralValue",),
    "langgraph.channels.last_value": (_CHANNELS + "LastValue",),
    "langgraph.channels.topic": (_MARKERS + "Topic",),
    "langgraph.channels.untracked_value": (_MARKERS + "UntrackedValue",),
    "langgraph.checkpoint": (),
    "langgraph.checkpoint.base": (
        _SAVERS + "BaseCheckpointSaver ChannelVersions CheckpointMetadata PendingWrite SerializerProtocol V",
        _SAVERS + "WRITES_IDX_MAP copy_checkpoint create_checkpoint empty_checkpoint get_checkpoint_id",
        _SAVERS + "get_checkpoint_metadata get_serializable_checkpoint_metadata uuid6",
        "plait.checkpoint.base:Checkpoint CheckpointTuple",
        _CHANNELS + "EmptyChannelError",
        _CONFIG,
    ),
    "langgraph.checkpoint.base.id": (_SAVERS + "uuid6",),
    "langgraph.checkpoint.memory": ("plait.compat.memory_saver:InMemorySaver MemorySaver=InMemorySaver",),
    "langgraph.checkpoint.postgres": ("plait.checkpoint:PostgresSaver ShallowPostgresSaver=PostgresSaver",),
    "langgraph.checkpoint.postgres.aio": (
        "plait.checkpoint:AsyncPostgresSaver AsyncShallowPostgresSaver=AsyncPostgresSaver",
    ),
    "langgraph.checkpoint.postgres.shallow": (
        "plait.checkpoint:AsyncShallowPostgresSaver=AsyncPostgresSaver ShallowPostgresSaver=PostgresSaver",
    ),
    "langgraph.checkpoint.serde": (),
    "langgraph.checkpoint.serde.base": (_SAVERS + "SerializerProtocol",),
    "langgraph.checkpoint.serde.encrypted": (_UNUSABLE + "EncryptedSerializer",),
    "langgraph.checkpoint.serde.jsonplus": (_SAVERS + "JsonPlusSerializer",),
    "langgraph.checkpoint.serde.types": (_SAVERS + "ChannelProtocol _DeltaSnapshot", _ALIASES + "TASKS"),
    "langgraph.checkpoint.sqlite": ("plait.checkpoint:SqliteSaver",),
    "langgraph.checkpoint.sqlite.aio": ("plait.checkpoint:AsyncSqliteSaver",),
    "langgraph.config": ("plait:get_config get_store get_stream_writer", _CONFIG),
    "langgraph.constants": (*_CONSTANTS, "plait.types:Interrupt Send"),
    "langgraph.errors": (
        "plait.errors",
        "plait.compat.graphs:NodeInterrupt",
        _CHANNELS + "EmptyChannelError",
        _ALIASES + "ErrorCode create_error_message",
    ),
    "langgraph.func": ("plait.compat.graphs:entrypoint", "plait:task"),
    "langgraph.graph": _GRAPH,
    "langgraph.graph.message": (
        *_GRAPH,
        "langchain_core.messages:AnyMessage BaseMessage RemoveMessage",
    ),
    "langgraph.graph.state": (*_GRAPH, "plait:Command Send", _ALIASES + "Checkpointer", _CONFIG),
    "langgraph.graph.ui": ("plait.compat.ui",),
    "langgraph.managed": (_MARKERS + "IsLastStep RemainingSteps",),
    "langgraph.managed.is_last_step": (_MARKERS + "IsLastStep RemainingSteps",),
    "langgraph.prebuilt": (
        *_TOOL_NODE,
        "plait.compat.react_agent:create_react_agent",
        "plait.streams:ToolCallTransformer",
    ),
    "langgraph.prebuilt._tool_call_stream": ("plait.streams:ToolCallStream",),
    "langgraph.prebuilt.chat_agent_executor": ("plait.compat.react_agent",),
    "langgraph.prebuilt.interrupt": (
        _ALIASES + "ActionRequest HumanInterrupt HumanInterruptConfig HumanResponse",
    ),
    "langgraph.prebuilt.tool_node": (*_TOOL_NODE, "plait.compat.tool_node:_get_all_injected_args"),
    "langgraph.pregel": (_PREGEL,),
    "langgraph.pregel.debug": (_PAYLOADS,),
    "langgraph.pregel.main": (_PREGEL,),
    "langgraph.pregel.protocol": ("plait.compat.compiled:PregelProtocol=CompiledStateGraph",),
    "langgraph.pregel.remote": ("plait.compat.remote:RemoteException RemoteGraph",),
    "langgraph.pregel.types": _TYPES,
    "langgraph.runtime": (
        "plait:ExecutionInfo RunControl Runtime ServerInfo get_runtime",
        _CONFIGS + "CONFIG_KEY_RUNTIME",
    ),
    "langgraph.store": (),
    **dict.fromkeys(_STREAM_MODULES, ("plait.streams",)),
    "langgraph.store.base": (
        "plait.store",
        "plait.store.operations:Op",
        _STORES + "NOT_PROVIDED NamespaceMatchType NamespacePath NotProvided Result _ensure_ttl",
        *_EMBED,
    ),
    "langgraph.store.base.batch": (_STORES + "AsyncBatchedBaseStore",),
    "langgraph.store.base.embed": _EMBED,
    "langgraph.store.memory": ("plait.store:InMemoryStore",),
    "langgraph.store.postgres": ("plait.store:AsyncPostgresStore PostgresStore", *_POSTGRES_INDEX),
    "langgraph.store.postgres.aio": ("plait.store:AsyncPostgresStore",),
    "langgraph.store.postgres.base": ("plait.store:PostgresStore", *_POSTGRES_INDEX),
    "langgraph.store.sqlite": ("plait.store:AsyncSqliteStore SqliteStore",),
    "langgraph.store.sqlite.aio": ("plait.store:AsyncSqliteStore",),
    "langgraph.store.sqlite.base": ("plait.store:SqliteStore SqliteIndexConfig=IndexConfig",),
    "langgraph.types": _TYPES,
    "langgraph.typing": (
        "plait.types:ContextT OutputT StateT StateT_co=StateT StateT_contra=StateT",
        "plait.graph.builder:InputT",
    ),
    "langgraph.utils": (),
    "langgraph.utils.config": _CONFIG_FUNCTIONS,
    "langgraph.utils.runnable": _RUNNABLES,
    "langgraph.version": ("plait.compat.paths:__version__=LANGGRAPH_VERSION",),
    "langgraph.warnings": (_ALIASES + "LangGraphDeprecatedSinceV10",),
}
