"""The flags that say whose data and which model, and the analyst that they open."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plait.campaigns.cli.data import Client as Client
from plait.campaigns.cli.data import progress_bar
from plait.campaigns.cli.printing import say
from plait.errors import PlaitError
from plait.extras import require_extra

if TYPE_CHECKING:
    from plait.campaigns.analyst import Analyst
    from plait.campaigns.data import Source

Data = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Import this report first. May be repeated.")
]
AsOf = Annotated[
    str | None,
    typer.Option(metavar="YYYY-MM-DD", help="The last day to count; by default the last complete one."),
]
User = Annotated[str, typer.Option(metavar="NAME", envvar="PLAIT_USER", help="Whose memory to use.")]
Warehouse = Annotated[
    Path | None,
    typer.Option(metavar="MAPPING", envvar="PLAIT_WAREHOUSE", help="Query the warehouse in this TOML file."),
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME", help="Let a model plan and word answers, such as openai:gpt-4o.")
]
BaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The OpenAI-compatible server that has --model.")
]
Semantic = Annotated[
    bool,
    typer.Option(
        "--semantic", envvar="PLAIT_SEMANTIC", help="Find learnings by meaning, with a local model."
    ),
]


def open_analyst(
    data: Sequence[Path] | None = None,
    warehouse: Path | None = None,
    model: str | None = None,
    base_url: str | None = None,
    semantic: bool = False,
    client: str | None = None,
) -> "Analyst":
    if data and warehouse:
        raise PlaitError("--data imports files and --warehouse queries in place. Give one of them.")
    if base_url and not model:
        raise PlaitError("--base-url needs --model, with the name that the server knows the model by.")
    require_extra("campaigns", "rich")
    from plait.campaigns.analyst import Analyst
    from plait.campaigns.data import for_client, open_warehouse, open_workspace

    chat_model = None
    if model:
        from plait.campaigns.model.loading import load_model

        chat_model = load_model(model, base_url)
    source: Source | None = None
    if warehouse:
        source = open_warehouse(warehouse)
    elif data:
        source = _imported(data, client)
    if client:
        source = for_client(source or open_workspace(), client)
    return Analyst.open(source=source, model=chat_model, semantic=semantic)


def _imported(files: Sequence[Path], client: str | None) -> "Source":
    """The workspace with `files` in it, narrowed to the accounts that they belong to."""
    from plait.campaigns.data import ImportOptions, OnlyAccounts, open_workspace

    workspace = open_workspace()
    with progress_bar() as progress:
        imported = workspace.import_files(files, ImportOptions(client=client), progress)
    for each in imported:
        for warning in each.warnings:
            say(f"warning: {each.file}: {warning}", err=True)
    ids = {each.id for each in imported}
    accounts = {report.account for report in workspace.reports() if report.import_id in ids}
    return OnlyAccounts(workspace, accounts) if accounts else workspace
