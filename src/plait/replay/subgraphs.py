"""Replaying a graph that a task calls, from the steps that the thread holds for that call."""

from __future__ import annotations

from plait.engine.context import RunContext
from plait.engine.executor import LocalExecutor
from plait.engine.position import Start
from plait.replay.player import Player
from plait.replay.recording import Step
from plait.replay.reports import Lacking, Unfinished
from plait.replay.stepping import Stepper


class SubgraphPlayer(LocalExecutor):
    """Plays all the graph's steps as its run begins, so that the run then has only to hand back the result."""

    def __init__(self, outer: Stepper) -> None:
        self._outer, self._session = outer, outer.session

    async def begin(self, run: RunContext, start: Start) -> Start:
        steps = self._recorded_call(run)
        player = Player(self._session, run, SubgraphPlayer)
        # A command that came while the subgraph was paused has changed the state that it was first given.
        if not self._outer.commands and steps[0].called_from == self._outer.start.id:
            player.live_input = run.input_writes
        run.observers = ()
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            await player.play(step, following if following and following.source == "loop" else None)
        if steps[-1].next:
            await player.play_open_step(steps[-1])
            raise Unfinished
        return Start(player.position, written=player.written)

    def _recorded_call(self, run: RunContext) -> list[Step]:
        """The steps from the call's input to its last, on the branch that counted."""
        if run.parent is None:
            raise Lacking(f"The code runs the graph {run.program.name!r} on a thread of its own.")
        namespace, led_to, last = "|".join(run.namespace), self._outer.led_to, None
        for step in self._session.recording.steps.get(namespace, ()):
            is_in_time = led_to is None or step.created <= led_to.created
            if is_in_time and (step.called_from, step.caller) == (self._outer.start.id, run.parent.id):
                last = step
        if last is None and run.program.checkpointer is False:
            raise Lacking(
                f"The graph in {run.parent.node.name!r} has checkpointer=False, so its steps are not stored."
            )
        if last is None and led_to is None:
            raise Unfinished
        if last is None:
            raise Lacking(f"The thread does not hold the steps of the graph in {run.parent.node.name!r}.")
        steps = [last]
        while steps[-1].source != "input" and (
            parent := self._session.steps.get((namespace, steps[-1].parent))
        ):
            steps.append(parent)
        return steps[::-1]
