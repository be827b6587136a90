"""The commands that answer: `ask`, `chat`, `brief` and `demo`."""

import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plait.campaigns.cli.data import AsJson
from plait.campaigns.cli.opening import (
    AsOf,
    BaseUrl,
    Client,
    Data,
    Model,
    Semantic,
    User,
    Warehouse,
    open_analyst,
)
from plait.campaigns.cli.printing import print_json
from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.campaigns.state import ConductorState

Session = Annotated[str | None, typer.Option(metavar="NAME", help="Carry on this conversation, or start it.")]
_DEMO_QUESTIONS = (
    "How is the account pacing?",
    "Which audiences are wasting money in Trail Running?",
    "Are any creatives wearing out?",
    "Remember that our CPA target for Spring Sale is 20",
    "How did Spring Sale do on CPA last week?",
)


def register(app: typer.Typer) -> None:
    for command in (ask, chat, brief, demo):
        app.command()(command)


def ask(
    question: Annotated[str, typer.Argument(help='In your own words, such as "how is Spring pacing?"')],
    data: Data = None,
    as_of: AsOf = None,
    session: Session = None,
    user: User = "default",
    client: Client = None,
    warehouse: Warehouse = None,
    model: Model = None,
    base_url: BaseUrl = None,
    semantic: Semantic = False,
    as_json: AsJson = False,
) -> None:
    """Answer one question about pacing, performance, audiences or creatives."""
    if not question.strip():
        raise PlaitError('The question is empty. Try: plait campaigns ask "how is the account pacing?"')
    analyst = open_analyst(data, warehouse, model, base_url, semantic, client)
    _show(analyst.ask(question, session_id=session, user_id=user, as_of=as_of), as_json, indent=2)


def chat(
    data: Data = None,
    as_of: AsOf = None,
    session: Session = None,
    user: User = "default",
    client: Client = None,
    warehouse: Warehouse = None,
    model: Model = None,
    base_url: BaseUrl = None,
    semantic: Semantic = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each answer as one line of JSON.")] = False,
) -> None:
    """Ask one question after another. Follow-ups such as "and its creatives?" work."""
    analyst = open_analyst(data, warehouse, model, base_url, semantic, client)
    if at_keyboard := sys.stdin.isatty():
        typer.echo("Ask about your campaigns. Type exit, or press Ctrl-D, to leave.", err=True)
    while True:
        try:
            question = input("\n> " if at_keyboard else "").strip()
        except (EOFError, KeyboardInterrupt):
            break
        if question.lower() in ("exit", "quit", "bye"):
            break
        if not question:
            continue
        try:
            state = analyst.ask(question, session_id=session, user_id=user, as_of=as_of)
        except PlaitError as error:
            typer.echo(f"error: {error}", err=True)
            continue
        session = state["session_id"]
        _show(state, as_json, indent=None)
        if not (at_keyboard or as_json):
            typer.echo()
    if at_keyboard and session:
        typer.echo(f"\nTo carry on later, add --session {shlex.quote(session)}", err=True)


def brief(
    campaign: Annotated[
        str, typer.Argument(help="Only this campaign, by id or name.", show_default=False)
    ] = "",
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report with charts.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each table as a CSV file.")
    ] = None,
    data: Data = None,
    as_of: AsOf = None,
    user: User = "default",
    client: Client = None,
    warehouse: Warehouse = None,
    as_json: AsJson = False,
) -> None:
    """Show what needs attention across the account, most money at stake first."""
    briefs = open_analyst(data, warehouse, client=client).brief(campaign, user_id=user, as_of=as_of)
    from plait.campaigns.render import page, tables, terminal

    written = []
    try:
        if html:
            html.write_text(page.brief_page(briefs), encoding="utf-8")
            written.append(html)
        if csv:
            written += tables.write_csv(briefs, csv)
    except OSError as error:
        raise PlaitError(f"Cannot write {error.filename}: {error.strerror}.") from None
    for path in written:
        typer.echo(f"Wrote {path}", err=as_json)
    if as_json:
        print_json({"briefs": briefs})
    elif not written:
        terminal.print_briefs(briefs)


def demo(seed: Annotated[int, typer.Option(help="Another seed gives other noise.")] = 0) -> None:
    """Make a synthetic account, import it and answer a few questions. Your own data is not touched."""
    from plait.campaigns.data import open_workspace, plait_home, write_sample

    home = plait_home() / "demo"
    workspace = open_workspace(home)
    from plait.campaigns.analyst import Analyst

    sample = write_sample(home, seed=seed)
    (imported,) = workspace.import_files(sample.files)
    typer.echo(
        "This account is synthetic: every figure is generated, with a few faults planted to be found.\n"
        f"Imported {imported.rows:,} rows, {imported.first_date} to {imported.last_date}."
    )
    analyst = Analyst(workspace)
    for question in _DEMO_QUESTIONS:
        typer.secho(f"\n> {question}\n", bold=True, fg="cyan")
        _show(analyst.ask(question, session_id="demo"), as_json=False, indent=None)
    typer.echo(f"\nTo ask your own: PLAIT_HOME={shlex.quote(str(home))} plait campaigns chat")


def _show(state: "ConductorState", as_json: bool, indent: int | None) -> None:
    if as_json:
        typer.echo(json.dumps(state, indent=indent))
        return
    from plait.campaigns.plan.plain import answer_from
    from plait.campaigns.render.terminal import print_answer

    print_answer(answer_from(state["answer"] or {}))
