"""Checking constructor arguments, in the same words for every built-in."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from typing import Any, TypeAlias

from langchain_core.tools import BaseTool

from plait.errors import InvalidGraphError, is_invalid_resume

ErrorFilter: TypeAlias = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], bool]
Tools: TypeAlias = Iterable[BaseTool | str]

# Two letters swapped in "refund" are alike enough, and "send_email" and "read_email" are not.
_ALIKE = 0.82


def check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise InvalidGraphError(f"Invalid {name}: must be {' or '.join(map(repr, choices))}, got {value!r}.")


def check_at_least(lowest: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= lowest:
            raise InvalidGraphError(f"{name} must be >= {lowest}, got {value!r}.")


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value > 0:
            raise InvalidGraphError(f"{name} must be greater than 0, got {value!r}.")


def check_some(what: str, **values: object) -> None:
    if all(value is None for value in values.values()):
        raise InvalidGraphError(f"At least one {what} must be specified: {' or '.join(values)}.")


def tool_names(tools: Tools) -> list[str]:
    if isinstance(tools, str | BaseTool):
        name = getattr(tools, "name", tools)
        raise InvalidGraphError(f"Expected a list of tools or tool names. Write [{name!r}].")
    return [tool if isinstance(tool, str) else getattr(tool, "name", None) or tool.__name__ for tool in tools]  # type: ignore[attr-defined]


def check_spelling(named: Collection[str], tools: Collection[str], way_out: str) -> None:
    """A name that no tool has may be that of one added later. One that is nearly a tool's leaves it unguarded."""
    others = {name.casefold(): name for name in tools if name not in named}
    for name in sorted(set(named).difference(tools)):
        if nearest := get_close_matches(name.casefold(), others, n=1, cutoff=_ALIKE):
            raise InvalidGraphError(
                f"The agent has no tool {name!r}. Did you mean {others[nearest[0]]!r}? If not, {way_out}."
            )


class ToolScope:
    """The tools that a wrapper applies to. None means all of them."""

    def __init__(self, tools: Tools | None) -> None:
        given = tools if tools is None or isinstance(tools, str | BaseTool) else list(tools)
        self.names = None if given is None else frozenset(tool_names(given))
        self._typed = [name for name in given or () if isinstance(name, str)]

    def check_spelling(self, tools: Collection[str]) -> None:
        check_spelling(self._typed, tools, "give the tool itself in place of its name")

    def __contains__(self, name: str) -> bool:
        return self.names is None or name in self.names


def matches(error: Exception, wanted: Any) -> bool:
    """A bad answer to an interrupt never matches: it must reach whoever gave it."""
    if is_invalid_resume(error):
        return False
    if isinstance(wanted, type | tuple | list):
        return isinstance(error, tuple(wanted) if isinstance(wanted, list) else wanted)
    return bool(wanted(error))
