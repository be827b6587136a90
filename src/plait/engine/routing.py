"""Where a task goes: to the targets that it chose itself, along its edges, and as its routers say."""

from __future__ import annotations

from collections.abc import Sequence

from plait.engine.apply import apply
from plait.engine.context import IN_ROUTERS, TaskContext
from plait.engine.fields import Rejected
from plait.engine.outcomes import Done, Values, quickly
from plait.engine.plan import Plan, Router
from plait.engine.policies import call
from plait.engine.results import as_list
from plait.engine.scheduler import Target
from plait.errors import InvalidUpdateError, suggest
from plait.types import END, START, Send


class InvalidRouteError(InvalidUpdateError, ValueError):
    pass


async def route(task: TaskContext, done: Done) -> Done:
    """`done` with all of its targets. After a handled error only the handler's own count.

    If a router fails or pauses, the node's result is kept in `task.returned`. If the result itself is
    at fault, it is not.
    """
    node, plan = task.node, task.run.plan
    task.returned = None
    targets = checked_targets(plan, node.name, done.goto) if done.goto else []
    state = None
    if task.handling is None:
        targets += node.successors
        task.questions = task.subgraphs = task.subtasks = IN_ROUTERS
        for router in node.routers:
            task.returned = None
            if state is None:
                state = preview(task, done)
            view = router.read(state)
            task.returned = done
            choice = await call(router.action, view) if task.run.is_async else router.action.blocking(view)
            if type(choice) is str and choice in router.shortcuts:
                targets += router.shortcuts[choice]
            else:
                targets += _chosen_targets(plan, node.name, router, choice)

    if plan.has_subgraph_nodes:
        for place, target in enumerate(targets):
            if type(target) is Send and (on_send := plan.nodes[target.node].on_send):
                state = preview(task, done) if state is None else state
                seen = [state, task.position.values]
                if task.send and isinstance(task.send.arg, dict):  # it may be passing on an older state
                    seen.append(task.send.arg)
                targets[place] = on_send(target, seen)
    return with_targets(done, targets, state)


def with_targets(done: Done, targets: Sequence[Target], state: Values | None = None) -> Done:
    """`state` is its `preview`, if one was made."""
    node, writes, _, place, _, given, raw, shown, answered = done
    return quickly(Done, (node, writes, targets, place, state, given, raw, shown, answered))


def preview(task: TaskContext, done: Done, *, tentative: bool = False) -> Values:
    """The state with this task's writes applied, and none of its siblings'."""
    tentative = tentative or not task.alone
    after = apply(task.run.plan, task.position, (done,), ends_step=False, tentative=tentative)
    if isinstance(after, Rejected):
        raise after.error
    return after.values


def _chosen_targets(plan: Plan, source: str, router: Router, choices: object) -> list[Target]:
    targets: list[Target] = []
    for choice in as_list(choices):
        if isinstance(choice, Send) or (router.destinations is None and choice is not None):
            targets.append(choice)
        elif router.destinations is not None and choice in router.destinations:
            targets.append(router.destinations[choice])
        else:
            hint = suggest(choice, map(str, router.destinations or plan.nodes.keys() - {START}))
            raise InvalidRouteError(
                f"Router {router.name!r} after {source!r} did not return a valid destination: {choice!r}. {hint}"
            )
    return checked_targets(plan, source, targets)


def checked_targets(plan: Plan, source: str, targets: Sequence[Target]) -> list[Target]:
    """`targets` without END, after making sure that they exist."""
    found: list[Target] = []
    for target in targets:
        name = target.node if isinstance(target, Send) else target
        if isinstance(name, str) and name in plan.nodes and name != START:
            # The plan's own name is a plain string, where the target may be a member of an enum.
            found.append(target if isinstance(target, Send) else plan.nodes[name].name)
        elif target != END:
            raise InvalidRouteError(
                f"{source!r} chose to go to {name!r}, which is not a node. {plan.nearest_node(name)}"
            )
    return found
