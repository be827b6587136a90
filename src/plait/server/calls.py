"""A call to the API on behalf of one caller, and the way to everything that the caller may reach."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, MutableMapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

from starlette.exceptions import HTTPException
from starlette.requests import Request

from plait.drivers import loop_driver
from plait.engine.settings import UNSAVED_KEY
from plait.errors import suggest
from plait.runs.rows import timestamp
from plait.server import assistant_table, thread_table
from plait.server.assistant_table import Assistant, default_id
from plait.server.callers import Caller, User
from plait.server.dispatcher import Dispatcher
from plait.server.finder import Finder
from plait.server.grants import Grant
from plait.server.graphs import Graph
from plait.server.privacy import StateAccess
from plait.server.settings import Settings
from plait.server.signing_in import SignIn
from plait.server.tables import ThreadRow, from_text
from plait.server.thread_feeds import ThreadFeeds
from plait.server.webhook_policy import WebhookPolicy

Resource: TypeAlias = Literal["threads", "assistants", "crons"]
Action: TypeAlias = Literal["create", "read", "update", "delete", "search", "create_run"]


@dataclass
class Services:
    dispatcher: Dispatcher
    sign_in: SignIn
    settings: Settings
    webhook_policy: WebhookPolicy
    started_at: str = field(default_factory=timestamp)
    followers: Counter[str] = field(default_factory=Counter)  # by owner

    @cached_property
    def threads(self) -> Finder[ThreadRow]:
        """Whoever they belong to. Routes get theirs from `Call.thread`."""
        return Finder(partial(thread_table.find_many, self.dispatcher.database))

    @cached_property
    def assistants(self) -> Finder[assistant_table.Owned]:
        return Finder(partial(assistant_table.find_many, self.dispatcher.database))

    @cached_property
    def thread_feeds(self) -> ThreadFeeds:
        return ThreadFeeds(self.dispatcher.database)


class Call:
    """There is no request when a cron fires."""

    def __init__(self, services: Services, caller: Caller, request: Request | None = None) -> None:
        self.services, self.caller, self.owner, self._request = services, caller, caller.owner, request
        self.dispatcher = dispatcher = services.dispatcher
        self.graphs, self.database, self.writer = dispatcher.graphs, dispatcher.database, dispatcher.writer
        self.off_loop = loop_driver().call
        self._messages_given = 0

    @property
    def request(self) -> Request:
        assert self._request is not None
        return self._request

    @property
    def user(self) -> User | None:
        signed_in = self._request.scope.get("user") if self._request else None
        return signed_in if isinstance(signed_in, User) else self.caller.as_user()

    async def authorize(self, resource: Resource, action: Action, value: MutableMapping[str, Any]) -> Grant:
        """What the project's handler grants, which may edit `value`. Without one, callers get what is their own."""
        if (handlers := self.graphs.handlers) and (user := self.user):
            return await handlers.authorize(user, resource, action, value) or Grant(self.owner)
        return Grant(self.owner)

    async def thread(self, thread_id: str, action: Action = "read", **about: object) -> ThreadRow:
        """A thread that the caller may not reach is missing, so that its id tells nothing."""
        grant = await self.authorize("threads", action, {"thread_id": thread_id, **about})
        return await self.granted_thread(thread_id, grant)

    async def granted_thread(self, thread_id: str, grant: Grant) -> ThreadRow:
        row = await self.services.threads.find(thread_id)
        if row is None or not grant.allows(row.owner, from_text(row.metadata)):
            raise thread_table.missing(thread_id)
        return row

    def access_to(self, graph: Graph, namespace: str = "") -> StateAccess:
        """For checking what this call writes to a graph's state."""
        return StateAccess(graph, namespace, self._count_messages)

    def _count_messages(self, count: int) -> None:
        self._messages_given += count
        if self._messages_given > (limit := self.dispatcher.limits.messages):
            raise HTTPException(
                413, f"The request has more than the limit of {limit:,} messages. Send fewer at a time."
            )

    def default_assistant(self, graph_id: str) -> Assistant:
        return Assistant(
            assistant_id=default_id(graph_id),
            graph_id=graph_id,
            name=graph_id,
            description=self.graphs.descriptions.get(graph_id),
            metadata={"created_by": "system"},
            created_at=self.services.started_at,
            updated_at=self.services.started_at,
        )

    def graph_named(self, assistant: str) -> str | None:
        """The graph, if `assistant` is its name or the id of its default assistant."""
        if assistant in self.graphs.sources:
            return assistant
        return next((name for name in self.graphs.sources if default_id(name) == assistant), None)

    async def assistant(self, name: str, grant: Grant | None = None) -> Assistant:
        """By its id, or by the name of its graph. Every caller may use a graph's default assistant."""
        graph_id = self.graph_named(name)
        if graph_id is not None and self.owner:
            return self.default_assistant(graph_id)
        assistant_id = name if graph_id is None else default_id(graph_id)
        grant = grant or await self.authorize("assistants", "read", {"assistant_id": assistant_id})
        stored = await self.services.assistants.find(assistant_id)
        if stored and grant.allows(stored.owner, stored.assistant.metadata):
            return stored.assistant
        if graph_id is not None:
            return self.default_assistant(graph_id)
        raise HTTPException(
            404, f"There is no assistant {name[:100]!r}. {suggest(name[:100], self.graphs.sources)}"
        )

    def check_served(self, graph_id: str) -> None:
        if graph_id not in self.graphs.sources:
            hint = suggest(graph_id[:100], self.graphs.sources)
            raise HTTPException(404, f"The graph {graph_id[:100]!r} is not being served. {hint}")

    def configurable(self, graph_id: str, **more: str) -> dict[str, Any]:
        """The keys of a config that the server sets."""
        ids = {"graph_id": graph_id, "assistant_id": default_id(graph_id), **more}
        return {**self.caller.headers, **ids, **self.caller.configurable()}

    def graph_id_of(self, thread: ThreadRow) -> str | None:
        """The graph that last wrote to the thread or, before that, the one that it is meant for."""
        if used := from_text(thread.graph_ids):
            return str(used[-1])
        meant = from_text(thread.metadata).get("graph_id")
        if isinstance(meant, str) and meant in self.graphs.sources:
            return meant
        return next(iter(self.graphs.sources)) if len(self.graphs.sources) == 1 else None

    @asynccontextmanager
    async def graph_of(
        self, thread: ThreadRow, graph_id: str | None = None
    ) -> AsyncIterator[tuple[Graph, dict[str, Any]]]:
        """The thread's graph, and the `configurable` that leads to the thread."""
        graph_id = graph_id or self.graph_id_of(thread)
        if graph_id is None:
            raise HTTPException(
                409, "The thread has no graph yet. Run one on it, or put graph_id in its metadata."
            )
        if graph_id not in self.graphs.sources:
            raise HTTPException(
                409, f"The thread belongs to the graph {graph_id!r}, which is not being served."
            )
        keys = {**from_text(thread.configurable), **self.configurable(graph_id, thread_id=thread.thread_id)}
        keys[UNSAVED_KEY] = [*from_text(thread.configurable), *self.caller.headers]
        async with self.graphs.open(graph_id, {"configurable": keys}) as graph:
            yield graph, keys
