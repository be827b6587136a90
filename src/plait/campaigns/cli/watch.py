"""`plait campaigns watch` and `alerts`."""

import json
import shlex
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plait.campaigns.cli.data import AsJson, import_line
from plait.campaigns.cli.opening import Client, User, Warehouse, open_analyst
from plait.campaigns.cli.printing import print_json, say
from plait.errors import PlaitError
from plait.extras import require_extra

if TYPE_CHECKING:
    from plait.campaigns.alerts import Alert, HeldFile
    from plait.campaigns.watching import Round

Notify = Annotated[
    list[str] | None,
    typer.Option(
        metavar="URL", envvar="PLAIT_NOTIFY", help="An Apprise URL to send alerts to. May be repeated."
    ),
]


def watch(
    folder: Annotated[
        Path | None, typer.Argument(help="Where exports arrive. Without it, only the alerts are evaluated.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Do one round and exit, as from cron.")] = False,
    every: Annotated[float, typer.Option(min=1, metavar="SECONDS", help="The time between rounds.")] = 30,
    notify: Notify = None,
    stale_days: Annotated[int, typer.Option(min=0, help="How many days may be missing before an alert.")] = 2,
    client: Client = None,
    user: User = "default",
    warehouse: Warehouse = None,
    as_json: AsJson = False,
) -> None:
    """Import what arrives in a folder, hold back what needs an answer, and send alerts."""
    if folder and warehouse:
        raise PlaitError("A folder is imported and --warehouse is queried in place. Give one of them.")
    analyst = open_analyst(warehouse=warehouse)
    from plait.campaigns.data import clients
    from plait.campaigns.data.narrowing import find_client
    from plait.campaigns.watching import Watcher

    if client and not folder:
        # A name that no client has would be watched for ever, in silence.
        client = find_client(clients(analyst.source), client)
    watcher = Watcher(
        analyst.source,
        folder=folder,
        learnings=analyst.memory(user).all,
        user_id=user,
        destinations=notify or (),
        client=client,
        stale_days=stale_days,
    )
    if once:
        outcome = watcher.once()
        report_round(outcome, as_json, quiet=False)
        raise typer.Exit(1 if outcome.failures else 0)
    typer.echo(f"Watching {folder or 'the data'} every {every:g} seconds. Press Ctrl-C to stop.", err=True)
    with suppress(KeyboardInterrupt):
        watcher.run(threading.Event(), every, lambda outcome: report_round(outcome, as_json, quiet=True))


def alerts(client: Client = None, user: User = "default", as_json: AsJson = False) -> None:
    """List the alerts that are open, as of the last round of `watch`."""
    require_extra("campaigns", "duckdb")
    from plait.campaigns.alerts import AlertLog
    from plait.campaigns.data import clients, open_workspace
    from plait.campaigns.data.narrowing import find_client

    log = AlertLog()
    active = log.active(user, find_client(clients(open_workspace()), client) if client else None)
    if as_json:
        print_json({"alerts": list(map(_plain, active))})
        return
    for alert in active:
        if alert.kind != "held_file":
            say(f"{alert.since:%Y-%m-%d}  {_line(alert)}")
    for file in log.held():
        _say_held(file)
    if not active:
        say("No alert is open. Alerts are evaluated by: plait campaigns watch FOLDER")


def report_round(outcome: "Round", as_json: bool, quiet: bool) -> None:
    import msgspec

    for failure in outcome.failures:
        say(f"error: {failure}", err=True)
    if as_json:
        changes = {
            "imported": msgspec.to_builtins(outcome.imported),
            "held": msgspec.to_builtins(outcome.held),
            "fired": list(map(_plain, outcome.fired)),
            "cleared": list(map(_plain, outcome.cleared)),
        }
        if any(changes.values()) or not quiet:
            typer.echo(json.dumps(changes | {"failures": outcome.failures}))
        return
    for each in outcome.imported:
        say(f"Imported {import_line(each)}")
        for rename in each.renames:
            say(f"  {rename.old!r} is now called {rename.new!r}.")
        for warning in each.warnings:
            say(f"  warning: {warning}")
    for file in outcome.held:
        _say_held(file)
    for alert in (each for each in outcome.fired if each.kind != "held_file"):
        say(f"Alert: {_line(alert)}")
    for alert in (each for each in outcome.cleared if each.kind != "held_file"):
        say(f"Cleared: {alert.heading}" + (f": {alert.name}" if alert.name else ""))


def _line(alert: "Alert") -> str:
    return f"{alert.heading}: {alert.message}"


def _say_held(file: "HeldFile") -> None:
    say(f"Held back {file.path}: {file.reason}")
    for choice in file.choices:
        say(f"  {choice.label}: plait campaigns import {shlex.quote(file.path)} {choice.flags}")


def _plain(alert: "Alert") -> dict[str, object]:
    fields = ("id", "kind", "client", "account", "name", "message", "delivered")
    return {name: getattr(alert, name) for name in fields} | {"since": alert.since.isoformat()}
