"""Keeping live code away from the outside world while a replay lasts.

The seams in `agents/` cover the calls that Plait makes. But a hook, a router or a live node can call
any model or tool that it can reach, from any thread. So for as long as a replay lasts, the methods
that would do so are replaced on their classes, and new connections are refused.

Models and tools are refused in the whole process, since a pool's thread does not show whom it works
for. The rest is left alone in threads that were there before and are not running a replayed task.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from inspect import isfunction
from typing import Final, NoReturn, TypeAlias

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel, BaseLanguageModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.tools import BaseTool

from plait.checkpoint.storage import Storage
from plait.databases import Database, Schema
from plait.drivers import current_driver
from plait.engine.context import CURRENT
from plait.replay.reports import Lacking
from plait.replay.session import Session
from plait.replay.stand_ins import StandIns
from plait.replay.store_view import StoreView
from plait.store import BaseStore, GetOp, SearchOp
from plait.store.operations import Op

_Method: TypeAlias = Callable[..., object]

_KEYS: Final = (
    "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "BASETEN_API_KEY", "COHERE_API_KEY", "DEEPSEEK_API_KEY",
    "FIREWORKS_API_KEY", "GOOGLE_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "NVIDIA_API_KEY", "OPENAI_API_KEY",
    "OPENROUTER_API_KEY", "PPLX_API_KEY", "TAVILY_API_KEY", "TOGETHER_API_KEY", "UPSTAGE_API_KEY", "XAI_API_KEY",
)  # fmt: skip
_OTHER_MODEL_CALLS = ("generate", "agenerate", "_generate", "_agenerate", "_stream", "_astream")
_EMBEDDING_CALLS = ("embed_documents", "embed_query", "aembed_documents", "aembed_query")
# A connection that such a client has kept open would need no new one.
_HTTP_CLIENTS = (("httpx", "Client"), ("httpx", "AsyncClient"), ("requests", "Session"))

_one_at_a_time = threading.RLock()
_reading_store: ContextVar[bool] = ContextVar("plait_replay_reading_store", default=False)


class _Guard:
    is_up = False
    session: Session | None = None
    bystanders: frozenset[int | None] = frozenset()  # the ids of the other threads that were there before


@contextmanager
def placeholder_keys() -> Iterator[None]:
    """Provider clients refuse to be built without a key, although a replay never calls them."""
    missing = [name for name in _KEYS if not os.environ.get(name)]
    before = {name: os.environ[name] for name in missing if name in os.environ}
    os.environ.update(dict.fromkeys(missing, "not-needed-in-a-replay"))
    try:
        yield
    finally:
        for name in missing:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def guarded(session: Session | None = None) -> Iterator[None]:
    """Enclosing many replays in one of these spares each of them the setting up."""
    with _one_at_a_time, ExitStack() as undo:
        if not _Guard.is_up:
            _put_up(undo)
        undo.callback(setattr, _Guard, "session", _Guard.session)
        _Guard.session = session
        yield


def _put_up(undo: ExitStack) -> None:
    def replace(base: type, names: Iterable[str], make: Callable[[_Method], _Method]) -> None:
        for cls in _family(base):
            for name in names:
                if isfunction(original := vars(cls).get(name)):
                    setattr(cls, name, wraps(original)(make(original)))
                    undo.callback(setattr, cls, name, original)

    def instead(call: _Method) -> Callable[[_Method], _Method]:
        return lambda _: lambda *arguments, **options: call(*arguments, **options)

    replace(BaseLanguageModel, ["invoke"], instead(_reply))
    replace(BaseLanguageModel, ["ainvoke"], instead(partial(_awaited, _reply)))
    replace(BaseLanguageModel, ["stream"], instead(_chunks))
    replace(BaseLanguageModel, ["astream"], instead(_awaited_chunks))
    replace(BaseLanguageModel, _OTHER_MODEL_CALLS, instead(_refuse_model))
    replace(Embeddings, _EMBEDDING_CALLS, instead(_refuse_model))
    replace(BaseTool, ["invoke", "run"], instead(_result))
    replace(BaseTool, ["ainvoke", "arun"], instead(partial(_awaited, _result)))
    replace(Storage, ["write"], partial(_refused, "The code writes to a checkpointer of its own"))
    replace(Database, ["prepare"], _without_creating)
    replace(BaseStore, ["batch"], _through_view)
    replace(BaseStore, ["abatch"], _awaited_through_view)
    for module, name in _HTTP_CLIENTS:
        if client := getattr(sys.modules.get(module), name, None):
            replace(client, ["send"], partial(_refused, "The code makes an HTTP request"))

    undo.enter_context(placeholder_keys())
    if tracing_context := getattr(sys.modules.get("langsmith.run_helpers"), "tracing_context", None):
        undo.enter_context(tracing_context(enabled=False))
    _listen_for_connections()
    _Guard.bystanders = frozenset(thread.ident for thread in threading.enumerate()) - {threading.get_ident()}
    _Guard.is_up = True
    undo.callback(setattr, _Guard, "is_up", False)


def _family(base: type) -> set[type]:
    return {base}.union(*map(_family, type.__subclasses__(base)))


def _stand_ins() -> StandIns | None:
    task = CURRENT.get()
    return task.substitute if task and isinstance(task.substitute, StandIns) else None


def _live_session() -> Session | None:
    """The replay, if the code that asks is part of it."""
    is_bystander = threading.get_ident() in _Guard.bystanders and not _stand_ins()
    return None if is_bystander or _reading_store.get() else _Guard.session


def _refuse(message: str) -> NoReturn:
    stop = Lacking(message)
    if _Guard.session:
        _Guard.session.refusal = stop  # the code may catch it, or lose it with its thread
    raise stop


def _refuse_model(model: object, /, *_: object, **__: object) -> NoReturn:
    _refuse(f"The code calls a model ({type(model).__name__}), and the thread does not hold that reply.")


def _reply(model: object, /, *_: object, **__: object) -> AIMessage:
    stand_ins = _stand_ins()
    if stand_ins and isinstance(model, BaseChatModel) and (reply := stand_ins.reply_in_node()):
        return reply
    _refuse_model(model)


def _chunks(model: object, /, *_: object, **__: object) -> Iterator[AIMessageChunk]:
    yield AIMessageChunk(**_reply(model).model_dump(exclude={"type"}), chunk_position="last")


async def _awaited_chunks(model: object, /, *_: object, **__: object) -> AsyncIterator[AIMessageChunk]:
    yield next(_chunks(model))


def _result(tool: BaseTool, /, *arguments: object, **options: object) -> object:
    stand_ins, call = _stand_ins(), arguments[0] if arguments else options.get("input")
    is_call = isinstance(call, dict) and call.get("type") == "tool_call"
    if stand_ins and is_call and (result := stand_ins.result_in_node(call["id"])):  # type: ignore[index]
        return result
    _refuse(f"The code calls the tool {tool.name!r} itself, and the thread does not hold that result.")


async def _awaited(call: _Method, /, *arguments: object, **options: object) -> object:
    return call(*arguments, **options)


def _refused(deed: str, original: _Method) -> _Method:
    def call(*arguments: object, **options: object) -> object:
        if _live_session():
            _refuse(f"{deed}, which a replay does not allow.")
        return original(*arguments, **options)

    return call


@cache
def _listen_for_connections() -> None:
    """An audit hook cannot be taken away again, so there is one for the process."""

    def hear(event: str, arguments: tuple[object, ...]) -> None:
        if _Guard.is_up and event in ("socket.connect", "socket.getaddrinfo") and _live_session():
            address = arguments[1] if event == "socket.connect" else arguments[:2]
            _refuse(f"The code connects to {address}, which a replay does not allow.")

    sys.addaudithook(hear)


class _NoTables(Exception):
    pass


def _without_creating(original: _Method) -> _Method:
    """A store makes its tables when it is first read."""

    def prepare(database: Database, schema: Schema) -> object:
        if _reading_store.get() and database.stored_version(schema) is None:
            raise _NoTables
        return original(database, schema)

    return prepare


def _through_view(original: _Method) -> _Method:
    def batch(store: BaseStore, ops: Iterable[Op]) -> object:
        session = _live_session()
        return _in_view(session, store, ops) if session else original(store, ops)

    return batch


def _awaited_through_view(original: _Method) -> _Method:
    def abatch(store: BaseStore, ops: Iterable[Op]) -> object:
        session = _live_session()
        return current_driver().call(_in_view, session, store, ops) if session else original(store, ops)

    return abatch


def _in_view(session: Session, store: BaseStore, ops: Iterable[Op]) -> list[object]:
    def read(op: Op) -> object:
        if isinstance(op, SearchOp) and op.query and getattr(store, "index_config", None):
            _refuse("The code searches the store by meaning, which needs an embedding model.")
        session.note("The code read the store, which is as it is today and not as it was.")
        try:
            return store.batch([op])[0]
        except _NoTables:
            return None if isinstance(op, GetOp) else []

    token = _reading_store.set(True)
    try:
        if id(store) not in session.stores:
            session.stores[id(store)] = StoreView(read)
        return [session.stores[id(store)].carry_out(op) for op in ops]
    finally:
        _reading_store.reset(token)
