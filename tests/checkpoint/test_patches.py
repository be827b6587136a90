import random
from copy import deepcopy

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from msgspec.msgpack import decode

from plait.checkpoint.changes import Change, describe
from plait.checkpoint.patches import Append, Patch, apply, apply_to_keys, diff
from plait.checkpoint.shadow import Shadow
from plait.codec import encode, pack, unpack
from plait.codec.readable import readable
from plait.errors import SerializationError
from tests.codec.samples import Box, seeded

LONG = "long enough to be worth a patch. " * 3
ITEMS = [0, 1, 1.0, True, 0.0, -0.0, None, "a", LONG, b"b", bytearray(b"b"), numpy.uint8(98), (1,), {1}]
items = st.recursive(
    st.sampled_from(ITEMS).map(deepcopy),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from("abcd$"), inner, max_size=4)
        | st.builds(Box, st.lists(inner, max_size=2))
    ),
    max_leaves=6,
)
messages = st.sampled_from([AIMessage, HumanMessage]).map(lambda kind: kind(LONG, additional_kwargs={"n": 1}))
plain = st.sampled_from(ITEMS[:9]).map(lambda item: {"text": LONG, "n": item, "more": [item]})
starts = st.one_of(items, *(st.lists(kind, min_size=1, max_size=5) for kind in (items, messages, plain)))


def edited(value, draw):
    """`value` after one small edit, made in place wherever that is possible."""
    deeper, place = draw(st.booleans()), draw(st.integers(0, 9))
    if isinstance(value, BaseMessage):
        setattr(value, *draw(st.sampled_from([("content", value.content + "!"), ("extra", place)])))
        edited(value.additional_kwargs, draw)
    elif isinstance(value, Box):
        edited(value.content, draw)
    elif isinstance(value, list) and value and deeper:
        value[place % len(value)] = edited(value[place % len(value)], draw)
    elif isinstance(value, list):
        new = deepcopy(value[0]) if value and draw(st.booleans()) else draw(items)
        edits = [lambda: value.append(new), lambda: value.insert(place, new), value.reverse]
        draw(st.sampled_from(edits + [lambda: value.pop(place % len(value))] * bool(value)))()
    elif isinstance(value, dict) and value and deeper:
        key = list(value)[place % len(value)]
        value[key] = edited(value[key], draw)
    elif isinstance(value, dict):
        key = draw(st.sampled_from([*value, "new"]))
        moved = value.pop(key, LONG)
        value.update({key: moved} if place % 3 else {})
    elif value == LONG if isinstance(value, str) else False:
        return value[: place * 12] + "é" + value[place * 13 :]
    else:
        return draw(items)
    return value


@settings(seeded, max_examples=250)
@given(starts, st.data())
def test_a_patch_leads_exactly_to_the_new_tree(value, data):
    old = pack(value)
    for _ in range(data.draw(st.integers(1, 3))):
        value = edited(value, data.draw)
    new, before = pack(value), encode(old)
    patch = diff(old, new)
    assert encode(apply(old, decode(encode(patch), type=Patch)) if patch else old) == encode(new)
    assert encode(old) == before
    if patch:
        assert list(describe(("f",), old, patch))


@settings(seeded, max_examples=200)
@given(starts, st.data())
def test_the_shadow_misses_no_edit(value, data):
    shadow, replayed = Shadow({}), {}
    for _ in range(5):
        replayed = apply_to_keys(
            replayed, decode(encode(shadow.update({"f": value}, ["f"])), type=dict[str, Patch])
        )
        assert encode(replayed) == encode(shadow.trees) == encode({"f": pack(value)})
        if data.draw(st.booleans()):  # as the next run does
            imprint, shadow = shadow.imprints().get("f"), Shadow(shadow.trees)
            value = value if data.draw(st.booleans()) else None  # its caller may have dropped the result
            value = shadow.load("f", imprint)
            assert pack(value) == shadow.trees["f"]
        value = edited(value, data.draw)


@pytest.mark.parametrize(("old", "new"), [(1, True), (1, 1.0), (0.0, -0.0), (b"b", bytearray(b"b"))])
def test_an_equal_value_of_another_type_is_a_change(old, new):
    shadow, values = Shadow({}), {"f": [{"n": old}]}
    shadow.update(values, ["f"])
    values["f"][0]["n"] = new
    assert shadow.update(values, ["f"])
    assert repr(unpack(shadow.trees["f"])) == repr([{"n": new}])


@pytest.mark.parametrize(
    ("old", "new", "stored"),
    [
        (1, 2, [0, 2]),
        (LONG, LONG + "!", [2, "!"]),
        ({"a": LONG, "b": 1}, {"a": LONG}, [3, {"b": [1]}]),
        ([LONG * 2, LONG], [LONG * 2, LONG + "!", 7], [4, [[0, 0, 1], [2, 1, [2, "!"]], [1, [7]]]]),
        ({"a": LONG, "b": 1}, {"b": 1, "a": LONG}, [5, [4, [[0, 1, 2], [0, 0, 1]]]]),
    ],
)
def test_patches_are_stored_as_format_1_says(old, new, stored):
    assert encode(diff(old, new)) == encode(stored)


def test_only_the_new_items_of_a_grown_list_are_packed(monkeypatch):
    shadow, history, packed = Shadow({}), [AIMessage(str(n)) for n in range(50)], []
    shadow.update({"f": history}, ["f"])
    monkeypatch.setattr("plait.checkpoint.shadow.pack", lambda value, _: packed.append(value) or pack(value))
    new = [HumanMessage("new")]
    assert shadow.update({"f": history + new}, ["f"]) == {"f": Append(pack(new))}
    assert packed == [new]


@pytest.mark.parametrize(
    "edit",
    [
        lambda message: message.response_metadata.update(seen=True),
        lambda message: message.invalid_tool_calls.append({"name": "g"}),
        lambda message: message.tool_calls[0]["args"].update(n=True),
        lambda message: message.tool_calls.clear(),
        lambda message: setattr(message, "name", "ann"),
        lambda message: setattr(message, "content", ["hi"]),
        lambda message: setattr(message, "mood", "calm"),
        lambda message: setattr(message, "name", numpy.arange(3)),
    ],
)
def test_an_edit_inside_an_earlier_message_is_stored(edit):
    shadow, history = Shadow({}), [AIMessage("hi", tool_calls=[{"name": "f", "args": {"n": 1}, "id": "c"}])]
    shadow.update({"f": history}, ["f"])
    history = shadow.load("f", shadow.imprints()["f"])
    edit(history[0])
    history.append(HumanMessage("more"))
    shadow.update({"f": history}, ["f"])
    assert encode(shadow.trees["f"]) == encode(pack(history))


def test_a_refused_update_changes_no_field():
    shadow, log = Shadow({}), [1]
    shadow.update({"log": log}, ["log"])
    with pytest.raises(SerializationError):
        shadow.update({"log": [*log, 2], "bad": object()}, ["log", "bad"])
    assert shadow.update({"log": [*log, 3]}, ["log"]) == {"log": Append([3])}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({"a": LONG, "b": 1}, {"a": LONG, "c": 2}, [(("b",), "delete"), (("c",), "set", 2)]),
        ([LONG, 1, LONG * 2], [0, LONG, LONG * 2], [((1,), "remove", [1]), ((0,), "insert", [0])]),
        ([AIMessage(LONG, id="1")], [AIMessage(LONG + "!", id="1")], [((0, "content"), "append", "!")]),
        (Box([LONG]), Box([LONG, (1,)]), [(("content",), "append", [[1]])]),
        ([LONG, LONG * 2], [LONG * 2, LONG], [((), "set", [LONG * 2, LONG])]),
        ({"a": LONG}, {"b": 1, "a": LONG}, [((), "set", readable({"b": 1, "a": LONG}))]),
    ],
)
def test_changes_are_told_in_the_users_terms(old, new, changes):
    assert list(describe((), pack(old), diff(pack(old), pack(new)))) == [Change(*c) for c in changes]


def test_a_text_that_has_moved_is_kept():
    chance = random.Random(0)
    for _ in range(200):
        first, second, middle, third, fourth = (chance.randbytes(chance.randrange(150)) for _ in range(5))
        middle += chance.randbytes(600)
        ends = chance.choice([b"", b"the same at both ends"])
        for as_text in bytes, bytes.hex:
            old = as_text(ends + first + middle + third + ends)
            new = as_text(ends + second + middle + fourth + ends)
            patch = diff(old, new)
            assert apply(old, patch) == new
            assert len(encode(patch)) < len(as_text(second + fourth)) + 50
