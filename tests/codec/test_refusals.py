import dataclasses
import sys
import threading
import types

import msgspec
import numpy
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plait.checkpoint.patches import Patch, apply, diff
from plait.checkpoint.shadow import Shadow
from plait.codec import MAX_DEPTH, encode, pack, unpack
from plait.codec.standard import BY_TAG
from plait.errors import SerializationError
from tests.codec.samples import Box, seeded

WRAPPERS = {"list": lambda v: [v], "dict": lambda v: {"k": v}, "tuple": lambda v: (v,), "class": Box}


def nested(wrap, levels, core="core"):
    for _ in range(levels):
        core = wrap(core)
    return core


def test_an_unknown_type_is_named_with_its_field():
    with pytest.raises(SerializationError, match=r"Field 'f' .* _thread.lock\. .*UntrackedValue"):
        pack({"a": [threading.Lock()]}, "Field 'f'")


@pytest.mark.parametrize("kind", WRAPPERS)
def test_whatever_is_shallow_enough_to_store_can_be_patched_and_read(kind):
    levels = MAX_DEPTH if kind in ("list", "dict") else MAX_DEPTH // 2
    old, new = (pack(nested(WRAPPERS[kind], levels, "x" * 5000 + end)) for end in "ab")
    patched = apply(old, msgspec.msgpack.decode(encode(diff(old, new)), type=Patch))
    assert encode(pack(unpack(patched))) == encode(new)
    with pytest.raises(SerializationError, match="200 levels"):
        pack(nested(WRAPPERS[kind], levels + 2))


def doubling_cycle():
    items = []
    items += [items, items]
    return items


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (doubling_cycle, "contains itself"),
        (lambda: nested(lambda v: [v, v], 60), "256 MiB"),
        (lambda: nested(lambda v: [Box((v, {"a": v}))], 30), "256 MiB"),
        (lambda: ["é" * 2**20] * 2**20, "256 MiB"),
        (lambda: [{"k" * 2**20: 1}] * 2**20, "256 MiB"),
        (lambda: [b"x" * 2**20] * 2**20, "256 MiB"),
        (lambda: [numpy.broadcast_to(0.0, (2**20, 2**20))], "256 MiB"),
    ],
)
def test_shared_parts_are_refused_before_they_expand(make, reason):
    shadow, first = Shadow({}), [1]
    shadow.update({"f": first}, ["f"])
    for value in make(), [*first, make()]:
        with pytest.raises(SerializationError, match=f"Field 'f' .*{reason}"):
            shadow.update({"f": value}, ["f"])
    assert shadow.trees == {"f": [1]}


def test_shared_parts_within_the_limit_come_back_apart():
    back = unpack(pack([list(range(1000))] * 200))
    assert back == [list(range(1000))] * 200
    assert back[-1] is not back[-2]


@pytest.mark.parametrize("kind", ["dataclass", "model", "model1", "enum", "error", "namedtuple", "tuple"])
def test_stored_names_import_nothing_and_call_nothing(kind, tmp_path, monkeypatch):
    calls = []
    (tmp_path / "never_loaded.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    loaded = types.ModuleType("loaded")
    loaded.__getattr__ = calls.append
    loaded.function = lambda *args: calls.append(args)
    loaded.Plain = type("Plain", (), {"__new__": lambda *args: calls.append(args)})
    monkeypatch.setitem(sys.modules, "loaded", loaded)
    for name in (
        "never_loaded:Thing",
        "loaded:function",
        "loaded:Plain",
        "loaded:lazy",
        "loaded:Plain.__new__",
    ):
        with pytest.raises(SerializationError):
            unpack({"$": kind, "class": name, "v": ["argument"]})
    assert calls == []
    assert "never_loaded" not in sys.modules


def test_no_constructor_or_validator_runs():
    calls = []

    @dataclasses.dataclass
    class Data:
        def __post_init__(self):
            calls.append(self)

    class Model(pydantic.BaseModel):
        def model_post_init(self, _):
            calls.append(self)

    class Failure(Exception):
        def __new__(cls):
            calls.append(cls)
            return super().__new__(cls)

    tree = pack([Data(), Model(), Failure()])
    calls.clear()
    assert [type(item) for item in unpack(tree)] == [Data, Model, Failure]
    assert calls == []


def test_stored_bytes_are_never_taken_for_pointers():
    with pytest.raises(SerializationError, match="array of objects"):
        unpack({"$": "numpy", "v": ["|O", [1], b"\x01" * 8]})


leaves = st.none() | st.integers(-9, 9) | st.text("a(/.", max_size=3) | st.binary(max_size=3)


@pytest.mark.filterwarnings("ignore:The re.TEMPLATE")
@settings(seeded, max_examples=300)
@given(st.sampled_from([*BY_TAG, "unknown"]), leaves | st.lists(leaves, max_size=4))
def test_a_malformed_tree_gives_a_value_or_one_kind_of_error(tag, data):
    try:
        unpack({"$": tag, "v": data}, "Field 'f'")
    except SerializationError as error:
        assert str(error).startswith("Field 'f' cannot be read")
