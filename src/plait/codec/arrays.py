"""NumPy's arrays and scalars. Imported only when one is met.

An array of numbers is stored as its bytes. The bytes of an array of objects are pointers, and those of
a structured array may include some, so these are stored item by item and field by field.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray

from plait.codec.forms import Form
from plait.codec.limits import MAX_BYTES, too_large
from plait.errors import SerializationError

_Array: TypeAlias = NDArray[Any]


def _from_array(value: _Array | numpy.generic) -> list[object]:
    """A scalar has no shape."""
    if value.nbytes > MAX_BYTES:
        raise too_large()
    shape = list(value.shape) if isinstance(value, numpy.ndarray) else None
    array = numpy.asarray(value)
    if array.dtype.names is not None:
        return [_describe(array.dtype), shape, {name: array[name] for name in array.dtype.names}]
    if array.dtype.hasobject:
        return [_describe(array.dtype), shape, array.ravel().tolist()]
    return [array.dtype.str, shape, value.tobytes()]


def _to_array(parts: list[Any]) -> object:
    description, shape, data = parts
    dtype, dimensions = _dtype(description), tuple(shape or ())
    array: _Array
    if isinstance(data, bytes):
        if dtype.hasobject:  # the bytes would be taken for pointers
            raise SerializationError("it holds a NumPy array of objects as bytes")
        array = numpy.ndarray(dimensions, dtype, data).copy()
    elif isinstance(data, dict):
        if numpy.broadcast_to(numpy.zeros((), dtype), dimensions).nbytes > MAX_BYTES:
            raise too_large()
        array = numpy.zeros(dimensions, dtype)
        for name, column in data.items():
            array[name] = column
    elif dtype.kind == "O":
        array = numpy.fromiter(data, dtype, len(data)).reshape(dimensions)  # lists in it stay lists
    else:
        array = numpy.array(data, dtype).reshape(dimensions)
    return array[()] if shape is None else array


def _describe(dtype: numpy.dtype[Any]) -> object:
    if dtype.subdtype:
        return [_describe(dtype.subdtype[0]), list(dtype.shape)]
    if dtype.kind == "T":  # text of any length
        return {"missing": [dtype.na_object] if hasattr(dtype, "na_object") else []}
    if dtype.fields is None:
        return dtype.str
    names = list(dtype.names or ())
    fields = [dtype.fields[name] for name in names]
    return {
        "names": names,
        "formats": [_describe(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "titles": [field[2] if len(field) > 2 else None for field in fields],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _dtype(description: Any) -> numpy.dtype[Any]:
    if isinstance(description, list):
        description = (_dtype(description[0]), tuple(description[1]))
    elif isinstance(description, dict) and "missing" in description:
        missing = description["missing"]
        return numpy.dtypes.StringDType(na_object=missing[0]) if missing else numpy.dtypes.StringDType()
    elif isinstance(description, dict):
        description = {**description, "formats": list(map(_dtype, description["formats"]))}
    dtype: numpy.dtype[Any] = numpy.dtype(description)
    return dtype


_ARRAY = Form("numpy", _from_array, _to_array)
_RECORDS = Form("numpy.recarray", numpy.asarray, lambda array: array.view(numpy.recarray))
_MASKED = Form(
    "numpy.masked",
    lambda array: {"data": array.data, "mask": numpy.ma.getmaskarray(array), "fill_value": array.fill_value},
    lambda parts: numpy.ma.MaskedArray(parts["data"], parts["mask"], fill_value=parts["fill_value"]),
)
_DTYPE = Form("numpy.dtype", _describe, _dtype)

BY_TAG = {form.tag: form for form in (_ARRAY, _RECORDS, _MASKED, _DTYPE)}


def form_of(cls: type) -> Form | None:
    if cls is numpy.ndarray or issubclass(cls, numpy.generic):
        return _ARRAY
    if issubclass(cls, numpy.dtype):
        return _DTYPE
    if cls is numpy.recarray:
        return _RECORDS
    return _MASKED if cls is numpy.ma.MaskedArray else None
