"""Checking a reducer for the faults that show only under retries and parallel updates."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import islice, permutations, product
from typing import Any, Literal, TypeAlias, get_args

Property: TypeAlias = Literal["pure", "idempotent", "order_insensitive", "no_duplication"]
Reducer: TypeAlias = Callable[[Any, Any], Any]

MAX_EXAMPLES = 30  # the number of combinations grows with its cube

_SAMPLES: tuple[list[Any], ...] = (
    [[], ["a"], ["b"], ["a", "c"]],
    [{}, {"a": 1}, {"b": 2}, {"a": 3}],
    [set(), {"a"}, {"b"}, {"a", "c"}],
    [0, 1, 2, 5],
    ["", "a", "b", "ac"],
)


@dataclass(frozen=True)
class ReducerReport:
    """For each property that does not hold, a counterexample. True if all of them hold."""

    counterexamples: dict[Property, str]

    def __bool__(self) -> bool:
        return not self.counterexamples

    def __str__(self) -> str:
        found = self.counterexamples
        return "\n".join(
            f"{name}: NO. {found[name]}" if name in found else f"{name}: yes" for name in get_args(Property)
        )


def check_reducer(
    reducer: Reducer,
    examples: Iterable[Any] | None = None,
    *,
    updates: Iterable[Any] | None = None,
    require: Property | Collection[Property] = (),
) -> ReducerReport:
    """Try `reducer` on every combination of `examples`, each as the current value and as an update.

    - pure: it changes neither argument.
    - idempotent: an update applied twice gives what it gives once.
    - order_insensitive: two parallel updates give the same value in either order.
    - no_duplication: two parallel nodes that each return the whole value with their own change do not repeat it.

    Without examples, small lists, dicts, sets, numbers or strings are used, whichever it accepts first.
    Give `updates` if they are of another type than the value, such as single items for a list.
    Few reducers have all four properties; `require` raises `AssertionError` if one that you need is missing.

    >>> import operator
    >>> from plait.testing import check_reducer
    >>> sorted(check_reducer(operator.add, require="pure").counterexamples)
    ['idempotent', 'no_duplication', 'order_insensitive']
    """
    required = {require} if isinstance(require, str) else set(require)
    if unknown := required.difference(get_args(Property)):
        raise ValueError(f"Unknown property {min(unknown)!r}. Choose from {', '.join(get_args(Property))}.")
    if examples is None and updates is not None:
        raise ValueError("With `updates`, also give `examples` of the values that they are applied to.")
    values = (
        _samples_for(reducer)
        if examples is None
        else _usable("examples", examples, 2 if updates is None else 1)
    )
    found: dict[Property, str] = {}
    for name, counterexample in _faults(
        reducer, values, values if updates is None else _usable("updates", updates, 2)
    ):
        found.setdefault(name, counterexample)
    report = ReducerReport(found)
    if found.keys() & required:
        raise AssertionError(f"{getattr(reducer, '__name__', reducer)} lacks a required property.\n{report}")
    return report


def _usable(argument: str, given: Iterable[Any], fewest: int) -> list[Any]:
    items = list(islice(given, MAX_EXAMPLES + 1))
    if not fewest <= len(items) <= MAX_EXAMPLES:
        raise ValueError(f"check_reducer takes from {fewest} to {MAX_EXAMPLES} {argument}.")
    for item in items:
        if deepcopy(item) != item:  # every property would seem to fail
            raise ValueError(
                f"{item!r:.80} in `{argument}` does not equal its own copy. Use values that have ==."
            )
    return items


def _samples_for(reducer: Reducer) -> list[Any]:
    for samples in _SAMPLES:
        try:
            for current, update in product(samples, repeat=2):
                reducer(deepcopy(current), deepcopy(update))
        except Exception:
            continue
        return samples
    raise ValueError(
        "The reducer accepts none of the built-in samples. Pass a few values of its type as `examples`."
    )


def _fold(reducer: Reducer, current: Any, *updates: Any) -> Any:
    for update in updates:
        try:
            current = reducer(deepcopy(current), deepcopy(update))
        except Exception as error:
            error.add_note(f"While check_reducer was trying reducer({current!r}, {update!r}).")
            raise
    return current


def _faults(
    reducer: Reducer, values: Sequence[Any], updates: Sequence[Any]
) -> Iterator[tuple[Property, str]]:
    fold = partial(_fold, reducer)
    for current, update in product(values, updates):
        once, twice = fold(current, update), fold(current, update, update)
        mine, theirs = deepcopy(current), deepcopy(update)
        reducer(mine, theirs)
        if mine != current or theirs != update:
            yield "pure", f"reducer({current!r}, {update!r}) left its arguments as {mine!r} and {theirs!r}."
        if once != twice:
            yield (
                "idempotent",
                f"From {current!r}, {update!r} once gives {once!r}, but twice gives {twice!r}.",
            )
    for current, (first, second) in product(values, permutations(updates, 2)):
        one_way, other_way = fold(current, first, second), fold(current, second, first)
        if one_way != other_way:
            yield (
                "order_insensitive",
                f"From {current!r}, {first!r} then {second!r} gives {one_way!r}, but the reverse gives {other_way!r}.",
            )
        wholes = fold(current, first), fold(current, second)
        try:
            merged, grows = fold(current, *wholes), _size(fold(current, wholes[0])) > _size(wholes[0])
        except Exception:  # a reducer that refuses a whole value cannot repeat it
            continue
        if grows and merged != one_way:
            yield (
                "no_duplication",
                f"From {current!r}, nodes that return {wholes[0]!r} and {wholes[1]!r} give {merged!r}, "
                f"not {one_way!r}.",
            )


def _size(value: Any) -> float:
    """Grows when anything inside `value` is counted again."""
    if isinstance(value, int | float):
        return abs(value)
    if isinstance(value, Mapping):
        return sum(1 + _size(item) for item in value.values())
    if isinstance(value, Collection):
        return len(value)
    return _size(getattr(value, "__dict__", 1))
