"""What compat says about the things that Plait does not offer."""

from typing import Any, NoReturn

from plait.errors import PlaitError

SAVERS = "Checkpointers written for LangGraph store another format: use the memory, SQLite or Postgres saver."
_SHELL = "Give the agent a tool of your own that runs commands in a sandbox."
_CHAINS = "LangChain 1 moved it to langchain-classic. For an agent, use create_agent."
# The first prefix that matches wins.
_INSTEAD = {
    "langgraph.checkpoint.serde.encrypted": "Encrypt the disk or the database.",
    "langgraph.checkpoint.serde": "There is no serializer to set. plait.checkpoint.register_type adds a type.",
    "langgraph.checkpoint.": SAVERS,
    "langgraph.store.": "Use the memory, SQLite or Postgres store, or subclass BaseStore.",
    "langgraph.cache.": "Use InMemoryCache, or subclass BaseCache.",
    "langgraph.channels.": "Declare the field as Annotated[type, reducer].",
    "langgraph.managed.": "Use RemainingSteps or IsLastStep, or compute the value in the node.",
    "langgraph.pregel": "Build graphs with StateGraph.",
    "langgraph.prebuilt.ValidationNode": "Use ToolNode, which checks a call's arguments before it runs.",
    "langgraph.prebuilt.tool_validator": "Use ToolNode, which checks a call's arguments before it runs.",
    "langgraph.warnings": "Plait never issues it, so remove the filter.",
    "langgraph._internal": "It is private to LangGraph. Use the public API.",
    "langchain.agents.middleware.Shell": _SHELL,
    "langchain.agents.middleware.shell_tool": _SHELL,
    "langchain.agents.AgentExecutor": _CHAINS,
    "langchain.chains": _CHAINS,
    "langchain.embeddings": "Install langchain, or use the provider's embeddings class.",
}


def way_out(name: str) -> str:
    return next((advice for prefix, advice in _INSTEAD.items() if name.startswith(prefix)), "")


def not_offered(name: str) -> str:
    sentences = [
        f"Plait does not offer {name}.",
        way_out(name),
        "See docs/migrating.md in Plait's repository.",
    ]
    return " ".join(filter(None, sentences))


class NotOfferedError(PlaitError, TypeError):
    """It could be imported, so that the package around it loads, but it cannot be used."""


class ShellToolMiddleware:
    """langchain-anthropic subclasses this on import, whichever of its middleware is wanted."""

    def __new__(cls, *_: Any, **__: Any) -> NoReturn:
        raise NotOfferedError(not_offered("langchain.agents.middleware.shell_tool.ShellToolMiddleware"))
