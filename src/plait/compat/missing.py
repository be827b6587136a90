"""What compat says about the things that Plait does not offer."""

from typing import ClassVar, Self

from plait.errors import PlaitError

SAVERS = "Checkpointers written for LangGraph store another format: use the memory, SQLite or Postgres saver."
_SHELL = "Give the agent a tool of your own that runs commands in a sandbox."
_CHAINS = "LangChain 1 moved it to langchain-classic. For an agent, use create_agent."
_MOVED = "LangChain 1 lacks it too. Import it from langchain_core or langchain_classic."
_LEFT_LANGCHAIN = (
    "adapters callbacks docstore hub llms memory output_parsers prompts retrievers schema text_splitter"
)
_OLD_GRAPH = "LangGraph 1 lacks it too. Use StateGraph and CompiledStateGraph."
# The first prefix that matches wins.
_INSTEAD = {
    "langgraph.checkpoint.serde": "There is no serializer to set. plait.checkpoint.register_type adds a type.",
    "langgraph.checkpoint.": SAVERS,
    "langgraph.store.": "Use the memory, SQLite or Postgres store, or subclass BaseStore.",
    "langgraph.cache.": "Use InMemoryCache or SqliteCache, or subclass BaseCache.",
    "langgraph.channels.": "Declare the field as Annotated[type, reducer].",
    "langgraph.managed.": "Use RemainingSteps or IsLastStep, or compute the value in the node.",
    "langgraph.pregel": "Build graphs with StateGraph.",
    "langgraph.prebuilt.ValidationNode": "Use ToolNode, which checks a call's arguments before it runs.",
    "langgraph.prebuilt.tool_validator": "Use ToolNode, which checks a call's arguments before it runs.",
    "langgraph.warnings": "Plait never issues it, so remove the filter.",
    "langgraph._internal": "It is private to LangGraph. Use the public API.",
    "langchain.agents.middleware.shell_tool": _SHELL,
    **dict.fromkeys(
        ("langchain.agents.factory", "langchain.agents.middleware", "langchain.agents.structured_output"), ""
    ),
    "langchain.agents.": _CHAINS,
    "langchain.chains": _CHAINS,
    "langchain.embeddings": "Install langchain, or use the provider's embeddings class.",
    "langchain.mcp": "Install langchain, or use langchain-mcp-adapters.",
    **{f"langchain.{name}": _MOVED for name in _LEFT_LANGCHAIN.split()},
    "langgraph.graph.Graph": _OLD_GRAPH,
    "langgraph.graph.graph": _OLD_GRAPH,
}


def way_out(name: str) -> str:
    """What to use in place of the thing at this dotted path, or nothing if there is no advice."""
    return next((advice for prefix, advice in _INSTEAD.items() if name.startswith(prefix)), "")


def not_offered(name: str) -> str:
    """The text of the error for the thing at this dotted path."""
    sentences = [
        f"Plait does not offer {name}.",
        way_out(name),
        "`plait check` lists all such uses in a project.",
    ]
    return " ".join(filter(None, sentences))


class NotOfferedError(PlaitError, TypeError):
    """It could be imported, so that the package around it loads, but it cannot be used."""


class Unusable:
    """A class that programs import or subclass for an option that may be off. Making an instance is refused."""

    advice: ClassVar[str]

    def __new__(cls, *_: object, **__: object) -> Self:
        raise NotOfferedError(f"Plait does not offer {cls.__name__}. {cls.advice}")


class ShellToolMiddleware(Unusable):
    """langchain-anthropic subclasses this on import, whichever of its middleware is wanted."""

    advice = _SHELL


class HostExecutionPolicy(Unusable):
    """An argument of `ShellToolMiddleware`."""

    advice = _SHELL


class DockerExecutionPolicy(Unusable):
    """An argument of `ShellToolMiddleware`."""

    advice = _SHELL


class CodexSandboxExecutionPolicy(Unusable):
    """An argument of `ShellToolMiddleware`."""

    advice = _SHELL


class RedisCache(Unusable):
    """A node cache in Redis."""

    advice = "Use InMemoryCache or SqliteCache, or subclass BaseCache."


class EncryptedSerializer(Unusable):
    """Ignoring it would store in plain text what was meant to be encrypted."""

    advice = "Encrypt the disk or the database."

    @classmethod
    def from_pycryptodome_aes(cls, *_: object, **__: object) -> Self:
        """Refused, like the constructor."""
        return cls()
