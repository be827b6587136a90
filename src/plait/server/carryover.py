"""Working out, from its thread, what is left of a run that was under way in format 1.

Checkpoints name the run that wrote them, so they tell whether its input went in. A command leaves no
checkpoint until its step commits, so the thread was bookmarked before it, and is compared now.
"""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from plait.checkpoint.log import Log
from plait.checkpoint.records import Record
from plait.engine.loading import storage_of
from plait.engine.plan import program_at
from plait.engine.stored import COMMAND_KEY
from plait.runs.attempt import without_address
from plait.server.graphs import Graph
from plait.server.specs import Bookmark, RunSpec


def _log(graph: Graph, spec: RunSpec) -> Log:
    return Log(storage_of(graph), spec.thread_id)


def _commanded(log: Log, record: Record | None) -> int:
    saved = log.progress("", record).get(COMMAND_KEY) if record else None
    return len(saved.writes or ()) + len(saved.goto) if saved else 0


def _questions(graph: Graph, config: dict[str, Any]) -> list[str]:
    return [item.id for item in graph.get_state(config).interrupts]


def what_is_left(graph: Graph, spec: RunSpec, before: Bookmark | None) -> RunSpec | None:
    """The run to execute in place of `spec`, or None if it had already stopped at a breakpoint."""
    log = _log(graph, spec)

    def ours(record: Record) -> bool:
        return bool(record.metadata.get("run_id") == spec.run_id)

    head = log.head("")
    written = list(takewhile(ours, log.newest_first("")))
    heads = {name: log.head(name) for name in log.storage.namespaces(spec.thread_id)}
    stepped = {
        name: record
        for name, record in heads.items()
        if head and record and ours(record) and record.source == "loop"
        if not name or record.parents.get("") == head.id
    }
    if any(_at_breakpoint(graph, spec, name, record) for name, record in stepped.items()):
        return None
    committed = any(record.source in ("loop", "update") for record in written)
    if spec.input is not None and not committed:
        return spec
    config = spec.config
    if written:  # it has made its fork, if it was to make one
        config = without_address(config)
    command = None
    if spec.command is not None and before and not committed:
        command = dict(spec.command)
        if _commanded(log, head) > (before["commanded"] if head and head.id == before["head"] else 0):
            command.update(update=None, goto=[])
        if command["resume"] is not None:
            then, now = before["questions"], _questions(graph, config)
            command["resume"] = _answers_left(command["resume"], then, now) if then or not stepped else None
        if command["resume"] is None and command["update"] is None and not command["goto"]:
            command = None
    return replace(spec, input=None, command=command, config=config)


def _answers_left(resume: Any, then: list[str], now: list[str]) -> Any:
    """Tie an answer to the question it was given for: by now the node may have asked its next."""
    if isinstance(resume, dict) and not resume.keys().isdisjoint(then):
        answered = list(resume)
    else:
        resume, answered = {then[0]: resume} if len(then) == 1 else resume, then
    return None if now and set(now).isdisjoint(answered) else resume


def _at_breakpoint(graph: Graph, spec: RunSpec, namespace: str, record: Record) -> bool:
    """Carrying on from a breakpoint is how a person approves it, so a restart must not."""
    if (program := program_at(graph, namespace)) is None:
        return False
    plan, own = program.plan, not namespace
    before = plan.breakpoints((own and spec.interrupt_before) or program.interrupt_before_nodes)
    after = plan.breakpoints((own and spec.interrupt_after) or program.interrupt_after_nodes)
    return any(name in before for name in record.next_nodes) or any(
        task.node in after for task in record.finished
    )
