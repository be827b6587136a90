"""A compiled graph as a node.

A subgraph starts from a copy of its parent's state, so its final state holds what the parent already
has. Handing that back through a reducer would add it twice. The parent gets the subgraph's own work
instead, in the form that the two schemas call for. `_rule_for` picks it for each field, when compiling.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from plait.drivers import both_modes, current_driver
from plait.engine.context import RunContext, current_task
from plait.engine.copying import copy_containers
from plait.engine.fields import FieldSpec, Rejected, equal, extends
from plait.engine.layout import PREVIOUS, Layout, RootLayout
from plait.engine.outcomes import Done, Values, Write
from plait.engine.plan import Program
from plait.engine.results import SubgraphResult
from plait.engine.sends import SubgraphSend, with_additions
from plait.errors import InvalidUpdateError
from plait.graph.config import read_config
from plait.graph.requests import execute_watched
from plait.reducers import is_message
from plait.types import Overwrite, Send


class _Rule(Enum):
    """What the parent gets for a field that the subgraph has written."""

    FINAL_VALUE = auto()  # the parent has no reducer
    LAST_WRITE = auto()  # only the parent has one
    EACH_WRITE = auto()  # they have the same one
    TRANSLATED = auto()  # each has its own, which may or may not do the same


def _rule_for(inner: FieldSpec, outer: FieldSpec) -> _Rule:
    if outer.reducer is None:
        return _Rule.FINAL_VALUE
    if inner.reducer is None:
        return _Rule.LAST_WRITE
    return _Rule.EACH_WRITE if inner.reducer == outer.reducer else _Rule.TRANSLATED


def _rewrites_history(writes: Sequence[object], final: object) -> bool:
    """Whether these writes removed or replaced messages, as a summary does.

    Beside other tasks that must stay the subgraph's own affair. In the parent it would erase the replies
    that they add in the same step, or fail on a message that one of them has removed already.
    """
    for write in writes:
        if type(write) is Overwrite:
            if isinstance(final, list) and final and all(is_message(item) and item.id for item in final):
                return True
        elif any(is_message(item) and item.type == "remove" for item in _listed(write)):
            return isinstance(final, list) and all(map(is_message, final))
    return False


def _new_messages(given: object, final: object) -> list[object]:
    """Those that the subgraph has added or changed."""
    before = {item.id: item for item in _listed(given) if is_message(item)}
    return [item for item in _listed(final) if is_message(item) and before.get(item.id) != item]


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


class SubgraphNode:
    def __init__(self, program: Program, outer: Layout) -> None:
        self.program, self.inner, self.outer = program, program.plan.layout, outer
        shared = [name for name in self.inner.fields if name in outer.fields]
        self.rules = {name: _rule_for(self.inner.specs[name], outer.specs[name]) for name in shared}
        # An entrypoint, or a graph whose state has another shape, is to its parent just a function.
        self.is_opaque = PREVIOUS in self.inner.fields or (
            isinstance(self.inner, RootLayout) != isinstance(outer, RootLayout)
        )

    def on_send(self, send: Send, seen: Sequence[Values]) -> SubgraphSend:
        reduced = [write for write in self._given(send.arg).items() if self.outer.specs[write[0]].reducer]
        return with_additions(send, reduced, seen)

    def _given(self, value: object) -> Values:
        """The shared fields that an input has a value for."""
        try:
            writes = [] if self.is_opaque else self.inner.declared(value, self.program.name, quiet=True)
        except InvalidUpdateError:  # the subgraph reports it, when it is given that input
            return {}
        return {name: item for name, item in writes if name in self.rules and name in self.inner.inputs}

    @both_modes
    async def run(self, value: object) -> object:
        task, given = current_task(), self._given(value)
        settings, enclosing, parent = read_config(self.program, None)
        executor = task.run.executor.for_subgraph(task)
        run = RunContext(self.program, settings, {}, current_driver(), executor, enclosing, parent)
        if run.keeps_state and task.send is None:
            value = self._in_place_of_its_own(value)
        values, _, written = await execute_watched(run, value, lists_writes=True)
        if self.is_opaque:
            return self.inner.output(self.inner.as_seen(values))

        # For each field that the subgraph inherited, the writes that its input added to the parent's value.
        additions: Mapping[str, Sequence[object]] = dict.fromkeys(given, ())
        if isinstance(task.send, SubgraphSend):
            additions = task.send.additions
        elif task.send:  # it came with the run's input, so no node has seen the state for it
            additions = self.on_send(task.send, [task.position.values]).additions

        finals = [
            (name, values[name]) for name in self.inner.outputs if name in self.rules and name in values
        ]
        writes: list[Write] = []
        for name, final in finals:
            own = [item for field, item in written if field == name]
            if name in additions and self.rules[name] is not _Rule.FINAL_VALUE:
                if len(task.position.frontier) > 1 and _rewrites_history(own, final):
                    own = [_new_messages(given.get(name), final)]
                else:
                    own = self._own_work(name, given.get(name), own, final)
                handed = [*additions[name], *own]
            elif run.keeps_state and name not in given and self.rules[name] is _Rule.EACH_WRITE:
                handed = own  # the final value holds the work of earlier calls too
            elif own or (name in given and self.rules[name] is not _Rule.FINAL_VALUE):
                handed = [final]  # none of it came from the parent
            else:
                handed = []
            writes += [(name, item) for item in handed]
        shown = self.outer.update_of([final for final in finals if final[0] not in task.run.hidden])
        return SubgraphResult(writes, shown)

    def _in_place_of_its_own(self, state: object) -> object:
        """A subgraph that keeps its state already holds the items that it has added to a shared field."""
        if not isinstance(state, dict) or isinstance(self.inner, RootLayout):
            return state
        replaced = {
            name: Overwrite(copy_containers(state[name]))
            for name, rule in self.rules.items()
            if name in state and rule in (_Rule.EACH_WRITE, _Rule.TRANSLATED)
            if not self.inner.specs[name].holds_messages  # those are known by their ids
        }
        return state | replaced

    def _own_work(self, name: str, given: object, own: list[object], final: object) -> list[object]:
        """The writes that take the parent's field from `given` to where the subgraph took its own."""
        rule = self.rules[name]
        if not own or rule is _Rule.EACH_WRITE:
            return own
        appended = None
        if isinstance(final, list) and isinstance(given, list) and extends(final, given):
            appended = final[len(given) :]
        if rule is _Rule.LAST_WRITE:
            # Without a reducer, a node adds to a list by returning all of it.
            if appended and self._leads_to(name, given, [appended], final):
                return [appended]
            return [final]

        candidates: list[list[object]] = [own, [final], [appended]] if appended else [own, [final]]
        for candidate in candidates:
            if self._leads_to(name, given, candidate, final):
                return candidate
        # A removal means nothing to a reducer that does not know messages.
        return [Overwrite(final)] if self.inner.specs[name].holds_messages else own

    def _leads_to(self, name: str, start: object, writes: list[object], final: object) -> bool:
        trial, spec = Done("__trial__"), self.outer.specs[name]
        try:
            prepared = [(trial, spec.prepare(write)) for write in writes]
            return equal(self.outer.fields[name].update(start, prepared, tentative=True), final)
        except (Rejected, NotImplementedError, ValueError):  # they are not of a kind that it takes
            return False
