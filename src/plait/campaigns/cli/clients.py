"""The commands about who is who: `portfolio`, `assign`, `rename-client`, `renames` and `rename`."""

from typing import TYPE_CHECKING, Annotated

import typer

from plait.campaigns.cli.data import (
    AsJson,
    Client,
    Overlap,
    Owner,
    Platform,
    Renamed,
    parse_day,
    show_imports,
)
from plait.campaigns.cli.opening import AsOf, Warehouse
from plait.campaigns.cli.printing import figure, print_json, say
from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.campaigns.data import Account, ClientRow, Rename, Source


def register(app: typer.Typer) -> None:
    """Add these commands to `plait campaigns`."""
    app.command("portfolio")(show_portfolio)
    app.command("assign")(assign)
    app.command("rename-client")(rename_client)
    app.command("renames")(list_renames)
    app.command("rename")(rename)


def show_portfolio(
    as_of: AsOf = None, client: Client = None, warehouse: Warehouse = None, as_json: AsJson = False
) -> None:
    """Show a row for each client, with its last day of data and its recent spend."""
    from plait.campaigns.data import for_client, open_warehouse, open_workspace, portfolio

    source = open_warehouse(warehouse) if warehouse else open_workspace()
    rows = portfolio(for_client(source, client) if client else source, parse_day(as_of) if as_of else None)
    if as_json:
        print_json({"clients": rows})
        return
    if not rows:
        say("Nothing is imported yet. Start with: plait campaigns import FILE")
        return
    table = [("Client", "Data to", "Last day", "7 days", "Month", "All", "Platforms"), *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        aligned = (
            f"{cell:{side}{width}}" for cell, side, width in zip(cells, "<<>>>><", widths, strict=True)
        )
        say("  ".join(aligned).rstrip())
    for text in dict.fromkeys(
        doubt.text for row in rows for doubt in row.doubts if doubt.bears_on(["spend"])
    ):
        say(f"note: {text}")


def assign(
    which: Annotated[str, typer.Argument(metavar="IMPORT", help="Its id or file name.")],
    client: Owner = None,
    platform: Platform = None,
    overlap: Overlap = None,
    renamed: Renamed = None,
) -> None:
    """Say whose an import is, or where it is from."""
    from plait.campaigns.data import open_workspace

    if client is None and not platform:
        raise PlaitError("Give --client, --platform or both.")
    show_imports(
        [open_workspace().assign(which, client, platform, overlap, renamed)], as_json=False, in_full=False
    )


def rename_client(
    old: Annotated[str, typer.Argument(help='The client, or "" for all imports that have none.')],
    new: Annotated[
        str, typer.Argument(help="Its new name. If that is a client already, the two are merged.")
    ],
) -> None:
    """Rename a client, or merge it into another."""
    from plait.campaigns.data import open_workspace

    open_workspace().rename_client(old, new)
    say(f"{old or 'What had no client'} is now {new}.")


def list_renames(client: Client = None, as_json: AsJson = False) -> None:
    """List the items that have been renamed, and those that may have been."""
    from plait.campaigns.data import open_workspace

    workspace = open_workspace()
    accounts = _accounts(workspace, client, None)
    renames = [each for each in workspace.renames() if each.account in accounts]
    if as_json:
        print_json({"renames": renames})
        return
    for each in renames:
        say(_rename_line(each))
    if not renames:
        say("No item has been renamed.")


def rename(
    old: Annotated[str, typer.Argument(help="The earlier name.")],
    new: Annotated[str | None, typer.Argument(help="The name that it has now.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="They are two items after all.")] = False,
    client: Client = None,
    platform: Platform = None,
) -> None:
    """Make, confirm or undo a rename. Budgets, goals and learnings follow the item."""
    from plait.campaigns.data import open_workspace

    workspace = open_workspace()
    accounts = _accounts(workspace, client, platform)
    if undo:
        undone = workspace.undo_rename(old, new, accounts)
        say(f"{undone.old} and {undone.new} are two items.")
    elif new:
        say(_rename_line(workspace.rename(old, new, accounts)))
    else:
        raise PlaitError("Give the new name too, or --undo.")


def _accounts(source: "Source", client: str | None, platform: str | None) -> "list[Account]":
    from plait.campaigns.data import for_client
    from plait.campaigns.data.vocabulary import word_meaning

    accounts = (for_client(source, client) if client else source).accounts()
    wanted = (word_meaning("platform", platform) or platform or "").casefold()
    return [account for account in accounts if not wanted or account.platform.casefold() == wanted]


def _cells(row: "ClientRow") -> tuple[str, ...]:
    from plait.campaigns.data import platform_name
    from plait.campaigns.data.combining import NO_CLIENT

    amounts = (row.spend_yesterday, row.spend_7_days, row.spend_month, row.spend)
    behind = f" ({row.days_behind} behind)" if row.days_behind else ""
    return (
        (row.client or NO_CLIENT) + (f" ({row.currency})" if row.currency else ""),
        f"{row.last_date or 'no dates'}{behind}",
        *("-" if amount is None else figure(amount) for amount in amounts),
        ", ".join(platform_name(account.platform) for account in row.accounts),
    )


def _rename_line(rename: "Rename") -> str:
    return f"{rename.old} -> {rename.new} in {rename.account}: {rename.status} ({rename.reason})"
