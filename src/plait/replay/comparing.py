"""Holding a live position against the recorded step that it should equal."""

from __future__ import annotations

from collections.abc import Iterator

from plait.checkpoint.records import PackedSend
from plait.checkpoint.shadow import Shadow
from plait.codec import Tree, unpack
from plait.engine import stored
from plait.engine.context import RunContext
from plait.engine.outcomes import NOTHING, Values
from plait.engine.position import Position
from plait.engine.scheduler import name_of
from plait.replay.likeness import Mismatch
from plait.replay.recording import Step, argument_of
from plait.replay.redaction import scrubbed
from plait.replay.reports import Differs
from plait.replay.session import Session
from plait.types import END, Send


class Comparison:
    """For one graph of a replay. It keeps the live state packed, and packs again only what has changed."""

    def __init__(self, session: Session, run: RunContext) -> None:
        self._session, self._run, self._layout = session, run, run.layout
        self._namespace = "|".join(run.namespace)
        self._shadow = Shadow({})
        self._packed: Values = {}
        self._written: set[str] = set()
        self._is_redacted = session.recording.is_redacted
        self._skipped = {*session.recording.left_out.get(self._namespace, ()), *self._layout.untracked}
        self._ever_recorded = {
            name for step in session.recording.steps[self._namespace] for name in step.state
        }
        if run.program.kind == "agent":  # when these expire depends on which hooks there are
            self._skipped |= run.hidden.intersection(self._layout.ephemeral)

    def note_writes(self, position: Position) -> None:
        """For a position that is passed without being compared. A reducer may have edited a value in place."""
        self._trees(position)

    def _trees(self, position: Position) -> dict[str, Tree]:
        values, before = position.values, self._packed
        written = {name for update in position.updates for name, _ in update.writes}
        self._written |= written
        written.update(
            name for name in before | values if values.get(name, NOTHING) is not before.get(name, NOTHING)
        )
        self._shadow.update(values, written - self._layout.untracked)
        self._packed = values.copy()
        return self._shadow.trees

    def _trees_to_compare(self, position: Position, step: Step) -> dict[str, Tree]:
        """A field that differs is packed again, since a node may have edited it in place."""
        trees = self._trees(position)
        if unequal := [name for name in trees if name in step.state and step.state[name] != trees[name]]:
            self._shadow.update(position.values, unequal)
        return self._shadow.trees

    def _counts(self, name: str) -> bool:
        """A field that only one side has is no difference if it is private, or is new and was never written."""
        if name in self._skipped:
            return False
        if name not in self._layout.fields:
            return name not in self._session.private
        if name not in self._ever_recorded:
            return name in self._written and name not in self._run.hidden
        return True

    def state_mismatches(self, position: Position, step: Step) -> Iterator[Mismatch]:
        trees = self._trees_to_compare(position, step)
        for name in step.state | trees:
            if self._counts(name) and name not in self._session.options.ignore:
                recorded, live = step.state.get(name, NOTHING), trees.get(name, NOTHING)
                if recorded != live and self._is_redacted and live is not NOTHING:
                    live = scrubbed(live, ())
                yield from self._session.likeness.mismatches(name, recorded, live)

    def check_state(self, position: Position, step: Step) -> bool:
        """Raises `Differs`. Returns whether the position had to take over ids or times from the recording."""
        trees = self._trees_to_compare(position, step)
        unequal = [
            name for name in step.state | trees if step.state.get(name, NOTHING) != trees.get(name, NOTHING)
        ]
        compared = list(filter(self._counts, unequal))
        if compared and (found := list(self.state_mismatches(position, step))):
            raise Differs("The state is not the same.", found)
        # Later recorded writes refer to the recorded ids. Nobody else holds this position, so it may change.
        adopted = [(name, step.state[name]) for name in compared if name in step.state]
        position.values.update(stored.unpack_writes(adopted, self._layout))
        if unrecorded := {name: trees[name] for name in unequal if name in trees and name not in step.state}:
            self._session.unrecorded[self._namespace, step.id] = unrecorded
        return bool(adopted)

    def check_due(self, position: Position, step: Step) -> None:
        live: list[Tree] = [name_of(target) for target in position.frontier]
        if live != step.next_nodes:
            recorded: list[Tree] = [*step.next_nodes]
            raise Differs("It goes elsewhere.", [Mismatch("next", recorded or [END], live or [END])])
        if sorted(position.waiting.deferred) != sorted(step.deferred):
            waiting = Mismatch("deferred", [*step.deferred], [*position.waiting.deferred])
            raise Differs("Other deferred nodes are waiting.", [waiting])
        for target, packed in zip(position.frontier, step.next, strict=True):
            if isinstance(target, Send) and isinstance(packed, PackedSend):
                self._check_send(position, target, step, packed)
            elif isinstance(target, Send) or isinstance(packed, PackedSend):
                ways = ["an edge", "a Send"] if isinstance(target, Send) else ["a Send", "an edge"]
                raise Differs(f"{name_of(target)!r} is reached in another way.", [Mismatch("by", *ways)])

    def _check_send(self, position: Position, send: Send, step: Step, packed: PackedSend) -> None:
        live_send = stored.pack_target(send, position.values, self._layout)
        assert isinstance(live_send, PackedSend)
        recorded, live = argument_of(packed, step.state), argument_of(live_send, self._trees(position))
        if recorded == live:
            return
        if self._is_redacted:
            recorded, live = (
                scrubbed(recorded, self._session.left_out),
                scrubbed(live, self._session.left_out),
            )
        if isinstance(recorded, dict) and isinstance(live, dict):
            live = {
                name: tree
                for name, tree in live.items()
                if name not in live_send.shared or name in recorded or self._counts(name)
            }
        if found := list(self._session.likeness.mismatches(f"Send({send.node!r})", recorded, live)):
            raise Differs("A Send has another argument.", found)
        if self._run.program.kind == "agent":  # a result is found by the recorded id of its call
            send.arg = unpack(recorded)
