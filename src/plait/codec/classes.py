"""Instances of the program's own classes: data classes, named tuples, enums, models, exceptions.

An instance is rebuilt by filling in its fields, so no constructor or validator runs. Which class it
gets is decided in `plait.codec.lookup`.
"""

from __future__ import annotations

import dataclasses
import sys
from enum import Enum, Flag, auto
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from plait.errors import SerializationError

if TYPE_CHECKING:
    from pydantic import BaseModel

_PLAIN = (type(None), str, int, float, bool, bytes)
_OS_ERROR_SLOTS = ("errno", "strerror", "filename")


def name_of(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _derives_from(cls: type, module: str, name: str) -> bool:
    return module in sys.modules and getattr(sys.modules[module], name, None) in cls.__mro__


def kind_of(cls: type) -> str | None:
    """The tag under which instances of `cls` are stored, if they can be."""
    if issubclass(cls, Enum):
        return "enum"
    if _derives_from(cls, "pydantic.main", "BaseModel"):
        return "model"
    if _derives_from(cls, "pydantic.v1.main", "BaseModel"):
        return "model1"
    if issubclass(cls, BaseException):
        return "error"
    if dataclasses.is_dataclass(cls):
        return "dataclass"
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return "namedtuple"
    return None


@lru_cache(maxsize=512)
def is_model(cls: type) -> bool:
    return kind_of(cls) == "model"


class Fit(Enum):
    """How well a class suits the data of a stored instance."""

    EXACT = auto()
    WITH_DEFAULTS = auto()
    NOT_AT_ALL = auto()


def field_names(cls: Any) -> dict[str, bool]:
    """Its fields, or an enum's members, and whether an instance must have each."""
    match kind_of(cls):
        case "model":
            return {name: field.is_required() for name, field in cls.__pydantic_fields__.items()}
        case "model1":
            return {name: field.required for name, field in cls.__fields__.items()}
        case "dataclass":
            return {
                field.name: field.init and field.default is field.default_factory  # both are MISSING
                for field in dataclasses.fields(cls)
            }
        case "namedtuple":
            return {name: name not in cls._field_defaults for name in cls._fields}
        case "enum":
            return dict.fromkeys(cls.__members__, False)
    return {}


def fit(cls: type, kind: str, data: Any) -> Fit:
    if kind_of(cls) != kind:
        return Fit.NOT_AT_ALL
    if kind == "error" or issubclass(cls, Flag):
        return Fit.EXACT
    fields = field_names(cls)
    if kind == "enum":
        return Fit.EXACT if data in fields else Fit.NOT_AT_ALL
    if kind == "namedtuple":
        if len(data) > len(fields):
            return Fit.NOT_AT_ALL
        stored = set(list(fields)[: len(data)])
    elif kind == "dataclass":
        stored = data.keys() & fields.keys()  # the rest is what __post_init__ added
    else:
        stored = set(data[0])
    if stored == fields.keys():
        return Fit.EXACT
    lacks_one = any(required and name not in stored for name, required in fields.items())
    return Fit.NOT_AT_ALL if lacks_one else Fit.WITH_DEFAULTS


def take_apart(kind: str, value: Any) -> Any:
    """The data that `rebuild` needs."""
    match kind:
        case "enum":
            return value.value if isinstance(value, Flag) else value.name
        case "model":
            private = value.__pydantic_private__
            return [
                _attributes(value),
                sorted(value.__pydantic_fields_set__),
                value.__pydantic_extra__,
                private,
            ]
        case "model1":
            return [vars(value), sorted(value.__fields_set__)]
        case "error":
            return _take_error_apart(value)
        case "dataclass":
            names = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
            # Also what __post_init__ added, since that does not run again.
            return {name: getattr(value, name) for name in names} | _attributes(value)
        case _:
            return list(value)


def dispensable(cls: type[BaseModel]) -> frozenset[str]:
    """Excluded fields with a default, and private attributes with a factory. `rebuild` can fill them in anew."""
    excluded = [name for name, field in cls.model_fields.items() if field.exclude and not field.is_required()]
    made = [name for name, attribute in cls.__private_attributes__.items() if attribute.default_factory]
    return frozenset(excluded + made)


@lru_cache(maxsize=512)
def _cached_properties(cls: type) -> frozenset[str]:
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, cached_property))


def _attributes(value: Any) -> dict[str, Any]:
    cls: type = type(value)
    cached, attributes = _cached_properties(cls), getattr(value, "__dict__", {})
    return {name: item for name, item in attributes.items() if name not in cached and name[:2] != "__"}


def _take_error_apart(error: BaseException) -> list[Any]:
    """Errors hold on to sockets and responses, so only their plain parts are kept."""
    attributes = _attributes(error)
    if isinstance(error, OSError):
        attributes |= {name: item for name in _OS_ERROR_SLOTS if (item := getattr(error, name)) is not None}
    exact = all(type(argument) in _PLAIN for argument in error.args) and (error.args or not str(error))
    return [
        list(error.args) if exact else [str(error)],
        {name: item for name, item in attributes.items() if type(item) in _PLAIN},
    ]


def _new_error(cls: type, args: list[Any], attributes: dict[str, Any]) -> BaseException:
    builtin: Any = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    error: BaseException
    try:
        error = builtin.__new__(cls)
    except TypeError:  # a group or an extension type, which only its constructor can make
        error = ValueError() if issubclass(cls, ValueError) else Exception()
    vars(BaseException)["args"].__set__(error, args)
    for name, item in attributes.items():
        if isinstance(error, OSError) and name in _OS_ERROR_SLOTS:
            vars(OSError)[name].__set__(error, item)
        else:
            vars(error)[name] = item
    return error


def rebuild(kind: str, cls: Any, data: Any) -> Any:
    match kind:
        case "enum":
            return cls(data) if issubclass(cls, Flag) else cls.__members__[data]
        case "model":
            return _rebuild_model(cls, *data)
        case "model1":
            return _filled(cls, {"__dict__": data[0], "__fields_set__": set(data[1])})
        case "error":
            return _new_error(cls, *data)
        case "dataclass":
            instance = _filled(cls, _dataclass_fields(cls, data))
            if hasattr(instance, "__dict__"):
                vars(instance).update({k: v for k, v in data.items() if k not in cls.__dataclass_fields__})
            return instance
        case _:
            if len(data) > len(cls._fields):
                raise SerializationError(f"it holds {name_of(cls)} with more fields than that class now has")
            return tuple.__new__(
                cls, [*data, *(cls._field_defaults[key] for key in cls._fields[len(data) :])]
            )


def _rebuild_model(cls: Any, fields: dict[str, Any], given: list[str], extra: Any, private: Any) -> Any:
    for key, field in cls.__pydantic_fields__.items():  # with defaults for what the class has gained since
        if key not in fields and not field.is_required():
            fields[key] = field.get_default(call_default_factory=True, validated_data=fields)
    for key, attribute in cls.__private_attributes__.items():
        private = {} if private is None else private
        if key not in private and attribute.default_factory:
            private[key] = attribute.default_factory()
        elif key not in private and attribute.default is not sys.modules["pydantic_core"].PydanticUndefined:
            private[key] = attribute.get_default()
    return new_model(cls, fields, set(given), extra, private)


def _dataclass_fields(cls: Any, stored: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for field in dataclasses.fields(cls):
        if field.name in stored:
            values[field.name] = stored[field.name]
        elif field.default is not dataclasses.MISSING:
            values[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            values[field.name] = field.default_factory()
    return values


_set = object.__setattr__


def _filled(cls: type, attributes: dict[str, Any]) -> Any:
    instance: Any = object.__new__(cls)
    for name, value in attributes.items():
        _set(instance, name, value)
    return instance


def new_model(cls: type, fields: dict[str, Any], given: set[str], extra: Any, private: Any = None) -> Any:
    """A Pydantic model with exactly these contents."""
    model: Any = object.__new__(cls)
    _set(model, "__dict__", fields)
    _set(model, "__pydantic_fields_set__", given)
    _set(model, "__pydantic_extra__", extra)
    _set(model, "__pydantic_private__", private)
    return model
