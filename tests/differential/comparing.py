"""One program on both libraries. As a script, a long run: python -m tests.differential.comparing 1000"""

import argparse
import warnings
from itertools import zip_longest
from types import SimpleNamespace
from typing import NamedTuple

import langgraph.checkpoint.memory
import langgraph.errors
import langgraph.graph
import langgraph.types

import plait
import plait.checkpoint
import plait.errors
from tests.differential.building import Builder
from tests.differential.generating import FEATURES, generate
from tests.differential.peer_building import PeerBuilder
from tests.differential.peer_playing import PeerPlayer
from tests.differential.playing import Player
from tests.differential.programs import render
from tests.differential.rules import Rule
from tests.differential.shrinking import shrink


def _library(graph, types, checkpoint, errors):
    return SimpleNamespace(
        StateGraph=graph.StateGraph,
        InMemorySaver=checkpoint.InMemorySaver,
        InvalidUpdateError=errors.InvalidUpdateError,
        **{name: getattr(types, name) for name in ("Command", "Overwrite", "Send", "interrupt")},
    )


PLAIT = _library(plait, plait, plait.checkpoint, plait.errors)
LANGGRAPH = _library(langgraph.graph, langgraph.types, langgraph.checkpoint.memory, langgraph.errors)


def _transcript(player):
    """A crash is never equal to the other library's, since it may be a mistake of the test's own."""
    try:
        yield from player.play()
    except Exception as error:
        yield "A crash", {"crash": f"{type(player).__name__}: {error!r}"}


class Difference(NamedTuple):
    kind: tuple
    story: str


def compare(program, rules=frozenset(Rule)):
    """The first difference, if there is one."""
    with warnings.catch_warnings(action="ignore"):
        ours = Player(program, Builder(PLAIT, program.is_async))
        theirs = PeerPlayer(program, PeerBuilder(LANGGRAPH, rules))
        story = []
        for (action, got), (_, wanted) in zip_longest(
            _transcript(ours), _transcript(theirs), fillvalue=(None, {})
        ):
            is_over = wanted.keys() == {"error"}  # LangGraph can no longer read the thread
            if is_over and got.get("error") == wanted["error"]:
                break
            keys = [key for key in wanted | got if got.get(key) != wanted.get(key)]
            story.append(f"{action}")
            story += [f"    {key}: {got[key]}" for key in got if key not in keys and got[key]]
            for key in keys:
                story += [f"  ! {key}, Plait:     {got.get(key)}", f"  ! {key}, LangGraph: {wanted.get(key)}"]
            if keys:
                return Difference((type(action).__name__, keys[0]), "\n".join(story))
    return None


def explain(program):
    """The smallest program that still differs, and what happens in it."""
    smallest = shrink(program, compare)
    return f"{render(smallest)}\n{compare(smallest).story}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--without", nargs="*", default=[], choices=FEATURES)
    parser.add_argument("--explain", type=int, default=1, help="how many programs to print for each kind")
    options = parser.parse_args()
    features, seeds = [each for each in FEATURES if each not in options.without], {}
    for seed in range(options.first, options.first + options.count):
        program = generate(seed, features)
        if difference := compare(program):
            seeds.setdefault(difference.kind, []).append(seed)
            if len(seeds[difference.kind]) <= options.explain:
                print(f"\nSeed {seed}\n{explain(program)}", flush=True)
    for kind, found in seeds.items():
        print(*kind, found)
    print(f"{sum(map(len, seeds.values()))} of {options.count} programs differ.")
    raise SystemExit(bool(seeds))


if __name__ == "__main__":
    main()
