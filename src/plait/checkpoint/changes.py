"""Patches retold for people: where in a field something changed, how, and to what."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from plait.checkpoint.patches import (
    Add,
    Append,
    Delete,
    EditItem,
    EditKeys,
    EditPairs,
    Keep,
    Patch,
    Set,
    Splice,
    apply,
    diff,
)
from plait.codec import TAG, Tree
from plait.codec.readable import readable

Path = tuple[str | int, ...]
_Show = Callable[[Tree], Tree]


@dataclass(frozen=True, slots=True)
class Change:
    """`path` starts with the field. A removal's index is in the old list, any other in the new one."""

    path: Path
    kind: Literal["set", "delete", "append", "insert", "remove"]
    value: Tree = None


def describe(path: Path, old: Tree, patch: Patch, show: _Show = readable) -> Iterator[Change]:
    """The changes that `patch` makes to `old`. `show` turns a part of either into what people see."""
    if isinstance(patch, Delete):
        yield Change(path, "delete")
    elif isinstance(patch, Set):
        yield Change(path, "set", show(patch.tree))
    elif isinstance(patch, Append):
        yield Change(path, "append", show(patch.tail))
    elif show is readable and _reaches_into_packing(old, patch):
        before, after = readable(old), readable(apply(old, patch))
        yield from describe(path, before, diff(before, after) or Set(after), _as_it_is)
    elif isinstance(patch, EditKeys) and isinstance(old, dict):
        for key, inner in patch.patches.items():
            yield from describe((*path, key), old.get(key), inner, show)
    elif isinstance(patch, Splice) and isinstance(old, list):
        yield from _describe_splice(path, old, patch, show)
    else:
        yield Change(path, "set", show(apply(old, patch)))


def _reaches_into_packing(old: Tree, patch: Patch) -> bool:
    """Whether the patch's paths follow how a value is stored, which would mean nothing to a reader."""
    if isinstance(patch, EditKeys) and isinstance(old, dict):
        return TAG in old or TAG in patch.patches
    return isinstance(patch, EditPairs)


def _describe_splice(path: Path, old: list[Tree], splice: Splice, show: _Show) -> Iterator[Change]:
    removed = _removed_spans(splice, len(old))
    if removed is None:
        yield Change(path, "set", show(apply(old, splice)))
        return
    for span in removed:
        yield Change((*path, span.start), "remove", show(old[span.start : span.stop]))
    position = 0
    for piece in splice.pieces:
        match piece:
            case Keep(start, stop):
                position += stop - start
            case EditItem(index, patch):
                yield from describe((*path, position), old[index], patch, show)
                position += 1
            case Add(items) if piece is splice.pieces[-1]:
                yield Change(path, "append", show(items))
            case Add(list(items)):
                yield Change((*path, position), "insert", show(items))
                position += len(items)


def _removed_spans(splice: Splice, old_length: int) -> list[range] | None:
    """The parts of the old list that no piece uses, or None if the pieces reorder or repeat its items."""
    gaps = []
    used_upto = 0
    for piece in splice.pieces:
        if isinstance(piece, Add):
            continue
        if isinstance(piece, Keep):
            start, stop = piece.start, piece.stop
        else:
            start, stop = piece.index, piece.index + 1
        if start < used_upto:
            return None
        gaps.append(range(used_upto, start))
        used_upto = stop
    gaps.append(range(used_upto, old_length))
    return [gap for gap in gaps if gap]


def _as_it_is(tree: Tree) -> Tree:
    return tree
