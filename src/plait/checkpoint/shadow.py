"""A private copy of the stored state, to work out what a step changed.

Live values can be edited in place, so comparing a field with its previous live value would miss
such edits. The shadow therefore holds each field as it was last stored, as a tree, and a step's
patch is the difference between that tree and the field packed anew.

Packing a long list on every step would be slow. So for a list the shadow also holds the items
themselves and their imprint. A list that still begins with those very items, and is true to the
imprint, has only grown, and just its new items are packed.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from operator import is_
from typing import TYPE_CHECKING, NamedTuple, cast

from plait.checkpoint.imprints import Imprint, imprint_of, load_list
from plait.checkpoint.patches import Append, Delete, Patch, Set, diff
from plait.checkpoint.watches import Watch
from plait.codec import Tree, pack, unpack
from plait.codec.lookup import NONE_DECLARED, Declared
from plait.histories import SHORTEST_PAST, Past

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


class KnownList(NamedTuple):
    items: list[object]
    imprint: Imprint


class Shadow:
    def __init__(self, trees: dict[str, Tree]) -> None:
        self.trees = trees
        self.lists: dict[str, KnownList] = {}

    def load(
        self,
        name: str,
        imprint: Imprint | None = None,
        declared: Declared = NONE_DECLARED,
        *,
        stays_unedited: bool = False,
    ) -> object:
        """The value of a field. With its `imprint` at this state, that is quicker."""
        tree, what = self.trees[name], f"Field {name!r}"
        if type(tree) is not list:
            return unpack(tree, what, declared)
        value, imprint = load_list(tree, imprint, what, declared, stays_unedited=stays_unedited)
        if imprint is not None:
            self.lists[name] = KnownList(value.copy(), imprint)
        return value

    def past(self, name: str) -> Past | None:
        """Of a history that has just been loaded."""
        known = self.lists.get(name)
        if known and isinstance(known.imprint, Watch) and len(known.items) >= SHORTEST_PAST:
            return Past(cast("list[BaseMessage]", known.items), known.imprint.findings)
        return None

    def imprints(self) -> dict[str, Imprint]:
        return {name: known.imprint for name, known in self.lists.items()}

    def copy(self) -> Shadow:
        twin = Shadow(self.trees)
        twin.lists = self.lists  # `update` replaces both dicts, and changes neither
        return twin

    def update(
        self, values: Mapping[str, object], names: Iterable[str], unedited: Container[str] = ()
    ) -> dict[str, Patch]:
        """Take over the named fields, and return the patches that this takes.

        If one of them cannot be stored, the shadow stays as it was. The caller vouches for the items of the
        lists in `unedited`. An edit that it has overlooked is not stored now, and does not reach a later run.
        """
        trees, lists = self.trees.copy(), self.lists.copy()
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
            if known and type(value) is list and (growth := _growth(known, value, what, name in unedited)):
                packed, imprint = growth
                trees[name] = cast("list[Tree]", trees[name]) + packed
                if packed:
                    patches[name] = Append(packed)
            else:
                packed = pack(value, what)
                imprint = imprint_of(value, packed) if type(value) is list else None
                if name not in trees:
                    patches[name] = Set(packed)
                elif patch := diff(trees[name], packed):
                    patches[name] = patch
                trees[name] = packed
            if type(value) is list and imprint is not None:
                lists[name] = KnownList(value.copy(), imprint)
        self.trees, self.lists = trees, lists
        return patches


def _growth(
    known: KnownList, value: list[object], what: str, is_unedited: bool
) -> tuple[list[Tree], Imprint] | None:
    """If the list has only grown: its new items, packed, and its imprint."""
    if len(value) < len(known.items) or not all(map(is_, known.items, value)):
        return None
    # Packing comes first because it refuses what is too large or too deep, and imprinting does not.
    new_items = cast("list[Tree]", pack(value[len(known.items) :], what))
    imprint = imprint_of(value, new_items, known.imprint, is_unedited=is_unedited)
    if imprint is None:
        return None
    return new_items, imprint
