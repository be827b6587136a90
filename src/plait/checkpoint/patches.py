"""The difference between two trees, as data. `apply(old, diff(old, new))` equals `new` exactly.

A checkpoint stores a patch for each field that its step changed, so a thread takes room in
proportion to what happened in it, whatever its reducers do. A patch mirrors the tree that it
changes: `EditKeys` and `Splice` hold patches for the parts below them. `Set` is always right, so
`diff` falls back on it whenever a cleverer patch would not be shorter.

Trees are compared by their bytes, since `==` confuses 1, 1.0 and True and ignores key order.
Neither function changes a tree, so trees may share their parts.

Each class is stored as an array of its tag and then its fields. Tags and field order are part of
the stored format.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from typing import AnyStr, TypeAlias, cast

from msgspec import Struct

from plait.codec import Tree, encode


class _Stored(Struct, array_like=True, frozen=True, gc=False):
    pass


class Set(_Stored, frozen=True, tag=0):
    """Replace the tree."""

    tree: Tree


class Delete(_Stored, frozen=True, tag=1):
    """Remove a key from the dict that holds it."""


class Append(_Stored, frozen=True, tag=2):
    """Extend a list, a string or bytes by another of the same type."""

    tail: Tree


class EditKeys(_Stored, frozen=True, tag=3):
    """Patch some keys of a dict. New keys go at the end."""

    patches: dict[str, Patch]


class Splice(_Stored, frozen=True, tag=4):
    """String a new list, string or bytes together from pieces."""

    pieces: list[Piece]


class EditPairs(_Stored, frozen=True, tag=5):
    """Patch a dict whose keys have moved, by way of the list of its [key, value] pairs."""

    patch: Patch


class Borrow(_Stored, frozen=True, tag=6):
    """A patch to a field, parts of which are references to the state before it: see `references.py`."""

    fields: list[str]  # that they refer to
    patch: Tree


class Keep(_Stored, frozen=True, tag=0):
    """A piece that is `old[start:stop]`."""

    start: int
    stop: int


class Add(_Stored, frozen=True, tag=1):
    """A piece that is new: a list, a string or bytes, like the old value."""

    items: Tree


class EditItem(_Stored, frozen=True, tag=2):
    """A piece that is one item of the old list, patched."""

    index: int
    patch: Patch


Patch: TypeAlias = Set | Delete | Append | EditKeys | Splice | EditPairs | Borrow
Piece: TypeAlias = Keep | Add | EditItem

_TOO_SMALL_TO_PATCH = 24  # bytes
_DEEPEST = 32  # a patch nests three times as deep as its tree, and must still be readable


def set_all(trees: Mapping[str, Tree]) -> dict[str, Patch]:
    """The patches that build these fields from nothing."""
    return {name: Set(tree) for name, tree in trees.items()}


def diff(old: Tree, new: Tree, depth: int = _DEEPEST) -> Patch | None:
    """The patch from `old` to `new`, or None if they are the same."""
    if old is new:
        return None
    if (
        type(old) is str
        and type(new) is str
        and len(new) > len(old) > _TOO_SMALL_TO_PATCH
        and new.startswith(old)
    ):
        return Append(new[len(old) :])  # so that a growing text is not encoded on every step
    encoded = encode(new)
    if encoded == encode(old):
        return None
    if len(encoded) <= _TOO_SMALL_TO_PATCH or depth == 0:
        return Set(new)
    patch: Patch
    if isinstance(old, dict) and isinstance(new, dict):
        patch = _diff_dict(old, new, depth - 1)
    elif isinstance(old, list) and isinstance(new, list):
        patch = _diff_list(old, new, depth - 1)
    elif isinstance(old, str) and isinstance(new, str):  # noqa: SIM114 (mypy needs the two kinds of text apart)
        patch = _diff_text(old, new)
    elif isinstance(old, bytes) and isinstance(new, bytes):
        patch = _diff_text(old, new)
    else:
        return Set(new)
    if isinstance(patch, Append) or len(encode(patch)) < len(encoded):
        return patch
    return Set(new)


def diff_keys(old: dict[str, Tree], new: dict[str, Tree], depth: int = _DEEPEST) -> dict[str, Patch]:
    """A patch for each key that differs. The order of the keys is not compared."""
    patches: dict[str, Patch] = {key: Delete() for key in old if key not in new}
    for key, tree in new.items():
        if key not in old:
            patches[key] = Set(tree)
        elif patch := diff(old[key], tree, depth):
            patches[key] = patch
    return patches


def _diff_dict(old: dict[str, Tree], new: dict[str, Tree], depth: int) -> Patch:
    order_after_editing = [key for key in old | new if key in new]
    if order_after_editing == list(new):
        return EditKeys(diff_keys(old, new, depth))
    return EditPairs(_splice(pairs_of(old), pairs_of(new), depth))


def pairs_of(tree: dict[str, Tree]) -> list[Tree]:
    return [[key, item] for key, item in tree.items()]


def _diff_text(old: AnyStr, new: AnyStr) -> Patch:
    """Keeps the start and the end that both have, and a stretch between them that has moved."""
    if new.startswith(old):
        return Append(new[len(old) :])
    head = _common_start(old, new)
    tail = _common_end(old[head:], new[head:])
    between: list[Piece] = _diff_middle(old[head : len(old) - tail], new[head : len(new) - tail], head)
    return Splice([Keep(0, head), *between, Keep(len(old) - tail, len(old))])


def _diff_middle(old: AnyStr, new: AnyStr, offset: int) -> list[Piece]:
    """For a window that slides over a log, or a text that is edited at both ends."""
    # A short sample would be found in the wrong place, in a text that repeats itself.
    start, stop = len(new) * 3 // 8, len(new) * 5 // 8
    found = old.find(new[start:stop]) if stop - start > _TOO_SMALL_TO_PATCH else -1
    if found < 0:
        return [Add(new)]
    before, after = _common_end(old[:found], new[:start]), _common_start(old[found:], new[start:])
    kept = Keep(offset + found - before, offset + found + after)
    return [Add(new[: start - before]), kept, Add(new[start + after :])]


def _common_start(one: AnyStr, other: AnyStr) -> int:
    return bisect_left(range(1, min(len(one), len(other)) + 1), True, key=lambda n: one[:n] != other[:n])


def _common_end(one: AnyStr, other: AnyStr) -> int:
    return bisect_left(range(1, min(len(one), len(other)) + 1), True, key=lambda n: one[-n:] != other[-n:])


def _diff_list(old: list[Tree], new: list[Tree], depth: int) -> Patch:
    if encode(new[: len(old)]) == encode(old):
        return Append(new[len(old) :])
    return _splice(old, new, depth)


def _splice(old: list[Tree], new: list[Tree], depth: int) -> Splice:
    """One pass over `new`, with `expected` at the old item that would come next if nothing had changed.

    A new item is kept from wherever the old list has it. Failing that, it is taken for an edit of
    the expected item, if that item appears nowhere in the new list. Failing that too, it is added.
    """
    old_bytes, new_bytes = list(map(encode, old)), list(map(encode, new))
    first_index = {item: index for index, item in reversed(list(enumerate(old_bytes)))}
    surviving = set(new_bytes)
    pieces: list[Piece] = []
    expected = 0
    for position, (tree, item) in enumerate(zip(new, new_bytes, strict=True)):
        last = pieces[-1] if pieces else None
        expected_item = old_bytes[expected] if expected < len(old) else None
        index = expected if item == expected_item else first_index.get(item)
        if index is not None:
            if isinstance(last, Keep) and last.stop == index:
                pieces[-1] = Keep(last.start, index + 1)
            else:
                pieces.append(Keep(index, index + 1))
            expected = index + 1
            continue
        if expected_item is not None and expected_item not in surviving:
            edit = diff(old[expected], tree, depth)
            if edit and not isinstance(edit, Set):
                pieces.append(EditItem(expected, edit))
                expected += 1
                continue
        if isinstance(last, Add) and isinstance(last.items, list):
            last.items.append(tree)
        else:
            pieces.append(Add([tree]))
        if expected_item is not None and len(new) - position <= len(old) - expected:
            expected += 1  # it took that item's place, so the next may be an edit of the next
    return Splice(pieces)


def apply(old: Tree, patch: Patch) -> Tree:
    """The new tree. A patch that was made for another tree raises LookupError, TypeError or ValueError."""
    if type(patch) is Set:
        return patch.tree
    if type(patch) is Append and isinstance(old, (list, str, bytes)):
        return old + patch.tail  # type: ignore[operator]  # a tail of another type raises TypeError
    if type(patch) is EditKeys and isinstance(old, dict):
        return apply_to_keys(old, patch.patches)
    if type(patch) is EditPairs and isinstance(old, dict):
        return dict(cast("list[tuple[str, Tree]]", apply(pairs_of(old), patch.patch)))
    if type(patch) is Splice and isinstance(old, (list, str, bytes)):
        new = old[:0]
        for piece in patch.pieces:
            new += _items_of(piece, old)  # type: ignore[operator]  # as for a tail
        return new
    raise TypeError(f"{type(patch).__name__} cannot be applied to {type(old).__name__}")


def _items_of(piece: Piece, old: list[Tree] | str | bytes) -> Tree:
    if isinstance(piece, Keep):
        return old[piece.start : piece.stop]
    if isinstance(piece, Add):
        return piece.items
    return [apply(old[piece.index], piece.patch)]


def apply_to_keys(old: dict[str, Tree], patches: Mapping[str, Patch]) -> dict[str, Tree]:
    if not patches:
        return old
    new = old.copy()
    for key, patch in patches.items():
        if type(patch) is Delete:
            del new[key]
        else:
            new[key] = apply(old.get(key), patch)
    return new
