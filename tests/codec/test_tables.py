"""NumPy's structured arrays, and pandas."""

import json
import subprocess
import sys
from datetime import UTC, date
from decimal import Decimal

import numpy
import pandas
import pytest
from dateutil import tz

from plait.checkpoint import InMemorySaver
from plait.codec import decode, encode, pack, unpack
from plait.codec.readable import readable
from plait.errors import SerializationError
from tests.checkpoint.graphs import chain, on

ROWS = numpy.array([("rope", 4, 1.5), ("tar", 2, 0.5)], [("item", "U8"), ("units", ">i2"), ("price", "f8")])
NESTED = numpy.dtype([("at", [("x", "i1"), ("y", "f8")]), (("A title", "grid"), "i4", (2, 2))], align=True)


def stored(value):
    json.dumps(readable(pack(value)), allow_nan=False)
    return unpack(decode(encode(pack(value))))


@pytest.mark.parametrize(
    "value",
    [
        ROWS,
        ROWS[0],
        ROWS[:0],
        ROWS[["price", "item"]],
        ROWS.view(numpy.recarray),
        numpy.ones((2, 3), NESTED),
        numpy.array([("a", [1]), ("b", None)], [("name", "U1"), ("$", "O")]),
        numpy.array([[{"a": 1}, None], [(1, 2), "text"]], object),
        numpy.fromiter([[1, 2], [3, 4]], object),
        numpy.array(["any", "length"], numpy.dtypes.StringDType()),
        numpy.array(["any", None], numpy.dtypes.StringDType(na_object=None)),
        numpy.ma.array([1, 2, 3], mask=[0, 1, 0], fill_value=7),
    ],
    ids=lambda value: str(value.dtype)[:30],
)
def test_arrays(value):
    back = stored(value)
    assert (type(back), back.dtype, back.shape, repr(back)) == (
        type(value),
        value.dtype,
        value.shape,
        repr(value),
    )


DAYS = pandas.date_range("2025-10-25 02:30", periods=3, tz="UTC").tz_convert("Europe/Paris")
COLUMNS = {
    "integers": [1, 2, 3],
    "floats": numpy.array([1.5, numpy.nan, numpy.inf], "f4"),
    "text": ["rope", None, "é"],
    "text as objects": pandas.Series(["a", "b", None], dtype=object),
    "python text": pandas.array(["a", None, "c"], "string[python]"),
    "objects": [{"a": (1,)}, Decimal("1.10"), date(2025, 1, 2)],
    "timestamps as objects": pandas.Series(list(DAYS), dtype=object),
    "nullable": pandas.array([2**62 + 1, None, 3], "Int64"),
    "nullable floats": pandas.array([0.1, None, 3], "Float32"),
    "flags": pandas.array([True, None, False], "boolean"),
    "categories": pandas.Categorical(["b", None, "a"], ["c", "b", "a"], ordered=True),
    "bins": pandas.cut([1, 5, 9], 2),
    "naive": pandas.to_datetime(["2025-01-02", None, "2025-01-03"]).as_unit("s"),
    "zoned": DAYS,
    "durations": pandas.to_timedelta([1, None, 3], "h"),
    "periods": pandas.PeriodIndex(["2025-01", None, "2025-03"], freq="M"),
    "intervals": pandas.interval_range(0, 3),
    "sparse": pandas.arrays.SparseArray([0, 0, 1]),
    "arrow": pandas.array([1, None, 3], "int32[pyarrow]"),
    "arrow text": pandas.array(["a", None, "c"], "utf8[pyarrow]"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_keeps_its_type_as_a_series_an_array_and_an_index(name):
    series = pandas.Series(COLUMNS[name], name=name)
    pandas.testing.assert_series_equal(stored(series), series, check_exact=True)
    pandas.testing.assert_extension_array_equal(stored(series.array), series.array, check_exact=True)
    index = pandas.Index(series, dtype=series.dtype)
    pandas.testing.assert_index_equal(stored(index), index, exact=True)


def frames():
    sales = pandas.DataFrame({"shop": ["a", "a", "b"], "item": ["x", "y", "x"], "units": [1, 2, 3]})
    yield pandas.DataFrame(COLUMNS)
    yield pandas.DataFrame()
    yield pandas.DataFrame(index=["no", "columns"])
    yield sales[:0]
    yield sales.set_index("shop").set_axis(["same", "same"], axis=1)
    yield sales.groupby(["shop", "item"]).agg(["sum", "max"])
    yield sales.set_index(pandas.date_range("2025-01-31", periods=3, freq="ME", name="month"))
    sales.attrs["source"] = "till"
    yield sales[::-2]


@pytest.mark.parametrize("frame", list(frames()))
def test_frames(frame):
    back = stored(frame)
    pandas.testing.assert_frame_equal(back, frame, check_exact=True, check_index_type=True)
    assert back.attrs == frame.attrs


@pytest.mark.parametrize(
    "value",
    [
        pandas.Timestamp("2025-01-02 03:04:05.123456789"),
        pandas.Timestamp("1500-01-02").as_unit("s"),
        pandas.Timestamp("2025-10-26 01:30", tz=UTC).tz_convert(
            "Europe/Paris"
        ),  # the second 02:30 of that night
        pandas.Timedelta(1, "ns"),
        pandas.Period("2025Q1"),
        pandas.Interval(1, 2.5, "left"),
        pandas.NaT,
        pandas.NA,
    ],
    ids=repr,
)
def test_scalars(value):
    back = stored(value)
    assert (type(back), repr(back)) == (type(value), repr(value))
    assert getattr(back, "unit", None) == getattr(value, "unit", None)


def test_the_types_of_a_frames_columns():
    kinds = ["int32", "object", "Int64", "string", "datetime64[ms, UTC]", "period[M]", "datetime64[s]"]
    kinds.append(pandas.CategoricalDtype(["b", "a"], ordered=True))
    frame = pandas.DataFrame({str(kind): pandas.Series(dtype=kind) for kind in kinds})
    assert stored(frame.dtypes).equals(frame.dtypes)


def test_a_timestamp_in_another_librarys_zone_keeps_its_instant():
    moment = pandas.Timestamp("2025-07-01 12:00", tz=tz.gettz("Europe/Paris"))
    assert stored(moment).isoformat() == "2025-07-01T12:00:00+02:00"


def test_what_would_come_back_as_something_else_is_refused():
    class Map(pandas.DataFrame):
        pass

    with pytest.raises(SerializationError, match="Map"):
        pack(Map({"a": [1]}))


def test_tables_go_from_turn_to_turn():
    def add_a_row(state):
        grown = pandas.concat([state["data"], state["data"][-1:] + 1], ignore_index=True)
        return {"data": grown, "log": [numpy.array([len(grown), None])]}

    graph = chain(InMemorySaver(), a=add_a_row)
    graph.invoke({"data": pandas.DataFrame({"n": [1]})}, on("t"))
    result = graph.invoke({}, on("t"))
    assert result["data"]["n"].tolist() == [1, 2, 3]
    assert [array.tolist() for array in result["log"]] == [[2, None], [3, None]]


def test_a_program_that_imports_pandas_late_can_read_a_frame():
    program = "import sys; from plait.codec import *; print(unpack(decode(sys.stdin.buffer.read())).a.sum())"
    tree = encode(pack(pandas.DataFrame({"a": [1, 2]})))
    assert subprocess.check_output([sys.executable, "-c", program], input=tree).strip() == b"3"
