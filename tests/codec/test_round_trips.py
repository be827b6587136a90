import dataclasses
import json
from collections import namedtuple
from functools import cached_property

import numpy
import pydantic
import pytest
from hypothesis import example, given, settings
from langchain_core.messages import AIMessage

from plait.codec import decode, encode, pack, register_type, unpack
from plait.codec.readable import readable
from plait.errors import SerializationError
from tests.codec.samples import Box, Colour, Order, assorted, exactly, seeded, values


def stored(value):
    return unpack(decode(encode(pack(value))))


@settings(seeded, max_examples=200)
@given(values)
@example(assorted())
def test_a_value_comes_back_exactly(value):
    assert exactly(stored(value)) == exactly(value)
    assert encode(pack(stored(value))) == encode(pack(value))
    json.dumps(readable(pack(value)), allow_nan=False)


def test_neither_side_shares_anything_mutable_with_the_tree():
    value = {"list": [[1]], "message": AIMessage("", additional_kwargs={"a": []})}
    tree = pack(value)
    before = encode(tree)
    for side in value, unpack(tree):
        side["list"][0].append(2)
        side["message"].additional_kwargs["a"].append(1)
        side["message"].tool_calls.append({})
    assert encode(tree) == before
    assert unpack(tree)["message"].tool_calls == []


@pytest.mark.parametrize(
    "value",
    [
        numpy.arange(6, dtype=">i2").reshape(2, 3).T,
        numpy.empty((0, 3)),
        numpy.array(1.5),
        numpy.float32(1.5),
        numpy.float64(1.5),
        numpy.datetime64("2025-01-02"),
        numpy.str_(""),
    ],
    ids=repr,
)
def test_numpy(value):
    back = stored(value)
    assert (type(back), back.dtype, back.shape) == (type(value), value.dtype, value.shape)
    assert back.tolist() == value.tolist()


def test_what_post_init_added_is_kept_and_a_cached_property_is_not():
    @dataclasses.dataclass
    class Basket:
        prices: list

        def __post_init__(self):
            self.total = sum(self.prices)

        @cached_property
        def handle(self):
            return object()

    basket = Basket([1, 2])
    assert basket.handle
    assert vars(stored(basket)) == {"prices": [1, 2], "total": 3}


def test_a_model_keeps_which_fields_were_set():
    assert stored(Order(item=1)).model_dump(exclude_unset=True) == {"item": 1}


def test_errors_keep_their_plain_parts():
    class ApiError(Exception):
        def __init__(self, status, *, response):
            super().__init__(f"got {status}")
            self.status, self.response = status, response

    back = stored(ApiError(429, response=object()))
    assert (type(back), str(back), vars(back)) == (ApiError, "got 429", {"status": 429})
    missing = FileNotFoundError(2, "No such file", "a.txt")
    assert (str(stored(missing)), stored(missing).errno) == (str(missing), 2)
    assert stored(ValueError()).args == ()


def test_errors_that_only_their_constructor_can_make_still_come_back():
    with pytest.raises(pydantic.ValidationError) as caught:
        Order(item=1, count="many")
    for error, base in (caught.value, ValueError), (ExceptionGroup("both", [KeyError(1)]), Exception):
        assert (type(stored(error)), str(stored(error))) == (base, str(error))


def test_a_class_may_move_and_gain_fields_with_defaults():
    @dataclasses.dataclass
    class Data:
        a: int
        b: list = dataclasses.field(default_factory=list)

    class Model(pydantic.BaseModel):
        a: int
        b: list = []
        _seen: int = 0
        _notes: list = pydantic.PrivateAttr(default_factory=list)
        _unset: int

    row = namedtuple("Row", "a b", defaults=[[]])
    for cls, kind, data in (
        (Data, "dataclass", {"a": 1}),
        (Model, "model", [{"a": 1}, ["a"], None, None]),
        (row, "namedtuple", [1]),
    ):
        tree = {"$": kind, "class": f"old:{kind}", "v": data}
        with pytest.raises(SerializationError, match=f"old:{kind}.*register_type"):
            unpack(tree)
        register_type(cls, f"old:{kind}")
        assert unpack(tree) == cls(a=1)


def test_a_model_leaves_behind_the_equipment_that_it_can_make_again():
    class Account(pydantic.BaseModel):
        name: str
        client: object = pydantic.Field(None, exclude=True)
        note: str = pydantic.Field("", exclude=True)
        _lock: object = pydantic.PrivateAttr(default_factory=object)
        _seen: list = pydantic.PrivateAttr(default_factory=list)
        _connection: object = None

    account = Account(name="a", client=object(), note="kept")
    account._seen.append(1)
    back = stored([account])[0]
    assert (back.name, back.client, back.note, back._seen) == ("a", None, "kept", [1])
    assert type(back._lock) is object and back._lock is not account._lock
    assert account.client is not None

    account._connection = object()  # perhaps by its constructor, which would not run again
    with pytest.raises(SerializationError, match=r"holds a builtins\.object"):
        pack(account)


def test_readable_values():
    value = [
        Box({1: (2,)}),
        Colour.RED,
        AIMessage("hi", id="1"),
        pydantic.SecretStr("hush"),
        float("nan"),
        b"a",
    ]
    assert readable(pack(value)) == [
        {"$": "Box", "content": {"1": [2]}},
        "Colour.RED",
        {"type": "ai", "content": "hi", "id": "1"},
        "**********",
        "nan",
        {"$": "bytes", "base64": "YQ=="},
    ]
