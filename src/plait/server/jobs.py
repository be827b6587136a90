"""A run that came over HTTP, as a job: the same on a replica and on a Temporal worker."""

from __future__ import annotations

import logging
from typing import Any, cast

import msgspec

from plait.codec import Tree, decode, unpack
from plait.drivers import loop_driver
from plait.graph.requests import RunArguments
from plait.runs.attempt import Attempt, Standing
from plait.runs.claims import Claim
from plait.runs.fence import Ending
from plait.runs.formats import Outcome
from plait.server.carryover import what_is_left
from plait.server.encoding import to_json
from plait.server.endings import ending_of
from plait.server.graphs import Graph, Graphs
from plait.server.protocol.recording import MODES, PROTOCOL, AddEvent, recording
from plait.server.specs import Given, RunSpec
from plait.server.stream_format import StreamFormat
from plait.server.tables import from_text
from plait.types import StreamMode

log = logging.getLogger("plait.server")


_decode_spec = msgspec.json.Decoder(RunSpec).decode
_decode_given = msgspec.json.Decoder(Given).decode


class HttpJob:
    def __init__(self, graphs: Graphs, claim: Claim) -> None:
        self._graphs, self._claim = graphs, claim
        given = _decode_given(claim.given) if claim.given else Given()
        self.spec = msgspec.structs.replace(
            _decode_spec(claim.request), input=given.input, command=given.command
        )
        self._carryover = given.carryover
        self._format = StreamFormat(from_text(claim.run.stream_modes))

    async def execute(self, attempt: Attempt) -> Tree:
        spec, claim, journal = self.spec, self._claim, attempt.journal

        def record(namespace: tuple[str, ...], mode: str, data: object) -> None:
            if mode == "messages" and not namespace and self._format.has_plain_tokens:  # nearly all events
                journal.add_event(mode, self._format.token(data))
                return
            for name, payload in self._format.events(namespace, mode, data):
                journal.add_event(name, to_json(payload))

        async with self._graphs.open(spec.graph_id, spec.config) as graph:
            self._format.hide_fields_of(graph)
            if spec.modes and _is_taken_up(claim):
                journal.add_event("metadata", to_json({"run_id": spec.run_id, "attempt": claim.run.attempt}))
            if carryover := self._carryover:
                for part in carryover.parts:
                    record(*self._spelt_out(unpack(decode(part), "A stream part")))
                if carryover.outcome:
                    msgspec.msgpack.decode(carryover.outcome, type=Outcome).value()  # raises its failure
                    return None
                if carryover.started and not attempt.fence.begun:
                    left = await loop_driver().call(what_is_left, graph, spec, carryover.bookmark)
                    if left is None:
                        return None
                    spec = left
            await self._call(attempt, graph, spec, record)
        return None

    async def _call(self, attempt: Attempt, graph: Graph, spec: RunSpec, record: AddEvent) -> None:
        config, arguments = spec.config, cast("RunArguments", spec.options)
        if PROTOCOL in spec.modes:
            if (
                spec.command
                and isinstance(answers := spec.command["resume"], dict)
                and not attempt.fence.begun
            ):
                record((), "protocol/input.answered", {"data": {"interrupt_ids": list(answers)}})
            arguments |= {"version": "v3", "stream_mode": MODES}
            async with recording(record, graph.stream_transformers) as on_event:
                await attempt.call(graph, spec.value, config, arguments, on_event)
            return
        if "events" in spec.modes:
            from plait.server.callback_events import EventRecorder

            recorder = EventRecorder(lambda event: record((), "events", event))
            config = {**config, "callbacks": [recorder]}
        on_part = None
        if modes := [mode for mode in spec.modes if mode != "events"]:
            arguments |= {"stream_mode": cast("list[StreamMode]", modes), "subgraphs": spec.subgraphs}
            on_part = lambda part: record(*self._spelt_out(part))  # noqa: E731
        await attempt.call(graph, spec.value, config, arguments, on_part)

    def _spelt_out(self, part: Any) -> tuple[tuple[str, ...], str, object]:
        """An item of `astream`, with a namespace even if it came without."""
        return part[0] if self.spec.subgraphs else (), part[-2], part[-1]

    def ending(self, outcome: Outcome, error: BaseException | None, standing: Standing) -> Ending:
        run = self._claim.run
        if error:
            log.error("Run %s of %r failed", run.run_id, run.graph_id, exc_info=error)
        return ending_of(run, outcome, error, standing)


def _is_taken_up(claim: Claim) -> bool:
    """Whether an earlier attempt was cut off. On Temporal, a run goes through many in the ordinary way."""
    if claim.holder is None:
        return claim.losses > 0 and not claim.lane
    return claim.run.attempt > 1
