"""pandas' frames, series, indexes and scalars. Imported only when one is met.

A frame is stored column by column, so one that gains rows is patched like a list that grows. Only
pandas' public constructors are used, so what is stored does not depend on its version.
"""

from __future__ import annotations

from contextlib import suppress
from datetime import timezone, tzinfo
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

import numpy
import pandas
from pandas.api.extensions import ExtensionArray, ExtensionDtype
from pandas.api.types import pandas_dtype
from pandas.tseries.frequencies import to_offset

from plait.codec.forms import Form
from plait.errors import SerializationError

_Parts: TypeAlias = dict[str, Any]


def _zone(zone: tzinfo | None) -> tzinfo | None:
    """The standard library's equal of a zone from pytz or dateutil, if it has one."""
    if zone is None or type(zone) in (timezone, ZoneInfo):
        return zone
    if (offset := zone.utcoffset(None)) is not None:
        return timezone(offset)
    return ZoneInfo(key) if (key := getattr(zone, "zone", None)) else zone


def _in_zone(moments: Any, zone: tzinfo | None) -> Any:
    return moments if zone is None else moments.tz_localize("UTC").tz_convert(zone)


def _from_timestamp(moment: pandas.Timestamp) -> _Parts:
    zone = _zone(moment.tz)
    if zone is not None and type(zone) not in (timezone, ZoneInfo):
        zone = timezone(moment.utcoffset())  # as for a datetime: keep the instant
    return {"utc": str(moment.to_datetime64()), "unit": moment.unit, "zone": zone}


def _to_timestamp(parts: _Parts) -> object:
    return _in_zone(pandas.Timestamp(numpy.datetime64(parts["utc"], parts["unit"])), parts["zone"])


def _values_of(column: pandas.Series | pandas.Index) -> object:
    return column.to_numpy() if isinstance(column.dtype, numpy.dtype) else column.array


def _from_extension(array: ExtensionArray) -> _Parts:
    dtype = array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        return {"categories": dtype.categories, "codes": array.codes, "ordered": dtype.ordered}
    if isinstance(array, pandas.arrays.DatetimeArray):
        return {"utc": array.to_numpy(f"datetime64[{array.unit}]"), "zone": _zone(array.tz)}
    if isinstance(array, pandas.arrays.TimedeltaArray | pandas.arrays.NumpyExtensionArray) and not isinstance(
        dtype, pandas.StringDtype
    ):
        return {"dtype": dtype.name, "items": array.to_numpy()}
    if isinstance(dtype, pandas.IntervalDtype):
        return {"left": array.left, "right": array.right, "closed": dtype.closed}
    if isinstance(dtype, pandas.SparseDtype):
        return {"dense": array.to_dense(), "fill_value": dtype.fill_value}
    items = array.to_numpy(object, na_value=None).tolist()
    if isinstance(dtype, pandas.StringDtype):
        return {"text": items, "storage": dtype.storage, "missing": dtype.na_value}
    with suppress(TypeError, NotImplementedError):
        if _dtype_named(dtype.name) == dtype:
            return {"dtype": dtype.name, "items": items}
    raise SerializationError(f"it has a column of type {dtype}. Convert that column with astype(object)")


def _dtype_named(name: str) -> object:
    if name == "string[pyarrow]":  # pandas would take this name for its own text type
        return pandas_dtype("utf8[pyarrow]")
    return pandas_dtype(name)


def _to_extension(parts: _Parts) -> object:
    if "categories" in parts:
        return pandas.Categorical.from_codes(parts["codes"], parts["categories"], parts["ordered"])
    if "utc" in parts:
        return _in_zone(pandas.array(parts["utc"]), parts["zone"])
    if "left" in parts:
        return pandas.arrays.IntervalArray.from_arrays(parts["left"], parts["right"], parts["closed"])
    if "dense" in parts:
        return pandas.arrays.SparseArray(parts["dense"], fill_value=parts["fill_value"])
    if "text" in parts:
        # Only pandas 2.3 and later can have another mark for what is missing.
        missing = {} if parts["missing"] is pandas.NA else {"na_value": parts["missing"]}
        return pandas.array(parts["text"], pandas.StringDtype(parts["storage"], **missing))
    return pandas.array(parts["items"], _dtype_named(parts["dtype"]))


def _from_index(index: pandas.Index) -> _Parts:
    if isinstance(index, pandas.MultiIndex):
        return {"names": list(index.names), "levels": list(index.levels), "codes": list(index.codes)}
    if isinstance(index, pandas.RangeIndex):
        return {"name": index.name, "range": range(index.start, index.stop, index.step)}
    parts = {"name": index.name, "values": _values_of(index)}
    # A calendar of holidays has no name to be made from again.
    is_regular = isinstance(index, pandas.DatetimeIndex | pandas.TimedeltaIndex) and index.freq is not None
    with suppress(ValueError):
        if is_regular and to_offset(index.freqstr) == index.freq:
            parts["freq"] = index.freqstr
    return parts


def _to_index(parts: _Parts) -> object:
    if "levels" in parts:
        return pandas.MultiIndex(parts["levels"], parts["codes"], names=parts["names"])
    if "range" in parts:
        return pandas.RangeIndex.from_range(parts["range"], name=parts["name"])
    values = parts["values"]
    index = pandas.Index(values, dtype=values.dtype, name=parts["name"], tupleize_cols=False)
    if "freq" in parts:
        with suppress(ValueError):  # pandas has renamed frequencies before, and the labels are all here
            index.freq = parts["freq"]
    return index


def _from_series(series: pandas.Series) -> _Parts:
    return {"name": series.name, "index": series.index, "values": _values_of(series), "attrs": series.attrs}


def _series(values: Any) -> pandas.Series:
    """The type is given so that objects are not taken for text or dates."""
    return pandas.Series(values, dtype=values.dtype, copy=False)


def _to_series(parts: _Parts) -> object:
    series = _series(parts["values"])
    series.name, series.index, series.attrs = parts["name"], parts["index"], parts["attrs"]
    return series


def _from_frame(frame: pandas.DataFrame) -> _Parts:
    values = [_values_of(column) for _, column in frame.items()]
    return {"columns": frame.columns, "index": frame.index, "values": values, "attrs": frame.attrs}


def _to_frame(parts: _Parts) -> object:
    # The labels come last: they may repeat, and pandas would try to align on them.
    columns = dict(enumerate(map(_series, parts["values"])))
    frame = pandas.DataFrame(columns, pandas.RangeIndex(len(parts["index"])))
    frame.columns, frame.index, frame.attrs = parts["columns"], parts["index"], parts["attrs"]
    return frame


_INDEX = Form("pandas.Index", _from_index, _to_index)
_EXTENSION = Form("pandas.array", _from_extension, _to_extension)
_DTYPE = Form("pandas.dtype", lambda dtype: pandas.array([], dtype), lambda array: array.dtype)
_FORMS: dict[type, Form] = {
    pandas.DataFrame: Form("pandas.DataFrame", _from_frame, _to_frame),
    pandas.Series: Form("pandas.Series", _from_series, _to_series),
    pandas.Timestamp: Form("pandas.Timestamp", _from_timestamp, _to_timestamp),
    pandas.Timedelta: Form("pandas.Timedelta", pandas.Timedelta.to_timedelta64, pandas.Timedelta),
    pandas.Period: Form(
        "pandas.Period",
        lambda period: [period.ordinal, period.freqstr],
        lambda parts: pandas.Period(ordinal=parts[0], freq=parts[1]),
    ),
    pandas.Interval: Form(
        "pandas.Interval", lambda span: [span.left, span.right, span.closed], lambda v: pandas.Interval(*v)
    ),
    type(pandas.NaT): Form("pandas.NaT", lambda _: None, lambda _: pandas.NaT),
    type(pandas.NA): Form("pandas.NA", lambda _: None, lambda _: pandas.NA),
}

BY_TAG = {form.tag: form for form in (*_FORMS.values(), _INDEX, _EXTENSION, _DTYPE)}


def form_of(cls: type) -> Form | None:
    """A subclass of a frame has no form, since it would lose whatever it adds."""
    if issubclass(cls, pandas.Index):
        return _INDEX
    if issubclass(cls, ExtensionDtype):
        return _DTYPE
    return _EXTENSION if issubclass(cls, ExtensionArray) else _FORMS.get(cls)
