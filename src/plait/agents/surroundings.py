"""Two places that built-in middleware reaches and the six hooks do not: before the input, and around every node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeAlias

from plait.engine.context import TaskContext, current_task
from plait.engine.plan import Action, Plan

AroundNode: TypeAlias = Callable[[TaskContext], AbstractContextManager[None]]


def surround(plan: Plan, middleware: Sequence[object]) -> None:
    """A middleware's `_screen_input` becomes one of the layout's screens, and its `_around_node` encloses each node."""
    for item in middleware:
        if screen := getattr(item, "_screen_input", None):
            plan.layout.screens.append(screen)
        if around := getattr(item, "_around_node", None):
            for node in plan.nodes.values():
                node.action = _within(around, node.action)


def _within(around: AroundNode, action: Action) -> Action:
    def blocking(value: object) -> object:
        with around(current_task()):
            return action.blocking(value)

    async def awaiting(value: object) -> object:
        with around(current_task()):
            return await action.awaiting(value)

    return Action(blocking, awaiting)
