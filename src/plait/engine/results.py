"""Reading what a node returned: a dict, a `Command`, a `Send`, or a list of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from plait.engine.context import TaskContext
from plait.engine.evidence import CHOSE
from plait.engine.outcomes import NOTHING, Done, ToParent, Write, quickly
from plait.engine.scheduler import Target
from plait.errors import ParentCommand
from plait.types import END, Command, Send


@dataclass
class SubgraphResult:
    """The writes that a subgraph hands to its parent, and the output to show in their place."""

    writes: list[Write]
    shown: object


def read_result(task: TaskContext, result: object) -> Done | ToParent:
    """The targets in it are the node's own choice, and have not been checked yet."""
    layout, name = task.run.layout, task.node.name
    raw: list[Write] = []
    goto: list[Target] = []
    leaving: list[Command[str]] = []
    shown: object = NOTHING
    if type(result) is dict:
        raw = layout.declared(result, name)
    elif type(result) is SubgraphResult:
        raw, shown = result.writes, result.shown
    elif result is not None:
        for part in _parts(result):
            if isinstance(part, Send):
                goto.append(part)
            elif not isinstance(part, Command):
                raw += layout.declared(part, name)
            elif part.graph == Command.PARENT:
                leaving.append(_for_parent(task, part))
            else:
                goto += as_list(part.goto)
                if part.update is not None:
                    raw += layout.declared(part.update, name)
    if task.pushed:
        raw = [*task.pushed, *raw]

    writes = layout.prepare(raw) if raw else raw
    if leaving:
        return ToParent(leaving, writes)
    if goto and task.run.cursor:
        task.note(CHOSE, len(goto) - goto.count(END))
    return quickly(Done, (name, writes, goto, task.place, None, task.input, raw, shown, task.interrupts))


def _parts(result: object) -> list[object]:
    """A list is several results only if it holds a command. Otherwise it is one update."""
    if isinstance(result, list | tuple) and any(isinstance(item, Command) for item in result):
        return [part for part in result if part is not None]
    return [result]


def _for_parent(task: TaskContext, command: Command[str]) -> Command[str]:
    """A handoff often passes the whole state on. The subgraph's private and computed fields stay behind."""
    if not isinstance(command.update, dict):
        return command
    run = task.run
    staying = run.hidden | run.layout.managed
    if run.parent:
        staying -= run.parent.run.hidden
    return replace(
        command, update={name: item for name, item in command.update.items() if name not in staying}
    )


def as_own_commands(handoff: ParentCommand) -> list[Command[str]]:
    """A subgraph's commands to its parent, as the result of the parent's node."""
    return [Command(update=command.update, goto=command.goto) for command in handoff.args]


def as_list(targets: object) -> Sequence[Target]:
    """One target or several, as nodes and routers may give them."""
    if isinstance(targets, list | tuple):
        return targets
    if isinstance(targets, set):
        return sorted(targets)
    return [targets]  # type: ignore[list-item]  # `checked_targets` refuses whatever is not one
