"""State classes that have instances: data classes, and Pydantic models with their aliases and validators.

A node's instance is built afresh from the state each time, so validators run on values that they may
have seen before. A converted value therefore replaces the one that was written only if validating it
again leaves it as it is. Otherwise, as with a validator that hashes or doubles, the state keeps what
was written and is converted on its way out. Either way, nodes and callers see it converted once.
"""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, get_origin

from plait.engine.fields import FieldSpec, Rejected, equal
from plait.engine.outcomes import NOTHING, Done, Values, Write
from plait.engine.plan import ReadState
from plait.engine.settings import DEFAULT_RECURSION_LIMIT
from plait.errors import SerializationError

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic.fields import FieldInfo

_Path: TypeAlias = Sequence[str | int]


def class_of(schema: object) -> Any:
    return get_origin(schema) or schema


def is_pydantic(schema: object) -> bool:
    return isinstance(cls := class_of(schema), type) and hasattr(cls, "__pydantic_fields__")


def constructor(schema: object) -> ReadState | None:
    """How to turn values into an instance of `schema`, unless they stay a dict."""
    cls = class_of(schema)
    if is_pydantic(cls):
        return PydanticState(cls, {}).build
    if dataclasses.is_dataclass(cls) and isinstance(cls, type):
        derived = {field.name for field in dataclasses.fields(cls) if not field.init}
        return lambda values: cls(**{name: value for name, value in values.items() if name not in derived})
    if isinstance(cls, type) and hasattr(cls, "__fields_set__"):
        return lambda values: cls(**values)
    return None


class PydanticState:
    def __init__(self, schema: object, specs: Mapping[str, FieldSpec]) -> None:
        self._cls = cls = class_of(schema)
        self._specs = specs
        config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
        self._aliases: dict[str, list[_Path]] = {}
        if config.get("validate_by_alias", True):
            paths = {name: _alias_paths(info) for name, info in cls.__pydantic_fields__.items()}
            self._aliases = {name: found for name, found in paths.items() if found}

    def build(self, values: Values) -> object:
        if not self._aliases:
            return self._cls(**values)
        arguments: dict[Any, Any] = {}
        for name, value in values.items():
            *outer, last = self._aliases[name][0] if name in self._aliases else [name]
            place = arguments
            for key in outer:
                place = place.setdefault(key, {})
            place[last] = value
        return self._cls(**arguments)

    def by_name(self, writes: list[Write]) -> list[Write]:
        if all(name in self._specs for name, _ in writes):
            return writes
        given, used = dict(writes), set[str | int]()
        found: list[Write] = []
        for name, paths in self._aliases.items():
            for path in paths:
                if name not in given and (value := _at(given, path)) is not NOTHING:
                    found.append((name, value))
                    used.add(path[0])
                    break
        return [write for write in writes if write[0] in self._specs or write[0] not in used] + found

    def validated(self, values: Values, updates: Sequence[Done]) -> Values:
        try:
            converted = self._converted(values)
        except sys.modules["pydantic_core"].ValidationError as error:
            self._reject_authors(error, updates)
            return values
        except (LookupError, AttributeError, TypeError):  # a validator that expects fields not yet set
            return values

        written = {name for update in updates for name, _ in update.writes}
        converted = {
            name: value for name, value in converted.items() if name in written and _can_store(value)
        }
        if converted:
            with suppress(Exception):  # a validator that does not take its own result
                unstable = self._converted({**values, **converted})
                return values | {name: value for name, value in converted.items() if name not in unstable}
        return values

    def as_seen(self, values: Values) -> Values:
        try:
            return values | self._converted(values)
        except Exception:  # the state is not complete yet, or it was stored under another class
            return values

    def _converted(self, values: Values) -> Values:
        """The fields whose values validation changes."""
        own = {name: values[name] for name in self._specs if name in values}
        managed = {
            name: spec.managed(DEFAULT_RECURSION_LIMIT) for name, spec in self._specs.items() if spec.managed
        }
        instance = self.build(own | managed)
        seen = {name: getattr(instance, name, value) for name, value in own.items()}
        return {name: value for name, value in seen.items() if not _is_unchanged(own[name], value)}

    def _reject_authors(self, error: ValidationError, updates: Sequence[Done]) -> None:
        """A field that is missing may be filled in by a later node, so that is left to the nodes that read it."""
        wrong = set()
        for problem in error.errors():
            place = problem["loc"]
            for name in self._specs:
                for path in ([name], *self._aliases.get(name, ())):
                    is_inside = len(place) > len(path)
                    if list(place[: len(path)]) == list(path) and (is_inside or problem["type"] != "missing"):
                        wrong.add(name)
        for update in updates:
            if written := wrong.intersection(name for name, _ in update.writes):
                error.add_note(f"{update.node!r} wrote an invalid value to {', '.join(sorted(written))}.")
                raise Rejected(error, [update]) from None


def _alias_paths(info: FieldInfo) -> list[_Path]:
    """Each place in the input at which the field's value may be, shortest first."""
    alias = info.validation_alias or info.alias
    choices = getattr(alias, "choices", [alias] if alias else [])
    paths: list[_Path] = [[choice] if isinstance(choice, str) else choice.path for choice in choices]
    return sorted(paths, key=len)


def _at(value: Any, path: _Path) -> object:
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return NOTHING
    return value


def _is_unchanged(before: object, after: object) -> bool:
    """Unlike `==`, this tells 1 from 1.0 and a dict from a model, at any depth."""
    if before is after:
        return True
    if type(before) is not type(after):
        return False
    if isinstance(before, list | tuple) and isinstance(after, list | tuple):
        return len(before) == len(after) and all(map(_is_unchanged, before, after))
    if isinstance(before, dict) and isinstance(after, dict):
        return _is_unchanged(list(before.items()), list(after.items()))
    return equal(before, after)


def _can_store(value: object) -> bool:
    from plait.codec import pack

    try:
        pack(value)
    except SerializationError:
        return False
    return True
