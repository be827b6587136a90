"""Hiding a large set of tools until the model searches for them."""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired, TypeAlias

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function

from plait.agents.history import last_exchange
from plait.agents.hooks import AgentMiddleware, StateT, ToolResult
from plait.agents.injection import ToolRuntime
from plait.agents.requests import (
    ExtendedModelResponse,
    ModelCallResult,
    ModelRequest,
    PermittingResponse,
    ToolCallRequest,
)
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes, current_driver, on_loop, run_blocking
from plait.engine.runtime import Runtime
from plait.errors import InvalidGraphError
from plait.graph.context import get_runtime
from plait.graph.markers import PrivateStateAttr
from plait.middleware import _dispatching as dispatching
from plait.middleware._calls import call_either
from plait.middleware._dispatching import CALL_TOOL
from plait.middleware._handlers import ModelHandler, ToolHandler
from plait.middleware._options import check_choice, tool_names
from plait.middleware._replies import failure
from plait.middleware._retrievers import BM25ToolRetriever, EmbeddingToolRetriever, SearchHit, ToolRetriever
from plait.middleware.provider_tool_search import (
    check_all_found,
    searchable_among,
    with_deferral,
    with_native_search,
)
from plait.types import Command, ContextT

__all__ = [
    "BM25ToolRetriever", "EmbeddingToolRetriever", "SearchHit", "SearchableToolsFn", "ToolRetriever",
    "ToolSearchMiddleware",
]  # fmt: skip

SearchableToolsFn: TypeAlias = Callable[
    [Mapping[str, Any], Runtime[ContextT]], Sequence[BaseTool] | Awaitable[Sequence[BaseTool]]
]

_SEARCH = "Find more tools, by name or by a few words on what you need to do. Try it before giving up."
_HOW_TO_RUN = {
    "bind": " You can call the tools it finds from your next turn.",
    "dispatch": " Run a tool it finds with call_tool(name, arguments).",
}


class _SearchState(AgentState[Any]):
    # Searches are also read from the history. This outlasts a summary of it.
    tool_search_loaded: NotRequired[Annotated[list[str], PrivateStateAttr]]
    # What the request that led to a search could reach. A wrapper further out may have withheld the rest.
    tool_search_catalog: NotRequired[Annotated[list[str], PrivateStateAttr]]


class ToolSearchMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Hides `searchable_tools`, and tools with `extras={"defer_loading": True}`, behind a search tool.

    A function of the state and the runtime may give the whole catalog instead. `loading` says how the
    model reaches what it finds: as an ordinary tool ("bind"), through `call_tool` ("dispatch"), not at
    all (None), or through the provider's own search ("native"). The model can find and run any tool of the
    catalog, so one that it must not have belongs behind approval, or out of the request.
    """

    state_schema = _SearchState  # type: ignore[assignment]

    def __init__(
        self,
        *,
        retriever: ToolRetriever | None = None,
        searchable_tools: Sequence[str | BaseTool] | SearchableToolsFn[ContextT] | None = None,
        loading: Literal["bind", "dispatch", "native"] | None = "bind",
        format_results: Callable[[Sequence[SearchHit], Any], str | list[Any]] | None = None,
        search_tool_name: str = "tool_search",
        search_tool_description: str | None = None,
    ) -> None:
        if loading is not None:
            check_choice("loading", loading, "bind", "dispatch", "native")
        if loading == "native" and retriever is not None:
            raise InvalidGraphError("With loading='native' the search is server-side. Drop the retriever.")
        if loading == "dispatch" and search_tool_name == CALL_TOOL:
            raise InvalidGraphError(f"search_tool_name cannot be {CALL_TOOL!r}: dispatch uses that name.")
        self.retriever = retriever or BM25ToolRetriever()
        self.loading, self.search_tool_name = loading, search_tool_name
        self._format = format_results or _listing
        self._lookup = searchable_tools if callable(searchable_tools) else None
        self._names = set(() if callable(searchable_tools) else tool_names(searchable_tools or ()))
        description = search_tool_description or _SEARCH + _HOW_TO_RUN.get(loading or "", "")
        self.tools = [] if loading == "native" else [self._search_tool(description)]
        if loading == "dispatch":
            self.tools = [*self.tools, dispatching.dispatch_tool(search_tool_name)]

    def prepare_request(
        self, request: ModelRequest[ContextT], catalog: Mapping[str, BaseTool]
    ) -> ModelRequest[ContextT]:
        """The request as the model gets it. Override this to change either; an empty catalog hides nothing."""
        if self.loading == "native" and catalog:
            return with_native_search(request, catalog)
        tools = [tool for tool in request.tools if not isinstance(tool, BaseTool) or tool.name not in catalog]
        # Found tools go last, in the order found, so that the start of the prompt stays cached.
        tools += [catalog[name] for name in self._loaded(request.state) if name in catalog]
        messages = dispatching.as_made(request.messages) if self.loading == "dispatch" else request.messages
        return request.override(tools=[with_deferral(tool, False) for tool in tools], messages=messages)

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        catalog = await self._catalog(request.tools, request.state, request.runtime)
        response = await handler(self.prepare_request(request, catalog))
        if self.loading in ("dispatch", None):
            result = response.result
            if self.loading == "dispatch":
                known = {*catalog, *(tool.name for tool in request.tools if isinstance(tool, BaseTool))}
                result = [dispatching.as_recorded(message, known - {CALL_TOOL}) for message in result]
            found = frozenset(self._found(request.state)).intersection(catalog)
            response = PermittingResponse(result, response.structured_response, found)
        notes = {"tool_search_loaded": self._loaded(request.state)}
        calls = [call for message in response.result for call in getattr(message, "tool_calls", ())]
        if any(call["name"] == self.search_tool_name for call in calls):
            notes["tool_search_catalog"] = list(catalog)
        saved = {"tool_search_loaded": [], **request.state}
        if news := {name: value for name, value in notes.items() if value != saved.get(name)}:
            return ExtendedModelResponse(response, Command(update=news))
        return response

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call, tool = request.tool_call, request.tool
        reply = last_exchange(request.state["messages"])[0] if self.loading == "dispatch" else None
        if tool is None or call["id"] not in dispatching.dispatched_ids(reply):
            return await handler(request)
        if complaint := dispatching.missing_arguments(tool, call):
            return failure(call, complaint)
        metadata = {**(tool.metadata or {}), "ls_dispatched_via": CALL_TOOL}
        return await handler(request.override(tool=tool.model_copy(update={"metadata": metadata})))

    def _loaded(self, state: Any) -> list[str]:
        return self._found(state) if self.loading == "bind" else []

    def _found(self, state: Any) -> list[str]:
        results = (m for m in state["messages"] if m.type == "tool" and m.name == self.search_tool_name)
        found = (name for result in results for name in result.artifact or ())
        return list(dict.fromkeys([*(state.get("tool_search_loaded") or ()), *found]))

    async def _catalog(self, tools: Sequence[Any], state: Any, runtime: Any) -> dict[str, BaseTool]:
        if self._lookup is None:
            return searchable_among(tools, self._names)
        catalog = {tool.name: tool for tool in await call_either(self._lookup, state, runtime)}
        if taken := catalog.keys() & {tool.name for tool in self.tools}:
            raise InvalidGraphError(
                f"{self.name} reserves the tool name {min(taken)!r}. Rename the other tool."
            )
        return catalog

    async def _search(self, query: str, runtime: ToolRuntime) -> tuple[Any, list[str]]:
        catalog = await self._catalog(runtime.tools, runtime.state, get_runtime())
        check_all_found(self._names, catalog)
        reachable = set(runtime.state.get("tool_search_catalog", catalog))
        catalog = {name: tool for name, tool in catalog.items() if name in reachable}
        awaiting = current_driver().is_async and getattr(self.retriever, "aretrieve", None)
        hits = await call_either(awaiting or self.retriever.retrieve, query, list(catalog.values()), runtime)
        hits = [hit for hit in hits if hit.tool.name in catalog]
        return self._format(hits, self.loading), [hit.tool.name for hit in hits]

    def _search_tool(self, description: str) -> BaseTool:
        def search(query: str, runtime: ToolRuntime) -> Any:
            return run_blocking(self._search(query, runtime))

        async def asearch(query: str, runtime: ToolRuntime) -> Any:
            return await on_loop(self._search(query, runtime))

        return StructuredTool.from_function(
            search, asearch, self.search_tool_name, description, response_format="content_and_artifact"
        )


def _listing(hits: Sequence[SearchHit], loading: str | None) -> str:
    if not hits:
        return "No matching tools. Try other words."
    if loading == "bind":
        return "\n".join(
            ["You can now call:", *(f"- {hit.tool.name}: {hit.tool.description}" for hit in hits)]
        )
    schemas = (json.dumps(convert_to_openai_function(hit.tool), ensure_ascii=False) for hit in hits)
    return "\n".join(["Run one of these with call_tool(name, arguments):" if loading else "Found:", *schemas])
