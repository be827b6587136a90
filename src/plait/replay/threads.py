"""Replaying a whole thread: each of its runs and branches, in the order in which they were written."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator
from contextvars import Context
from copy import copy
from typing import NoReturn, cast

from plait.drivers import BLOCKING, run_blocking
from plait.engine.context import RunContext
from plait.engine.executor import LOCAL
from plait.engine.layout import PREVIOUS
from plait.engine.plan import Program
from plait.errors import PlaitError, PlaitWarning, suggest
from plait.graph.config import merge_configs, read_config
from plait.graph.specs import BuiltProgram
from plait.replay.guards import guarded
from plait.replay.player import Player
from plait.replay.recording import Recording, Step
from plait.replay.reports import Differs, Finding, Lacking, Report, Stop
from plait.replay.session import Options, Session
from plait.replay.subgraphs import SubgraphPlayer
from plait.streams.task_config import CURRENT_CONFIG, langchain_config_var
from plait.types import START, Config


class UnknownNodeError(PlaitError, ValueError):
    """A name that was given as live belongs to no node."""


def replay_recording(recording: Recording, graph: Program, options: Options) -> Report:
    """Takes the recorded steps with today's graph, up to the first that differs."""
    check_live_names(graph, options.live)
    session = Session(recording, options)
    isolated = copy(graph)
    isolated.checkpointer, isolated.confine = None, lambda store, cache: (store, None)

    def replay() -> None:
        if config_var := langchain_config_var():
            config_var.set(CURRENT_CONFIG)
        with guarded(session), warnings.catch_warnings():
            warnings.simplefilter("ignore", PlaitWarning)  # the run itself has given them
            run_blocking(_Thread(session, isolated).replay())

    Context().run(replay)  # so that it is no part of a run or a trace in which it may have been called
    return session.report


def check_live_names(graph: Program, live: Collection[str]) -> None:
    """A `@task`, or a graph that a node calls, is not known until it runs. So a path is never refused."""
    known = set(_node_names(graph, ""))
    is_functional = PREVIOUS in graph.plan.layout.fields
    for name in live:
        if name not in known and not is_functional and "/" not in name:
            raise UnknownNodeError(
                f"The graph has no node {name!r} to run live. {suggest(name, known)} "
                "Name a task, or a node of a graph that a node calls, by its path: outer/inner."
            )


def _node_names(program: Program, path: str, above: tuple[Program, ...] = ()) -> Iterator[str]:
    for name, node in program.plan.nodes.items():
        if name != START:
            yield from (name, path + name)
            if node.subgraph and node.subgraph not in above:
                yield from _node_names(node.subgraph, f"{path}{name}/", (*above, program))


class _MissingContext:
    """Stands for the context of a run that had one. Code that never reads it does not need it."""

    def _refuse(self, *_: object) -> NoReturn:
        raise Lacking("The code reads the run's context, which a thread does not hold. Give the replay one.")

    def __getattribute__(self, name: str) -> object:
        if name.startswith("__") or name == "_refuse":
            return object.__getattribute__(self, name)
        return self._refuse()

    __getitem__ = __contains__ = __iter__ = __eq__ = __str__ = __format__ = _refuse
    __hash__ = object.__hash__


class _Thread:
    def __init__(self, session: Session, graph: Program) -> None:
        self._session, self._graph, self._report = session, graph, session.report
        self._steps = session.recording.steps[""]
        self._player = Player(session, self._new_run(self._steps[0]), SubgraphPlayer)

    def _new_run(self, step: Step) -> RunContext:
        """A thread keeps the plain values of a run's config, without saying in which part they were."""
        session, graph = self._session, copy(self._graph)
        thread_id, options = session.recording.thread_id, session.options
        recorded = {"metadata": step.metadata, "configurable": {**step.metadata, "thread_id": thread_id}}
        config = merge_configs(graph.config, recorded, options.config)
        config.pop("callbacks", None)
        graph.config = None
        settings = read_config(graph, cast(Config, config)).settings
        run = RunContext(graph, settings, {"context": options.context}, BLOCKING, LOCAL)
        if options.context is None and step.run and step.run.had_context:
            run.context = _MissingContext()
        return run

    async def replay(self) -> None:
        session, steps = self._session, self._steps
        followers = {step.parent: step for step in steps if step.source == "loop"}
        if untracked := self._graph.plan.layout.untracked:
            session.doubt(f"The untracked field {min(untracked)!r} is never stored, which may be the cause.")
        try:
            for index, step in enumerate(steps):
                if index == 0 or step.writer != steps[index - 1].writer:
                    self._start_run(step)
                following = followers.get(step.id)
                await self._play(step, following)
                if step.next and following is None:
                    await self._play_open_step(step)
        except Differs as difference:
            self._report.difference = _finding(difference)
        self._conclude()

    def _start_run(self, step: Step) -> None:
        session = self._session
        session.has_notes = step.run is not None
        takes_context = isinstance(self._graph, BuiltProgram) and self._graph.builder.context_schema
        if step.run is None and takes_context and session.options.context is None:
            session.doubt(
                "The run may have had a context, which a thread does not hold. Give the replay one."
            )
        self._player.run = self._new_run(step)

    async def _play(self, step: Step, following: Step | None) -> None:
        try:
            await self._player.play(step, following)
        except Lacking as gap:
            self._note_gap(gap)
            self._player.at = None

    async def _play_open_step(self, step: Step) -> None:
        try:
            await self._player.play_open_step(step)
        except Lacking as gap:
            self._note_gap(gap)
        self._player.at = None  # live code has had the state, and may have changed it

    def _note_gap(self, gap: Lacking) -> None:
        self._report.gaps.append(_finding(gap))
        if self._session.unrecorded or self._session.left_out:
            self._session.doubt(
                "Private fields were not kept up to date across that gap, which may be the cause."
            )

    def _conclude(self) -> None:
        session, report = self._session, self._report
        report.steps = len(session.checked)
        if report.difference:
            doubts = session.doubts | session.step_doubts
            report.gaps += [Finding(report.difference.place, doubt) for doubt in doubts]
            report.verdict = "incomplete" if doubts else "differs"
            return
        if not report.steps and not report.gaps:
            report.gaps.append(
                Finding(self._player.place_of(self._steps[-1]), "The thread holds no step to replay.")
            )
        if report.gaps:
            report.verdict = "incomplete"
        callers = {
            name.partition("|")[0].partition(":")[0]
            for name in session.recording.steps.keys() - session.entered
        }
        if callers:
            session.note(
                f"The graphs called inside {', '.join(map(repr, sorted(callers)))} gave their recorded results."
            )
        if unmet := sorted(set(session.options.live) - session.live_names_met):
            session.note(f"{', '.join(map(repr, unmet))} did not run in this thread.")


def _finding(stop: Stop) -> Finding:
    assert stop.place
    return Finding(stop.place, stop.message, stop.diff)
