"""Storing a tree by reference to a state that already holds most of it.

Patches keep each field from being stored twice. But a history also travels outside its field: in a
handoff's update, in the argument of a `Send`, in a task's saved result, in a question, or in another
field. Stored in full on every turn, any of these would grow with the square of the thread's length.

So in a large tree, each part that resembles a part of the state is replaced by

    {"$": "ref", "v": [path, patch, view]}

which stands for the state's part at that path, seen through the view, with the patch applied. No packed
value has that tag. `expand(shorten(tree))` is exactly the tree, whatever the search does or does not find.

The search takes time in proportion to the tree, not to the state. What it overlooks for that reason is
small beside the state, and is found once it has grown.
"""

from __future__ import annotations

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from itertools import compress, islice
from typing import Any, Final, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from plait.checkpoint.patches import Add, Borrow, Keep, Patch, Splice, apply, diff
from plait.codec import TAG, Tree, encode

WORTH_A_SEARCH: Final = 2048  # bytes

_REFERENCE: Final = "ref"
_AS_STORED: Final = encode(TAG) + encode(_REFERENCE)
_REMOVALS: Final = "removals"

_SMALLEST_PART = 256  # bytes
_FEWEST_ITEMS: dict[type, int] = {list: 4, dict: 16, str: _SMALLEST_PART, bytes: _SMALLEST_PART}
_DEEPEST = 24
_BYTES_PER_VISIT = 64  # of the tree, for each part of the state that is looked at
_NEIGHBOURS = 8  # how many longer sources, and how many shorter, a part is held against
_MOST_TRIES = 2
_LONGEST_SOURCE = 64  # times the part's length
_TEXT_MARGIN = 32  # characters that may have been trimmed from either end
_MANY_PIECES = 16

_View: TypeAlias = str | bytes | None
"""None, or for a list: `_REMOVALS`, or compressed flags that say which of its items to keep."""


class _Source(NamedTuple):
    path: list[Tree]
    tree: Any


def shorten(tree: Tree, state: Mapping[str, Tree]) -> Tree:
    size = len(encode(tree))
    if size < WORTH_A_SEARCH:
        return tree
    return _Search(state, size).shorten(tree, _DEEPEST)


def shorten_patch(patch: Patch, before: Mapping[str, Tree]) -> Patch:
    """For a patch to one field of the state `before`."""
    size = len(encode(patch))
    if size < WORTH_A_SEARCH:
        return patch
    search = _Search(before, size)
    shorter = search.shorten(patch, _DEEPEST)
    return Borrow(sorted(search.fields_used), shorter) if search.fields_used else patch


def expand(tree: Tree, field: Callable[[str], Tree]) -> Tree:
    """`field` gives a field of the state. Another state may raise LookupError, TypeError or ValueError."""
    return _expand(tree, field) if _AS_STORED in encode(tree) else tree


def expand_patch(borrow: Borrow, field: Callable[[str], Tree]) -> Patch:
    return _as_patch(_expand(borrow.patch, field))


class _Search:
    def __init__(self, state: Mapping[str, Tree], size: int) -> None:
        self.fields_used: set[str] = set()
        self._sources: dict[type, list[_Source]] = {kind: [] for kind in _FEWEST_ITEMS}
        visits = size // _BYTES_PER_VISIT
        parts = [_Source([name], tree) for name, tree in state.items()]
        for source in parts:  # breadth first, so that the visits go to what is near the top
            path, tree = source
            kind = type(tree)
            if kind in _FEWEST_ITEMS and len(tree) >= _FEWEST_ITEMS[kind]:
                self._sources[kind].append(source)
            if (kind is dict or kind is list) and len(tree) <= visits:
                visits -= len(tree)
                items = tree.items() if kind is dict else enumerate(tree)
                parts += [_Source([*path, key], item) for key, item in items]
        for sources in self._sources.values():
            sources.sort(key=_length)

    def shorten(self, part: Any, depth: int) -> Tree:
        """`part` is a tree or a patch. A patch is searched as the array that it is stored as."""
        if isinstance(part, Struct):
            part = [part.__struct_config__.tag, *astuple(part)]
        kind = type(part)
        tree: Tree = part
        if kind not in _FEWEST_ITEMS or depth == 0 or (size := len(encode(part))) < _SMALLEST_PART:
            return tree

        if len(part) >= _FEWEST_ITEMS[kind]:
            for source in islice(self._similar_to(part), _MOST_TRIES):
                patch, view = min(_ways_from(source.tree, part), key=lambda way: len(encode(way)))
                if len(encode((source.path, patch, view))) < size * 3 // 4:
                    self.fields_used.add(str(source.path[0]))
                    return {TAG: _REFERENCE, "v": [source.path, self.shorten(patch, depth - 1), view]}
        # Many small items are not gone through. If one of them grows, so does the average.
        if size < len(part) * _SMALLEST_PART:
            return tree
        if kind is dict:
            return {key: self.shorten(item, depth - 1) for key, item in part.items()}
        return [self.shorten(item, depth - 1) for item in part] if kind is list else tree

    def _similar_to(self, part: Any) -> Iterator[_Source]:
        sources, length = self._sources[type(part)], len(part)
        middle = bisect_left(sources, length, key=_length)
        near = sources[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]
        for source in sorted(near, key=lambda source: abs(len(source.tree) - length)):
            if len(source.tree) <= length * _LONGEST_SOURCE and _have_much_in_common(source.tree, part):
                yield source


def _length(source: _Source) -> int:
    return len(source.tree)


def _have_much_in_common(old: Any, new: Any) -> bool:
    """A guess, from samples at each quarter of `new`."""
    places = [len(new) * quarter // 4 for quarter in (1, 2, 3)]
    if type(new) is list:
        return any(new[place] in old for place in places)
    if type(new) is dict:
        keys = list(new)
        return any(keys[place] in old and old[keys[place]] == new[keys[place]] for place in places)
    return any(new[place : place + _TEXT_MARGIN] in old for place in places)


def _ways_from(old: Any, new: Any) -> Iterator[tuple[Patch | None, _View]]:
    patch = diff(old, new)
    yield patch, None
    if patch is None or type(new) is dict:
        return
    if type(new) is not list:
        if quoting := _one_within_the_other(old, new):
            yield quoting, None
    elif any(map(_is_removal, (new[0], new[len(new) // 4], new[-1]))):
        yield diff(_through(_REMOVALS, old), new), _REMOVALS
    elif isinstance(patch, Splice) and len(patch.pieces) > _MANY_PIECES:
        # A filtered list would take a piece for every few items.
        kept = set(map(encode, new))
        flags = zlib.compress(bytes(encode(item) in kept for item in old))
        yield diff(_through(flags, old), new), flags


def _one_within_the_other(old: Any, new: Any) -> Splice | None:
    """For a text that is quoted in a prompt, or for an extract of one."""
    core = min(old, new, key=len)[_TEXT_MARGIN:-_TEXT_MARGIN]
    in_old, in_new = old.find(core), new.find(core)
    if in_old < 0 or in_new < 0:
        return None
    return Splice([Add(new[:in_new]), Keep(in_old, in_old + len(core)), Add(new[in_new + len(core) :])])


def _is_removal(item: Tree) -> bool:
    return type(item) is dict and item.get(TAG) == "remove"


def _through(view: _View, items: list[Tree]) -> list[Tree]:
    if isinstance(view, bytes):
        return list(compress(items, zlib.decompressobj().decompress(view, len(items) + 1)))
    # To rewrite a history, a node removes each of its messages and then adds them again.
    ids = [item.get("id") for item in items if type(item) is dict]
    return [*({TAG: "remove", "content": "", "id": each} for each in ids), *items]


def _expand(tree: Any, field: Callable[[str], Tree]) -> Any:
    if type(tree) is list:
        return [_expand(item, field) for item in tree]
    if type(tree) is not dict:
        return tree
    if tree.get(TAG) != _REFERENCE:
        return {key: _expand(item, field) for key, item in tree.items()}
    (name, *path), patch, view = tree["v"]
    source: Any = field(name)
    for key in path:
        source = source[key]
    if view is not None:
        source = _through(view, source)
    return source if patch is None else apply(source, _as_patch(_expand(patch, field)))


def _as_patch(tree: Tree) -> Patch:
    patch: Patch = msgspec.convert(tree, Patch)
    return patch
