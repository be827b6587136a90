"""Random graphs, used in random ways. For a long run: python -m tests.replay.test_random_programs 2000"""

import sys
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import pytest

from plait.errors import PlaitError
from plait.replay.files import as_json, read_file
from plait.replay.recording import read_thread
from plait.replay.redaction import without_private
from plait.replay.session import Options
from plait.replay.threads import replay_recording
from tests.differential.building import Builder
from tests.differential.comparing import PLAIT
from tests.differential.generating import generate
from tests.differential.playing import Player
from tests.differential.programs import Route, all_nodes, render

SEEDS = [*range(40), 74, 85, 133, 143]  # the last have commands, edits and overwrites within a step
pytestmark = pytest.mark.filterwarnings("ignore::plait.errors.PlaitWarning")


def played(seed):
    program = generate(seed)
    program = replace(program, durability="sync", streams=False)
    player = Player(program, Builder(PLAIT, program.is_async))
    list(player.play())
    saver = player.graph.checkpointer
    return program, player, read_thread(saver, "t") if saver.thread_ids() else None


def replayed(recording, program, builder, live=()):
    return replay_recording(recording, builder.compile(program.graph), Options(live=live))


def assert_same(report, program):
    """A subgraph that keeps no steps is the one thing in these programs that a thread does not hold."""
    if report.difference or any("checkpointer=False" not in gap.message for gap in report.gaps):
        raise AssertionError(f"{report}\n{render(program)}")


def check_unchanged(seed, folder):
    program, _, recording = played(seed)
    if recording is None:
        return
    builder = Builder(PLAIT, program.is_async)
    assert_same(report := replayed(recording, program, builder), program)
    assert builder.calls == []

    (folder / "t.json").write_text(as_json(without_private(recording)), encoding="utf-8")
    assert replayed(read_file(folder / "t.json"), program, builder) == report

    nodes = list(all_nodes(program.graph))
    if not any(node.fails for node in nodes):  # those fail or not by what came before
        assert_same(replayed(recording, program, builder, [*paths(program.graph)]), program)


def paths(graph, above=""):
    for node in graph.nodes:
        yield above + node.name
        for inner in filter(None, (node.subgraph, node.calls)):
            yield from paths(inner, f"{above}{node.name}/")


@pytest.mark.parametrize("seed", SEEDS)
def test_unchanged_code_is_the_same(seed, tmp_path):
    check_unchanged(seed, tmp_path)


class Rerouted(Builder):
    """Each router takes its next choice."""

    def router(self, edge, graph, name):
        if isinstance(edge, Route):
            edge = replace(edge, choices=(*edge.choices[1:], edge.choices[0]))
        return super().router(edge, graph, name)


class Prepending(Builder):
    def annotations(self, graph):
        changed = {"log": Annotated[list, lambda old, new: new + old]} if "log" in graph.reduced else {}
        return super().annotations(graph) | changed


def history(player):
    """All that the graph's own checkpoints hold, as far as the actions get."""
    with suppress(PlaitError):  # the same actions may make no sense with another graph
        list(player.play())
    return [(state.values, state.next) for state in player.history()][::-1]


def check_changed(seed, kind):
    """The oracle is a real run of the changed graph. Returns whether that went another way."""
    program, player, recording = played(seed)
    if recording is None or any(node.calls or node.fails for node in all_nodes(program.graph)):
        return False  # a graph inside a recorded node is not replayed, and which sibling of a failure ends is chance
    before = [(state.values, state.next) for state in player.history()][::-1]
    if history(Player(program, kind(PLAIT, program.is_async))) == before:
        return False
    report = replayed(recording, program, kind(PLAIT, program.is_async))
    assert report.verdict != "same", render(program)
    assert report.verdict == "differs" or "checkpointer=False" in str(report)
    return True


@pytest.mark.parametrize("kind", [Rerouted, Prepending])
def test_a_changed_router_or_reducer_is_never_the_same(kind):
    seeds = [seed for seed in range(150) if "Route(" in repr(generate(seed))]
    assert sum(check_changed(seed, kind) for seed in seeds) >= 8


if __name__ == "__main__":
    import tempfile
    from functools import partial
    from pathlib import Path

    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        checks = [partial(check_unchanged, folder=Path(folder))]
        checks += [partial(check_changed, kind=kind) for kind in (Rerouted, Prepending)]
        for seed in range(*map(int, sys.argv[1:])):
            for check in checks:
                try:
                    check(seed)
                except AssertionError as error:
                    failures += 1
                    print(f"seed {seed}, {check.func.__name__}: {error}")
    sys.exit(failures > 0)
