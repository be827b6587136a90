"""The walk that turns a value into a tree and back."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import msgspec

from plait.codec import classes, generics, messages
from plait.codec.forms import TAG, Form
from plait.codec.libraries import form_with_tag, library_form
from plait.codec.limits import ITEM_BYTES, MAX_BYTES, MAX_DEPTH, too_large
from plait.codec.lookup import NONE_DECLARED, ClassFinder, Declared, is_local, note_stored
from plait.codec.stand_ins import outline
from plait.codec.standard import BY_TAG, FORMS
from plait.errors import SerializationError

if TYPE_CHECKING:
    Tree: TypeAlias = bool | int | float | str | bytes | list["Tree"] | dict[str, "Tree"] | None
else:
    Tree = object  # msgspec reads the annotations of stored types, and cannot follow a recursive alias

encode: Callable[[object], bytes] = msgspec.msgpack.Encoder().encode
decode: Callable[[bytes], Tree] = msgspec.msgpack.Decoder().decode

_LEAST_INT, _MOST_INT = -(2**63), 2**64 - 1  # what msgpack can hold
_REMEMBER_FROM = 2**20
_KEEP_OUT_OF_STATE = "pass it as context, or in a field annotated with UntrackedValue"
_BRANCHES = frozenset({list, dict})
_BASES: dict[type, Callable[[Any], Any]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: bytes,
    list: list,
    dict: dict,
    tuple: tuple,
}


class _UnknownTypeError(SerializationError):
    pass


def pack(value: object, what: str = "The value", *, otherwise: str = _KEEP_OUT_OF_STATE) -> Tree:
    """A tree for `value` that shares nothing mutable with it.

    `what` names it in errors, and `otherwise` is the way out if it holds a type that cannot be stored.
    """
    if value is None or type(value) is bool or type(value) is float:
        return value
    if type(value) is int and _LEAST_INT <= value <= _MOST_INT:
        return value
    try:
        walk = _Walk()
        tree = walk.pack(value, MAX_DEPTH)
        if walk.size > MAX_BYTES:
            raise too_large()
        return tree
    except RecursionError:
        reason = f"it contains itself, or is nested more than {MAX_DEPTH} levels deep"
    except _UnknownTypeError as error:
        reason = f"{error}; or {otherwise}"
    except SerializationError as error:
        reason = str(error)
    raise SerializationError(f"{what} cannot be stored: {reason}.")


def unpack(tree: Tree, what: str = "The stored value", declared: Declared = NONE_DECLARED) -> Any:
    """A new value from `tree`, which is left as it is. The `declared` classes come before their namesakes."""
    try:
        return _unpack(ClassFinder(declared), tree) if type(tree) in _BRANCHES else tree
    except SerializationError as error:
        raise SerializationError(f"{what} cannot be read: {error}.") from None
    except Exception as error:
        raise SerializationError(
            f"{what} cannot be read: it is damaged or its class changed ({error!r})."
        ) from error


def _is_text(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


class _Walk:
    """Counts as it goes, because a value that shares its parts can be far larger than it is in memory."""

    __slots__ = ("seen", "size")

    def __init__(self) -> None:
        self.size = 0
        # Only in a large value: each part, kept alive so that its id is not reused, its tree and its size.
        self.seen: dict[tuple[int, int], tuple[object, Tree, int]] = {}

    def pack(self, value: object, depth: int) -> Tree:
        if type(value) is str:
            self.size += len(value)
            if value.isascii() or (self.size <= MAX_BYTES and _is_text(value)):
                return value
        elif value is None or type(value) is bool or type(value) is float:
            return value
        elif type(value) is int:
            if _LEAST_INT <= value <= _MOST_INT:
                return value
        elif type(value) is bytes:
            self.size += len(value)
            return value
        if depth < 0:
            raise RecursionError
        start = self.size
        if type(value) is list or type(value) is dict:
            start += ITEM_BYTES * len(value)
        if start > MAX_BYTES:
            raise too_large()
        if start > _REMEMBER_FROM and (known := self.seen.get((id(value), depth))):
            self.size = start + known[2]
            return known[1]
        self.size = start
        tree: Tree
        if type(value) is list:
            tree = [self.pack(item, depth - 1) for item in value]
        elif type(value) is dict and self._has_plain_keys(value):
            tree = {key: self.pack(item, depth - 1) for key, item in value.items()}
        else:
            cls: type = type(value)
            tree = _packer(cls)(self, value, depth)
        if self.size > _REMEMBER_FROM and self.size - start > 1024:
            self.seen[id(value), depth] = value, tree, self.size - start
        return tree

    def tagged(self, form: Form, plain: Tree) -> Tree:
        if form.tag in ("set", "frozenset") and isinstance(plain, list) and self.size <= MAX_BYTES:
            plain.sort(key=encode)  # the same set must give the same tree in every process
        return {TAG: form.tag, "v": plain}

    def message(self, tag: str, message: object, depth: int) -> Tree:
        fields = cast("dict[str, Tree]", self.pack(messages.take_apart(tag, message), depth))
        return {TAG: tag, **fields}

    def model(self, parts: list[object], dispensable: frozenset[str], depth: int) -> Tree:
        """Leaves out those of the `dispensable` members that cannot be stored, such as a client or a lock."""

        def pack_members(members: object) -> Tree:
            trees = {}
            for name, item in cast("dict[str, object]", members).items():
                try:
                    trees[name] = self.pack(item, depth - 2)
                except _UnknownTypeError:
                    if name not in dispensable:
                        raise
            return trees

        fields, given, extra, private = parts
        return [
            pack_members(fields),
            self.pack(given, depth - 1),
            self.pack(extra, depth - 1),
            None if private is None else pack_members(private),
        ]

    def _has_plain_keys(self, value: dict[object, object]) -> bool:
        size = self.size
        for key in value:
            if type(key) is not str or not (key.isascii() or _is_text(key)):
                return False
            size += len(key)
        self.size = size
        return TAG not in value


@lru_cache(maxsize=512)
def _packer(cls: type) -> Callable[[_Walk, object, int], Tree]:
    if form := FORMS.get(cls) or library_form(cls):
        return lambda walk, value, depth: walk.tagged(form, walk.pack(form.to_plain(value), depth - 1))
    if tag := messages.tag_of(cls):
        return lambda walk, value, depth: walk.message(tag, value, depth)
    if kind := classes.kind_of(cls):
        return _instance_packer(kind, cls)
    for base, convert in _BASES.items():
        if issubclass(cls, base):
            return lambda walk, value, depth: walk.pack(convert(value), depth - 1)
    raise _UnknownTypeError(
        f"it holds a {cls.__module__}.{cls.__qualname__}. Use plain data, a data class or a Pydantic model"
    )


def _instance_packer(kind: str, cls: type) -> Callable[[_Walk, object, int], Tree]:
    cls, arguments = generics.split(cls) or (cls, [])
    name, local = classes.name_of(cls), is_local(cls)
    dispensable = classes.dispensable(cls) if kind == "model" else None

    def pack_instance(walk: _Walk, value: object, depth: int) -> Tree:
        note_stored(cls, name)
        parts = classes.take_apart(kind, value)
        data = walk.model(parts, dispensable, depth - 1) if dispensable else walk.pack(parts, depth - 1)
        tree = {TAG: kind, "class": name, "v": data}
        if arguments:
            tree["of"] = walk.pack(arguments, depth - 1)
        if local:
            tree["local"] = walk.pack(outline(kind, value), depth - 1)
        return tree

    return pack_instance


def _unpack(finder: ClassFinder, tree: Any) -> Any:
    if type(tree) is list:
        if tree and type(tree[0]) is dict and tree[0].get(TAG) in messages.TAGS:
            return messages.rebuild_all(tree, partial(_unpack, finder))
        return [_unpack(finder, item) if type(item) in _BRANCHES else item for item in tree]
    if type(tree) is not dict:
        return tree
    if TAG in tree and tree[TAG] in messages.TAGS:
        return messages.rebuild_all([tree], partial(_unpack, finder))[0]
    fields = tree.copy()
    for key, item in tree.items():
        if type(item) in _BRANCHES:
            fields[key] = _unpack(finder, item)
    if TAG not in fields:
        return fields
    tag = fields.pop(TAG)
    if "class" in fields:
        return classes.rebuild(tag, finder.class_of(tag, fields), fields["v"])
    return (BY_TAG.get(tag) or form_with_tag(tag)).from_plain(fields["v"])
