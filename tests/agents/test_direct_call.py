"""The shortcut past `invoke` must not be noticeable. Each case is run both ways, and everything seen is compared."""

import asyncio
import enum
import functools
import re
import threading
from collections import OrderedDict
from contextvars import ContextVar, copy_context
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Any, Literal
from unittest import mock

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.globals import set_debug
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import StructuredTool, ToolException
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    RootModel,
    computed_field,
    field_validator,
    model_serializer,
    model_validator,
)

from plait import Command, create_agent
from plait.agents.direct_call import DirectCall
from plait.agents.injection import Injections
from plait.agents.tool_calling import invoke_tool, tool_caller
from plait.drivers import run_blocking
from plait.middleware import wrap_tool_call
from plait.testing import ScriptedModel, tool_call

MARK = ContextVar("mark", default="unset")
seen = []
forms = pytest.mark.parametrize("form", ["sync", "async", "both"])
modes = pytest.mark.parametrize("mode", ["invoke", "ainvoke"])


def make(function, form="sync", **options):
    @functools.wraps(function)
    async def coroutine(*args, **kwargs):
        await asyncio.sleep(0)
        seen.append("awaited")
        return function(*args, **kwargs)

    return StructuredTool.from_function(
        None if form == "async" else function,
        None if form == "sync" else coroutine,
        "t",
        "A tool.",
        **options,
    )


class Recorder(BaseCallbackHandler):
    run_inline = True

    def on_tool_start(self, *args, run_id, **details):
        seen.append((args, details))

    on_tool_end = on_tool_error = on_tool_start


def observe(tool, args, mode, *, direct, handlers=()):
    """The outcome, what the tool and the handlers saw, and what is left in the caller's context and the call."""
    call = {"name": "t", "args": deepcopy(args), "id": "1", "type": "tool_call"}
    caller = tool_caller(tool, Injections(tool)) if direct else partial(invoke_tool, tool)
    seen.clear()

    async def steps():
        var_child_runnable_config.set(
            {"callbacks": list(handlers), "tags": ["late"], "metadata": {"till": 2}}
        )
        try:
            outcome = await caller(call)
        except (Exception, KeyboardInterrupt) as error:
            outcome = error
        told, heard = (re.sub("lc_[-0-9a-f]{36}", "an id", repr(each)) for each in (outcome, seen))
        return type(outcome), told, MARK.get(), heard, call

    return copy_context().run(run_blocking if mode == "invoke" else asyncio.run, steps())


def assert_same(tool, args, mode):
    for handlers in [], [Recorder()]:
        shortcut = observe(tool, args, mode, direct=True, handlers=handlers)
        assert shortcut == observe(tool, args, mode, direct=False, handlers=handlers)


class Colour(enum.StrEnum):
    RED = "red"


class Parcel(BaseModel):
    weight: int = 1


@dataclass
class Point:
    x: int


def pair(a=-1, b=-2):
    seen.append((a, b))
    return "ok"


class Plain(BaseModel):
    a: int
    b: int = 2


class Cached(Plain):
    @functools.cached_property
    def total(self):
        return self.a + self.b

    @model_validator(mode="after")
    def check(self):
        seen.append(self.total)
        return self


class Validated(Plain):
    _note: str = PrivateAttr("note")

    @field_validator("a")
    @classmethod
    def double(cls, value):
        MARK.set("validator")
        seen.append(threading.current_thread() is threading.main_thread())
        return value * 2

    @model_validator(mode="before")
    @classmethod
    def fill_in(cls, given):
        given.setdefault("a", 7)
        return given


class Edited(Plain):
    b: int | None = None

    def model_post_init(self, context):
        self.b = self.a + 1


class Defaults(BaseModel):
    a: list[int] = Field(default_factory=lambda: [0])
    b: int | None = None


class Excluded(Plain):
    b: int = Field(2, exclude=True)


class Unserialisable(Plain):
    b: Annotated[int, PlainSerializer(lambda value: 1 / (value - 3))] = 2


class Serialised(Plain):
    @model_serializer
    def only_a(self):
        return {"a": "hidden", "other": 0}


class Strict(Plain):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Open(Plain):
    model_config = ConfigDict(extra="allow")


class Aliased(Plain):
    b: int = Field(2, alias="other")


class Computed(Plain):
    @computed_field
    def other(self) -> int:
        return 5


PLAIN_SCHEMAS = [
    Plain,
    Cached,
    Validated,
    Edited,
    Defaults,
    Excluded,
    Unserialisable,
    Strict,
]
OTHER_SCHEMAS = [Serialised, Open, Aliased, Computed, RootModel[dict], Plain.model_json_schema()]
PAIRS = [{}, {"a": 1}, {"a": "1", "b": 3}, {"a": [1], "b": None}, {"a": 1, "b": [2]}, {"a": 1, "other": 4}]


@modes
@forms
@pytest.mark.parametrize("schema", PLAIN_SCHEMAS + OTHER_SCHEMAS)
def test_schemas(schema, form, mode):
    tool = make(pair, form, args_schema=schema)
    assert bool(DirectCall.of(tool)) == (schema in PLAIN_SCHEMAS)
    for args in PAIRS:
        assert_same(tool, args, mode)


def typed(a: Parcel, b: date | None = None, c: Colour = Colour.RED, *, d: Literal[1, 2] = 1):
    seen.append((a, b, c, d))


def nested(a: list[Point] | Parcel, b: Annotated[str, AfterValidator(str.upper), Field(min_length=2)] = "xy"):
    seen.append((a, b))


def untyped(a, b=[]):  # noqa: B006
    b.append(0)
    seen.append((a, list(b)))
    if isinstance(a, dict):
        a["edited"] = True


def configured(a: Any, b: RunnableConfig):
    seen.append(sorted(b))


def maybe_configured(a: Any, b: RunnableConfig | None = None):
    seen.append(b is None)


def with_callbacks(a: Any, callbacks=None):
    seen.append(type(callbacks))


def variadic(a: Any, **kwargs):
    seen.append(kwargs)


def nothing():
    seen.append("called")


ARGUMENTS = [
    {},
    {"a": {"weight": "3"}},
    {"a": {}, "b": "2025-04-15", "c": "red", "d": 2},
    {"a": [{"x": 1}], "b": "low"},
    {"a": {}, "b": "x", "stray": 1},
    {"a": None, "b": [1]},
]


@modes
@forms
@pytest.mark.parametrize(
    "function", [typed, nested, untyped, configured, maybe_configured, with_callbacks, variadic, nothing]
)
def test_signatures(function, form, mode):
    tool = make(function, form)
    assert bool(DirectCall.of(tool)) == (function in (typed, nested, untyped))
    for args in ARGUMENTS:
        assert_same(tool, args, mode)


CIRCLE = {}
CIRCLE["self"] = CIRCLE
ANSWER = ToolMessage("own", tool_call_id="1")
RESULTS = [
    *("", "é\n", Colour.RED, b"bytes", None, True, 3, 10**30, 0.5, float("nan"), date(2025, 4, 15), Parcel()),
    *({}, {"é": [1, None]}, {1: 2}, {(1,): 2}, {"day": date(2025, 4, 15)}, CIRCLE, OrderedDict(a=1), {1}),
    *({"type": "text", "text": "block"}, [{"type": "text", "text": "block"}], [{"type": "odd"}]),
    *([], ["a", "b"], [1, "a"], ("content", "artifact"), [Document("page")], AIMessage("hi")),
    *(ANSWER, [ANSWER], Command(goto="a"), [Command(goto="a"), ANSWER]),
    *(ValueError("bad"), ToolException("bad"), KeyboardInterrupt()),
]


@modes
@forms
def test_results_and_errors(form, mode):
    def give(index: int):
        if isinstance(RESULTS[index], BaseException):
            raise RESULTS[index]
        return RESULTS[index]

    tool = make(give, form)
    assert DirectCall.of(tool)
    for index, result in enumerate(RESULTS):
        # Under `ainvoke` langchain-core awaits a tool in a task, where this one would stop the test's own loop.
        if not isinstance(result, KeyboardInterrupt) or form == "sync":
            assert_same(tool, {"index": index}, mode)


def failing(a: int):
    if a:
        raise ToolException("bad")
    return "content", "artifact"


class Watcher(BaseCallbackHandler):
    def on_tool_start(self, serialized, input_str, **details):
        seen.append("started")


@modes
@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("handle_tool_error", True),
        ("handle_validation_error", "Try again."),
        ("response_format", "content_and_artifact"),
        ("callbacks", [Watcher()]),
        ("name", "renamed"),
        ("description", "Another tool."),
        ("func", lambda a: "replaced"),
        ("args_schema", Defaults),
        ("run", lambda *args, **kwargs: "patched"),
    ],
)
def test_a_tool_edited_after_it_was_analysed(option, value, mode):
    tool = make(failing)
    analysed = DirectCall.of(tool)
    vars(tool)[option] = value
    with mock.patch.object(DirectCall, "of", return_value=analysed):
        for a in (0, 1, "x"):
            assert_same(tool, {"a": a}, mode)


@modes
@forms
def test_a_patched_class_is_called(form, mode):
    async def patched(*args, **kwargs):
        return "patched"

    with mock.patch.multiple(StructuredTool, run=mock.Mock(return_value="patched"), arun=patched):
        assert observe(make(pair, form), {}, mode, direct=True)[1] == "'patched'"


def test_debug_mode_prints_the_call(capsys):
    set_debug(True)
    try:
        observe(make(pair), {}, "invoke", direct=True)
    finally:
        set_debug(False)
    assert "tool/end" in capsys.readouterr().out


@forms
@pytest.mark.parametrize("handlers", [[], [Watcher()]], ids=["unwatched", "watched"])
def test_in_an_agent_a_tool_has_the_runs_config_and_a_context_of_its_own(run, form, handlers):
    def look(a: int):
        config = RunnableLambda(lambda _: ensure_config()).invoke(None)
        seen.append((MARK.get(), config["configurable"]["shop"], config["metadata"]["till"], config["tags"]))
        MARK.set("tool")
        return "ok"

    @wrap_tool_call
    async def around(request, handler):
        MARK.set("wrapper")
        result = await handler(request)
        seen.append(MARK.get())
        return result

    seen.clear()
    agent = create_agent(
        ScriptedModel([tool_call("t", a=1), "done"]), [make(look, form)], middleware=[around]
    )
    config = {"configurable": {"shop": "x"}, "metadata": {"till": 2}, "tags": ["late"], "callbacks": handlers}
    run(agent, {"messages": "hi"}, config)
    assert ("started" in seen) == bool(handlers)
    assert seen[-2:] == [("wrapper", "x", 2, ["late"]), "wrapper"]
