"""`plait replay`, `plait threads export` and `plait threads check`: stored threads against today's code."""

from __future__ import annotations

import gc
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plait.cli import thread_text as text
from plait.cli.threads import AsJson, Db, Thread, open_threads, print_result
from plait.errors import PlaitError, StorageError

if TYPE_CHECKING:
    from plait.checkpoint.sql import SqlSaver
    from plait.cli.thread_graphs import ThreadGraphs
    from plait.replay.recording import Recording
    from plait.replay.reports import Report, Verdict
    from plait.replay.session import Options

_DIFFERS, _INCOMPLETE = 1, 3  # exit codes; 2 is for a mistake in the command line
_VERDICT_WORDS: dict[Verdict, str] = {"same": "same", "differs": "different", "incomplete": "incomplete"}

Graphs = Annotated[
    list[str] | None,
    typer.Option(
        "--graph",
        metavar="[NAME=]MODULE:GRAPH",
        help="Today's graph, as module:name or file.py:name. By default, those of langgraph.json.",
    ),
]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A langgraph.json that lists the graphs.")]


def add_to(app: typer.Typer, threads_app: typer.Typer) -> None:
    app.command()(replay)
    threads_app.command()(export)
    threads_app.command()(check)


def replay(
    threads: Annotated[
        list[str] | None, typer.Argument(metavar="[THREAD]...", help="Ids, or without --db, exported files.")
    ] = None,
    db: Annotated[
        str | None, typer.Option("--db", metavar="PATH_OR_URL", help="A SQLite file or a postgresql:// URL.")
    ] = None,
    graph: Graphs = None,
    config: ConfigFile = None,
    every: Annotated[bool, typer.Option("--all", help="Replay every thread of the database.")] = False,
    live: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE", help="Run this node, instead of giving its recorded writes."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Do not compare this field, or this key at any depth."),
    ] = None,
    context: Annotated[
        str | None, typer.Option(metavar="JSON", help="The runs' context, which a thread does not hold.")
    ] = None,
    configurable: Annotated[
        str | None, typer.Option(metavar="JSON", help="Config values to add to the recorded ones.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the reports as JSON.")] = False,
) -> None:
    """Run stored threads through today's code, with their recorded model replies and tool results.

    Exits with 1 if a thread differs, and otherwise with 3 if a recording lacks what is needed.
    """
    from plait.cli.thread_graphs import ThreadGraphs, graph_names
    from plait.replay.files import read_file
    from plait.replay.guards import guarded
    from plait.replay.session import Options

    if bool(threads) == every or (every and db is None):
        raise PlaitError("Either name the threads to replay, or pass --all with --db.")
    for name in threads or ():
        if db is None and not os.path.isfile(name):
            raise PlaitError(f"There is no file {name!r}. If it is a thread, give its database with --db.")
    options = Options(
        live=_listed(live),
        ignore=_listed(ignore),
        context=_from_json(context, "--context"),
        config={"configurable": _from_json(configurable, "--configurable")},
    )
    reports: list[Report] = []
    with ExitStack() as stack:
        saver = None if db is None else stack.enter_context(open_threads(db))
        served = graph_names(saver) if saver and every else ()
        graphs = stack.enter_context(ThreadGraphs(graph or (), config, db, served))
        if saver is None:
            recordings: Iterator[Recording | Report] = map(read_file, threads or ())
        else:
            recordings = _stored(saver, threads)
        stack.enter_context(guarded())
        gc.freeze()  # or the collector would go through every imported module again and again
        stack.callback(gc.unfreeze)
        for report in _replayed(recordings, graphs, options, skips_others=every):
            reports.append(report)
            if not as_json and (report.verdict != "same" or not every):
                print_result(False, {}, report.lines())
    if not reports:
        raise PlaitError(f"There is no thread to replay. {graphs.skipped_text()}".strip())
    counts = Counter(report.verdict for report in reports)
    totals = ", ".join(
        f"{counts[verdict]:,} {word}" for verdict, word in _VERDICT_WORDS.items() if counts[verdict]
    )
    summary = f"{text.count(len(reports))}: {totals}. {graphs.skipped_text()}".strip()
    data = {"threads": [asdict(report) for report in reports] if as_json else [], "skipped": graphs.skipped}
    print_result(as_json, data, [summary] if every or len(reports) > 1 else [])
    if counts["differs"] or counts["incomplete"]:
        raise typer.Exit(_DIFFERS if counts["differs"] else _INCOMPLETE)


def _listed(names: list[str] | None) -> list[str]:
    return [name.strip() for given in names or () for name in given.split(",")]


def _from_json(given: str | None, flag: str) -> dict[str, object] | None:
    try:
        value = None if given is None else json.loads(given)
    except (ValueError, RecursionError) as error:
        raise PlaitError(f'{flag} is not valid JSON: {error}. Write it as \'{{"user_id": "u1"}}\'.') from None
    if given is not None and not isinstance(value, dict):
        raise PlaitError(f'{flag} must be a JSON object, such as \'{{"user_id": "u1"}}\'.')
    return value


def _stored(saver: SqlSaver, threads: list[str] | None) -> Iterator[Recording | Report]:
    """A damaged thread is reported, and hides no other."""
    from plait.checkpoint.inspection import NotFoundError, require_thread
    from plait.replay.recording import read_thread
    from plait.replay.reports import Report

    for thread in threads or ():
        require_thread(saver, thread)
    for thread in threads or saver.thread_ids():
        try:
            yield read_thread(saver, thread)
        except NotFoundError:  # deleted meanwhile
            continue
        except StorageError as error:
            yield Report(thread, "incomplete", notes=[str(error)])


def _replayed(
    recordings: Iterator[Recording | Report], graphs: ThreadGraphs, options: Options, *, skips_others: bool
) -> Iterator[Report]:
    from plait.replay.reports import Report
    from plait.replay.threads import replay_recording

    for recording in recordings:
        if isinstance(recording, Report):
            yield recording
        elif graph := graphs.of(recording.configurable, may_skip=skips_others, context=options.context):
            yield replay_recording(recording, graph, options)


def export(
    thread: Thread,
    db: Db,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Where to write it. By default it is printed.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The same as FILE.")
    ] = None,
    include_private: Annotated[
        bool, typer.Option("--include-private", help="Keep private fields and secrets.")
    ] = False,
    graph: Annotated[
        str | None,
        typer.Option(
            metavar="MODULE:GRAPH", help="Also leave out the fields that are private in this graph."
        ),
    ] = None,
) -> None:
    """Write one thread as JSON, to review and to replay as a test. Private fields are left out."""
    from plait.cli.thread_graphs import ThreadGraphs
    from plait.replay.files import as_json, write_file
    from plait.replay.recording import read_thread
    from plait.replay.redaction import without_private

    with open_threads(db) as saver:
        recording = read_thread(saver, thread)
    if graph and not include_private:
        with ThreadGraphs([graph], None, None) as graphs:
            recording = without_private(recording, graphs.of(recording.configurable, may_skip=False))
    elif not include_private:
        recording = without_private(recording)
    if path := file or output:
        write_file(path, recording)
        tasks = [task for steps in recording.steps.values() for step in steps for task in step.tasks]
        left_out = sorted({name for task in tasks for name in task.left_out})
        without = f", without the private {', '.join(left_out)}" if left_out else ""
        typer.echo(text.printable(f"Wrote thread {thread!r} to {path}{without}."))
    else:
        typer.echo(as_json(recording).encode(), nl=False)


def check(db: Db, graph: Graphs = None, config: ConfigFile = None, as_json: AsJson = False) -> None:
    """List the paused and unfinished threads that today's code could not read or resume, and why.

    Exits with 1 if there is one. Nothing is run, and nothing is written.
    """
    from plait.checkpoint.inspection import summaries
    from plait.checkpoint.log import Log
    from plait.cli.thread_graphs import ThreadGraphs, graph_names
    from plait.replay.readiness import Readiness, check_thread

    checked: list[Readiness] = []
    with open_threads(db) as saver, ThreadGraphs(graph or (), config, None, graph_names(saver)) as graphs:
        for summary in summaries(saver):
            if summary.status == "damaged":
                checked.append(Readiness(summary.thread_id, summary.status, summary.errors))
            elif summary.status != "finished" and (head := Log(saver, summary.thread_id).head("")):
                program = graphs.of({**head.metadata, "thread_id": summary.thread_id}, may_skip=True)
                if program is not None:
                    checked.append(check_thread(saver, summary, program))
    lines = []
    for thread in checked:
        if thread.problems or thread.warnings:
            lines.append(f"{thread.thread_id}  ({thread.status})")
            lines += [f"    {problem}" for problem in thread.problems]
            lines += [f"    Warning: {warning}" for warning in thread.warnings]
    stuck = sum(bool(thread.problems) for thread in checked)
    verdict = f"{stuck:,} could not be resumed" if stuck else "all can be resumed"
    total = f"{text.count(len(checked))} waiting: {verdict}." if checked else "No thread is waiting."
    lines.append(f"{total} {graphs.skipped_text()}".strip())
    print_result(as_json, {"threads": checked, "skipped": graphs.skipped}, lines)
    if stuck:
        raise typer.Exit(1)
