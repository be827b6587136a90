"""The `plait` command. Subcommands import what they need only when they run, so `--help` is instant."""

import sys

import typer

from plait.campaigns import cli as campaigns
from plait.cli import check, dev, replay, run, serve, threads, worker
from plait.errors import PlaitError

app = typer.Typer(
    help="Run, inspect and serve stateful agents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
run.add_to(app)
app.command()(check.check)
app.command()(dev.dev)
app.command()(serve.serve)
app.command()(worker.worker)
replay.add_to(app, threads.app)
app.add_typer(threads.app, name="threads")
app.add_typer(campaigns.app, name="campaigns")


def main() -> None:
    try:
        app()
    except PlaitError as error:
        sys.exit(f"error: {error}")
