"""Applying a long run of patches, in time and memory that are in proportion to the patches.

One by one, each patch would copy the value that it changes, and a text that grew in n steps would be
copied n times. So the patches to each part of the state are gathered first, and that part is built once.
The result is always the one that `patches.apply` would give.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple, TypeAlias

from plait.checkpoint.patches import (
    Append,
    Borrow,
    Delete,
    EditItem,
    EditKeys,
    EditPairs,
    Keep,
    Patch,
    Set,
    Splice,
    apply,
    pairs_of,
)
from plait.checkpoint.references import expand_patch
from plait.codec import Tree


def rebuild(state: dict[str, Tree], steps: Sequence[Mapping[str, Patch]]) -> dict[str, Tree]:
    """The fields after the patches of each step. A misfit raises LookupError, TypeError or ValueError."""
    fields = _PatchedDict(state)
    for patches, borrows in zip(steps, _borrows_that_matter(steps), strict=True):
        if borrows:
            # All are expanded before any is applied, since they refer to the state before their step.
            expanded = {name: expand_patch(borrow, fields.get) for name, borrow in borrows.items() if borrow}
            patches = {**patches, **dict.fromkeys(borrows, Set(None)), **expanded}
        fields.patch(patches)
    return fields.result()


def _borrows_that_matter(steps: Sequence[Mapping[str, Patch]]) -> list[dict[str, Borrow | None] | None]:
    """For each step its `Borrow` patches, with None for one whose field is replaced before anything reads it."""
    found: list[dict[str, Borrow | None] | None] = []
    replaced: set[str] = set()
    for patches in reversed(steps):
        borrows: dict[str, Borrow | None] = {}
        for name, patch in patches.items():
            if type(patch) is Borrow:
                borrows[name] = None if name in replaced else patch
            elif type(patch) is Set or type(patch) is Delete:
                replaced.add(name)
        for borrow in filter(None, borrows.values()):
            replaced.difference_update(borrow.fields)
        found.append(borrows or None)
    return found[::-1]


class _PatchedDict:
    """A dict whose values are patched only when they are asked for."""

    def __init__(self, old: dict[str, Tree]) -> None:
        self._values = old.copy()
        self._waiting: dict[str, list[Patch]] = {}

    def patch(self, patches: Mapping[str, Patch]) -> None:
        for key, patch in patches.items():
            if type(patch) is Set:
                self._values[key] = patch.tree
                self._waiting.pop(key, None)
            elif type(patch) is Delete:
                del self._values[key]
                self._waiting.pop(key, None)
            else:
                self._waiting.setdefault(key, []).append(patch)

    def get(self, key: str) -> Tree:
        if key in self._waiting:
            self._values[key] = apply_all(self._values[key], self._waiting.pop(key))
        return self._values[key]

    def result(self) -> dict[str, Tree]:
        for key in list(self._waiting):
            self.get(key)
        return self._values


def apply_all(tree: Any, patches: Sequence[Patch]) -> Tree:
    run: Any
    for kind, run in groupby(patches, lambda patch: Splice if type(patch) is Append else type(patch)):
        run = list(run)
        if len(run) > 1 and kind is Splice and isinstance(tree, list | str | bytes):
            tree = _spliced(tree, run)
        elif len(run) > 1 and kind is EditKeys and isinstance(tree, dict):
            patched = _PatchedDict(tree)
            for edit in run:
                patched.patch(edit.patches)
            tree = patched.result()
        elif len(run) > 1 and kind is EditPairs and isinstance(tree, dict):
            pairs: Any = apply_all(pairs_of(tree), [edit.patch for edit in run])
            tree = dict(pairs)
        else:
            for patch in run:
                tree = apply(tree, patch)
    result: Tree = tree
    return result


class _Edited(NamedTuple):
    """One item of the old list, with the patches that it has had."""

    place: int
    patches: list[Patch]


_Items: TypeAlias = list[Tree] | str | bytes
_Part: TypeAlias = range | _Items | _Edited
"""A stretch of the new value: those places of the old one, new items, or an edited item."""


def _spliced(old: _Items, patches: Iterable[Append | Splice]) -> _Items:
    recipes: list[list[_Part]] = []
    length = len(old)
    run: Any
    for kind, run in groupby(patches, type):
        if kind is Append:
            recipes.append([range(length), _joined(old, [patch.tail for patch in run])])
        else:
            recipes += map(_parts_of, run)
        length = sum(map(_length, recipes[-1]))
    return _joined(old, [_items_of(part, old) for part in _composed(recipes)])


def _parts_of(splice: Splice) -> list[_Part]:
    parts: list[Any] = []
    for piece in splice.pieces:
        if isinstance(piece, Keep):
            parts.append(range(piece.start, piece.stop))
        elif isinstance(piece, EditItem):
            parts.append(_Edited(piece.index, [piece.patch]))
        else:
            parts.append(piece.items)
    return parts


def _composed(recipes: Sequence[list[_Part]]) -> list[_Part]:
    """One recipe that does what these do in turn. By halves, so that no part is handled n times."""
    if len(recipes) == 1:
        return recipes[0]
    half = len(recipes) // 2
    first, second = _composed(recipes[:half]), _composed(recipes[half:])
    ends = list(accumulate(map(_length, first)))
    parts: list[_Part] = []
    for part in second:
        if isinstance(part, range):
            parts += _between(first, ends, part.start, part.stop)
        elif isinstance(part, _Edited):
            (item,) = _between(first, ends, part.place, part.place + 1)
            parts.append(_edited(item, part.patches))
        else:
            parts.append(part)
    return parts


def _between(parts: list[_Part], ends: list[int], start: int, stop: int) -> list[_Part]:
    """The parts that make `value[start:stop]`. `ends` says where in the value each of them ends."""
    if start >= stop:
        return []
    first, last = bisect_right(ends, start), bisect_left(ends, stop)
    found = parts[first : last + 1]
    if (too_many := ends[last] - stop) and not isinstance(found[-1], _Edited):
        found[-1] = found[-1][:-too_many]
    if (too_early := start - ends[first] + _length(parts[first])) and not isinstance(found[0], _Edited):
        found[0] = found[0][too_early:]
    return found


def _edited(item: _Part, patches: list[Patch]) -> _Part:
    if isinstance(item, range):
        return _Edited(item.start, patches)
    if isinstance(item, _Edited):
        return _Edited(item.place, item.patches + patches)
    return [apply_all(item[0], patches)]


def _length(part: _Part) -> int:
    return 1 if isinstance(part, _Edited) else len(part)


def _items_of(part: _Part, old: _Items) -> _Items:
    if isinstance(part, range):
        return old[part.start : part.stop]
    if isinstance(part, _Edited):
        return [apply_all(old[part.place], part.patches)]
    return part


def _joined(like: _Items, stretches: list[Any]) -> _Items:
    if isinstance(like, list):
        return list(chain.from_iterable(stretches))
    return like[:0].join(stretches)
