"""A private copy of the stored state, to work out what a step changed.

Live values can be edited in place, so comparing a field with its previous live value would miss
such edits. The shadow therefore holds each field as it was last stored, as a tree, and a step's
patch is the difference between that tree and the field packed anew.

Packing a long list on every step would be slow. So for a list the shadow also holds the items
themselves and their imprint. A list that still begins with those very items, and is true to the
imprint, has only grown, and just its new items are packed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import is_
from typing import NamedTuple, cast

from plait.checkpoint.imprints import Imprint, imprint_of
from plait.checkpoint.patches import Append, Delete, Patch, Set, diff
from plait.codec import TAG, Tree, pack


class _KnownList(NamedTuple):
    items: list[object]
    imprint: Imprint


class Shadow:
    def __init__(self, trees: dict[str, Tree]) -> None:
        self.trees = trees
        self._lists: dict[str, _KnownList] = {}

    def restore(self, name: str, imprint: Imprint) -> list[object]:
        """The value of a field, from its imprint at this state. That is quicker than unpacking it."""
        value = imprint.fresh_copy()
        self._lists[name] = _KnownList(value.copy(), imprint)
        return value

    def imprints(self) -> dict[str, Imprint]:
        return {name: known.imprint for name, known in self._lists.items()}

    def copy(self) -> Shadow:
        twin = Shadow(self.trees)
        twin._lists = self._lists  # `update` replaces both dicts, and changes neither
        return twin

    def update(self, values: Mapping[str, object], names: Iterable[str]) -> dict[str, Patch]:
        """Take over the named fields, and return the patches that this takes.

        If one of them cannot be stored, the shadow stays as it was.
        """
        trees, lists = self.trees.copy(), self._lists.copy()
        patches: dict[str, Patch] = {}
        for name in names:
            known = lists.pop(name, None)
            if name not in values:
                if name in trees:
                    del trees[name]
                    patches[name] = Delete()
                continue
            value, what = values[name], f"Field {name!r}"
            packed: Tree
            imprint: Imprint | None
            if known and type(value) is list and (growth := _growth(known, value, what)):
                packed, imprint = growth
                trees[name] = cast("list[Tree]", trees[name]) + packed
                if packed:
                    patches[name] = Append(packed)
            else:
                packed = pack(value, what)
                imprint = imprint_of(value) if type(value) is list else None
                if name not in trees:
                    patches[name] = Set(packed)
                elif patch := diff(trees[name], packed):
                    patches[name] = patch
                trees[name] = packed
            if type(value) is list and imprint is not None and not _holds_bytes(packed):
                lists[name] = _KnownList(value.copy(), imprint)
        self.trees, self._lists = trees, lists
        return patches


def _growth(known: _KnownList, value: list[object], what: str) -> tuple[list[Tree], Imprint] | None:
    """If the list has only grown: its new items, packed, and its imprint."""
    if len(value) < len(known.items) or not all(map(is_, known.items, value)):
        return None
    # Packing comes first because it refuses what is too large or too deep, and imprinting does not.
    new_items = cast("list[Tree]", pack(value[len(known.items) :], what))
    imprint = imprint_of(value, known.imprint)
    if imprint is None:
        return None
    return new_items, imprint


def _holds_bytes(tree: Tree) -> bool:
    """Imprints take bytes, byte arrays and NumPy values alike, so they cannot vouch for them."""
    parts = [tree]
    for part in parts:
        if type(part) is dict:
            if part.get(TAG) == "numpy":
                return True
            parts += part.values()
        elif type(part) is list:
            parts += part
        elif type(part) is bytes:
            return True
    return False
