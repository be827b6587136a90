"""An exported thread as a test."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path

from plait.references import load_object
from plait.replay.files import read_file
from plait.replay.guards import placeholder_keys
from plait.replay.reports import Report
from plait.replay.session import Options
from plait.replay.sources import graph_from
from plait.replay.threads import replay_recording


def replay(
    file: str | PathLike[str],
    graph: object,
    *,
    live: Collection[str] = (),
    ignore: Collection[str] = (),
    context: object = None,
    config: Mapping[str, object] | None = None,
) -> Report:
    """Replay a file from `plait threads export`, and raise `AssertionError` unless every step is the same.

    `graph` is a graph, a function that returns one, or a reference: `"module:name"` or `"file.py:name"`. The
    last two are loaded with placeholders for missing provider keys. The nodes in `live` run, instead of giving
    their recorded writes, and keys in `ignore` are not compared. No model or tool is called, and nothing is stored.
    """
    __tracebackhide__ = True  # pytest then shows the report under the test's own line
    recording = read_file(file)
    if isinstance(graph, str):
        with placeholder_keys():
            graph = load_object(graph, Path.cwd())
    options = Options(live=_names(live), ignore=_names(ignore), context=context, config=config or {})
    report = replay_recording(recording, graph_from("graph", graph, recording.configurable, context), options)
    if report.verdict != "same":
        raise AssertionError(f"{file}\n{report}")
    return report


def _names(given: Collection[str]) -> Collection[str]:
    return [given] if isinstance(given, str) else given
