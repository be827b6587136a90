"""The fixed table of standard types: each one's tag, its plain form, and the way back."""

from __future__ import annotations

import ipaddress
import pathlib
import re
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from types import MappingProxyType, SimpleNamespace
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from plait.codec.forms import Form
from plait.errors import SerializationError
from plait.types import Command, Interrupt, Overwrite, Send, TimeoutPolicy


def _pairs(mapping: Any) -> list[list[Any]]:
    return [[key, value] for key, value in mapping.items()]


_FACTORIES: dict[str, Any] = {
    repr(factory): factory
    for factory in (None, list, dict, set, int, float, str, bool, tuple, Counter, deque)
}


def _from_defaultdict(value: defaultdict[Any, Any]) -> list[Any]:
    if repr(value.default_factory) not in _FACTORIES:
        raise SerializationError("a defaultdict can be stored only if its factory is a built-in type")
    return [repr(value.default_factory), dict(value)]


def _from_clock(value: datetime | time) -> list[Any]:
    zone = value.tzinfo
    if zone is not None and not (type(zone) is timezone or (type(zone) is ZoneInfo and zone.key)):
        zone = timezone(value.utcoffset() or timedelta())  # another library's zone: keep the instant
    return [value.replace(tzinfo=None).isoformat(), zone, value.fold]


def _clock(cls: type[datetime] | type[time]) -> Form:
    return Form(cls.__name__, _from_clock, lambda v: cls.fromisoformat(v[0]).replace(tzinfo=v[1], fold=v[2]))


def _record(cls: type, *names: str) -> Form:
    return Form(
        cls.__name__,
        lambda value: [getattr(value, name) for name in names],
        lambda items: cls(**dict(zip(names, items, strict=True))),
    )


_AS_TEXT = (
    *(Decimal, UUID, pathlib.PurePosixPath, pathlib.PureWindowsPath),
    *(ipaddress.IPv4Address, ipaddress.IPv4Interface, ipaddress.IPv4Network),
    *(ipaddress.IPv6Address, ipaddress.IPv6Interface, ipaddress.IPv6Network),
)

FORMS: dict[type, Form] = {
    # The first three are for values that msgpack cannot hold as they are.
    int: Form("int", hex, lambda text: int(text, 16)),
    str: Form(
        "str", lambda text: text.encode(errors="surrogatepass"), lambda b: b.decode(errors="surrogatepass")
    ),
    dict: Form("dict", _pairs, dict),
    tuple: Form("tuple", list, tuple),
    set: Form("set", list, set),
    frozenset: Form("frozenset", list, frozenset),
    bytearray: Form("bytearray", bytes, lambda data: bytearray(memoryview(data))),
    complex: Form("complex", lambda number: [number.real, number.imag], lambda parts: complex(*parts)),
    range: Form("range", lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts)),
    Fraction: Form(
        "Fraction", lambda number: list(number.as_integer_ratio()), lambda v: Fraction(v[0], v[1])
    ),
    deque: Form("deque", lambda items: [list(items), items.maxlen], lambda parts: deque(*parts)),
    Counter: Form("Counter", dict, Counter),
    OrderedDict: Form("OrderedDict", dict, OrderedDict),
    defaultdict: Form("defaultdict", _from_defaultdict, lambda v: defaultdict(_FACTORIES[v[0]], v[1])),
    MappingProxyType: Form("mappingproxy", dict, MappingProxyType),
    SimpleNamespace: Form("namespace", vars, lambda fields: SimpleNamespace(**fields)),
    date: Form("date", date.isoformat, date.fromisoformat),
    datetime: _clock(datetime),
    time: _clock(time),
    timedelta: _record(timedelta, "days", "seconds", "microseconds"),
    timezone: Form("timezone", lambda zone: list(zone.__getinitargs__()), lambda parts: timezone(*parts)),
    ZoneInfo: Form("ZoneInfo", lambda zone: zone.key, ZoneInfo),
    re.Pattern: Form("Pattern", lambda regex: [regex.pattern, regex.flags], lambda v: re.compile(v[0], v[1])),
    type(pathlib.Path()): Form("Path", str, pathlib.Path),
    **{cls: Form(cls.__name__, str, cls) for cls in _AS_TEXT},
    Command: _record(Command, "graph", "update", "resume", "goto"),
    Interrupt: _record(Interrupt, "value", "id", "response_schema"),
    Overwrite: _record(Overwrite, "value"),
    Send: _record(Send, "node", "arg", "timeout"),
    TimeoutPolicy: _record(TimeoutPolicy, "run_timeout", "idle_timeout", "refresh_on"),
}


BY_TAG = {form.tag: form for form in FORMS.values()}
