"""`plait threads`: look into a database of threads, and tidy it. None of this needs the graph."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plait.cli import thread_text as text
from plait.cli.durations import seconds_in
from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.checkpoint.expiry import Expiry
    from plait.checkpoint.sql import SqlSaver

app = typer.Typer(
    help="Look into stored threads, prune, delete, back up and import them.", no_args_is_help=True
)

Db = Annotated[str, typer.Option("--db", metavar="PATH_OR_URL", help="A SQLite file or a postgresql:// URL.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with nothing shortened.")]
Thread = Annotated[str, typer.Argument(metavar="THREAD")]
Namespace = Annotated[
    str, typer.Option(help="Look into this subgraph, as `show` names it.", show_default=False)
]
Checkpoint = Annotated[str | None, typer.Option(metavar="ID", help="End at this checkpoint, not the latest.")]
Wait = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a busy thread.")]


@contextmanager
def open_threads(db: str, wait: float = 0, *, create: bool = False) -> Iterator[SqlSaver]:
    """Errors from inside may quote stored text, so they too are made printable."""
    from plait.checkpoint import open_saver
    from plait.checkpoint.sql import SCHEMA
    from plait.databases import is_postgres_url

    try:
        with open_saver(db, lock_timeout=wait) as saver:
            if not (create or is_postgres_url(db) or os.path.isfile(db)):
                raise PlaitError(f"There is no database at {db!r}. Give --db the checkpointer's path.")
            if not create and saver.database.stored_version(SCHEMA) is None:
                raise PlaitError(f"{saver.database.label} has never held Plait's threads. Check --db.")
            yield saver
    except PlaitError as error:
        raise PlaitError(text.printable(str(error))) from error


def print_result(as_json: bool, data: dict[str, Any], lines: Iterable[str]) -> None:
    if as_json:
        typer.echo(json.dumps(data, indent=2, default=asdict))
    else:
        for line in lines:
            typer.echo(text.printable(line))


@app.command("list")
def list_threads(db: Db, as_json: AsJson = False) -> None:
    """List the threads, the last updated first."""
    from plait.checkpoint.inspection import summaries

    with open_threads(db) as saver:
        threads = summaries(saver)
    print_result(as_json, {"threads": threads}, text.listing(threads))


@app.command()
def show(
    thread: Thread,
    db: Db,
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Show only the last N steps.")] = None,
    namespace: Namespace = "",
    checkpoint: Checkpoint = None,
    as_json: AsJson = False,
) -> None:
    """Show how a thread's state flowed: each step, its nodes, and what changed."""
    from plait.checkpoint.inspection import ThreadView

    with open_threads(db) as saver:
        view = ThreadView(saver, thread, namespace, checkpoint)
        summary, steps = view.summary(), view.steps(last)
        data = {**asdict(summary), "steps": steps, "values": view.values()} if as_json else {}
    print_result(as_json, data, text.flow(summary, steps))


@app.command()
def blame(
    thread: Thread,
    field: Annotated[str, typer.Argument(metavar="FIELD")],
    db: Db,
    namespace: Namespace = "",
    checkpoint: Checkpoint = None,
    as_json: AsJson = False,
) -> None:
    """Say which node wrote each change to a field."""
    from plait.checkpoint.inspection import ThreadView

    with open_threads(db) as saver:
        revisions = ThreadView(saver, thread, namespace, checkpoint).blame(field)
    print_result(
        as_json, {"thread_id": thread, "field": field, "revisions": revisions}, text.blame(revisions)
    )


@app.command()
def prune(
    db: Db,
    threads: Annotated[list[str] | None, typer.Argument(metavar="[THREAD]...")] = None,
    every: Annotated[bool, typer.Option("--all", help="Prune every thread.")] = False,
    older_than: Annotated[
        str | None,
        typer.Option(
            metavar="AGE", help="Delete whole threads that were last written this long ago, such as 30d."
        ),
    ] = None,
    keep_latest: Annotated[
        bool, typer.Option("--keep-latest", help="With --older-than: delete only their history.")
    ] = False,
    include_unfinished: Annotated[
        bool,
        typer.Option("--include-unfinished", help="With --older-than: also those paused or stopped mid-run."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --older-than: list them, and change nothing.")
    ] = False,
    wait: Wait = 10,
    as_json: AsJson = False,
) -> None:
    """Delete the threads' history, so that they keep their state and a pause. Or expire old threads."""
    if older_than is not None:
        if threads or every:  # those keep the state, and whoever adds an age may expect the same
            raise PlaitError(
                "--older-than picks the threads itself, and deletes them whole. Leave out the names and --all, "
                "and add --keep-latest to delete only their history."
            )
        from plait.checkpoint.expiry import Expiry

        seconds = seconds_in(older_than, "--older-than")
        _expire(
            db,
            Expiry(seconds, "keep_latest" if keep_latest else "delete", include_unfinished),
            dry_run,
            as_json,
        )
    elif include_unfinished or dry_run:
        raise PlaitError("--include-unfinished and --dry-run go with --older-than. Nothing was changed.")
    elif bool(threads) == every:
        raise PlaitError("Either name the threads to prune, or pass --all or --older-than.")
    else:
        _tidy(db, threads, "keep_latest", wait, as_json)


def _expire(db: str, expiry: Expiry, dry_run: bool, as_json: bool) -> None:
    from plait.checkpoint.sweeping import sweep

    with open_threads(db) as saver:
        swept = list(sweep(saver, expiry, dry_run=dry_run))
    done, unfinished, running = (
        [each.thread_id for each in swept if each.result == result]
        for result in ("expired", "unfinished", "running")
    )
    failed = {each.thread_id: each.error for each in swept if each.error}
    verb = "deleted" if expiry.strategy == "delete" else "pruned"
    lines = [f"{verb.capitalize()} {text.count(len(done))}."]
    if dry_run:
        lines = [*done, f"{text.count(len(done))} would be {verb}."]
    if unfinished:
        lines.append(
            f"Left {text.count(len(unfinished))} paused or mid-run. --include-unfinished takes those too."
        )
    if running:
        lines.append(f"Left {text.count(len(running))} still running.")
    data = {verb: done, "unfinished": unfinished, "running": running, "failed": failed, "dry_run": dry_run}
    print_result(as_json, data, lines)
    if failed:
        reasons = text.printable(" ".join(failed.values()))
        raise PlaitError(f"{text.count(len(failed))} could not be {verb}. {reasons}")


@app.command()
def delete(
    threads: Annotated[list[str], typer.Argument(metavar="THREAD...")],
    db: Db,
    wait: Wait = 10,
    as_json: AsJson = False,
) -> None:
    """Delete threads for good."""
    _tidy(db, threads, "delete", wait, as_json)


def _tidy(
    db: str, threads: list[str] | None, strategy: Literal["keep_latest", "delete"], wait: float, as_json: bool
) -> None:
    from plait.checkpoint.inspection import require_thread

    verb, done, failed = "deleted" if strategy == "delete" else "pruned", [], {}
    with open_threads(db, wait) as saver:
        for thread in threads or ():  # a mistyped name stops the command before it changes anything
            require_thread(saver, thread)
        for thread in dict.fromkeys(threads or saver.thread_ids()):
            try:
                saver.prune([thread], strategy=strategy)
                done.append(thread)
            except PlaitError as error:
                failed[thread] = str(error)
    print_result(as_json, {verb: done, "failed": failed}, [f"{verb.capitalize()} {text.count(len(done))}."])
    if failed:
        raise PlaitError(f"{text.count(len(failed))} could not be {verb}. {' '.join(failed.values())}")


@app.command()
def backup(
    target: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")],
    db: Db,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite database to one complete file, even while it is in use."""
    from plait.cli.backup import back_up

    with open_threads(db) as saver:
        back_up(saver.database, Path(db), target, overwrite=overwrite)
    size = target.stat().st_size
    print_result(as_json, {"file": str(target), "bytes": size}, [f"Wrote {target} ({size:,} bytes)."])


@app.command("import")
def import_threads(
    old: Annotated[str, typer.Argument(metavar="OLD", help="LangGraph's SQLite file or postgresql:// URL.")],
    db: Db,
    code: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODULE_OR_FILE",
            help="Import this first, for the classes and DeltaChannel reducers that the threads need.",
        ),
    ] = None,
    wait: Wait = 10,
    as_json: AsJson = False,
) -> None:
    """Copy the latest state of each of LangGraph's threads. OLD is only read."""
    from plait.compat.importing import import_threads

    with open_threads(db, wait, create=True) as saver:
        outcomes = import_threads(old, saver, code or ())
    print_result(as_json, {"threads": outcomes}, text.imported(outcomes))
    if failed := sum(outcome.result == "failed" for outcome in outcomes):
        raise PlaitError(f"{text.count(failed)} could not be imported. Put that right and import again.")
