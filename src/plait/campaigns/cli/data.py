"""The commands that put data into the workspace: `import`, `imports` and `remove`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from plait.campaigns.cli.printing import figure, print_json, printable, say
from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.campaigns.data import Imported
    from plait.campaigns.data.reading.reader import Progress
    from plait.campaigns.data.workspace import Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Client = Annotated[
    str | None, typer.Option(metavar="NAME", envvar="PLAIT_CLIENT", help="Look at this client only.")
]
Owner = Annotated[str | None, typer.Option("--client", metavar="NAME", help="Whose delivery it is.")]
Platform = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Where it is from: google_ads, meta, tiktok or any other name."),
]
Overlap = Annotated[
    Literal["replace", "keep", "add"] | None,
    typer.Option(
        help="Where figures differ from an earlier import's: replace those, keep those, or add to them."
    ),
]
Renamed = Annotated[
    Literal["yes", "no"] | None,
    typer.Option(help="Whether the names that the import asks about are renames."),
]


def register(app: typer.Typer) -> None:
    """Add the data commands to `plait campaigns`."""
    app.command("import")(import_files)
    app.command("imports")(list_imports)
    app.command("remove")(remove_import)


def import_files(
    files: Annotated[list[Path], typer.Argument(help="CSV, TSV, Excel or Parquet files, zipped or not.")],
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--map", metavar="FIELD=COLUMN", help="Take a column for a field; FIELD= leaves it out."
        ),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="How 01/02/03 is read.")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    currency: Annotated[
        str | None, typer.Option(metavar="CODE", help="For files that do not name theirs.")
    ] = None,
    platform: Platform = None,
    advertiser: Annotated[
        str | None, typer.Option(help="The ad account, for files that do not name it.")
    ] = None,
    year: Annotated[int | None, typer.Option(min=1990, max=2100, help="For dates without a year.")] = None,
    period: Annotated[str | None, typer.Option(metavar="START..END", help="For files without dates.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Read only this sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding, such as cp1250.")] = None,
    as_json: AsJson = False,
    client: Owner = None,
    overlap: Overlap = None,
    renamed: Renamed = None,
    replaces: Annotated[
        str | None, typer.Option(metavar="IMPORT", help="Remove this import, which the file corrects.")
    ] = None,
    money: Annotated[
        Literal["units", "micros"] | None, typer.Option(help="Whether costs are in millionths.")
    ] = None,
) -> None:
    """Import reports from ad platforms, budgets, or plain tables."""
    from plait.campaigns.data import ImportOptions

    if currency and not re.fullmatch("[A-Za-z]{3}", currency):
        raise PlaitError(f"--currency takes a three-letter code such as USD, not {currency!r}.")
    options = ImportOptions(
        columns=dict(parse_pair(text, "--map", "spend=Cost") for text in columns or ()),
        date_order=date_order,
        decimal=decimal,
        currency=currency and currency.upper(),
        platform=platform,
        advertiser=advertiser,
        year=year,
        period=_period(period) if period else None,
        sheet=sheet,
        encoding=encoding,
        money=money,
        client=client,
        overlap=overlap,
        renamed=renamed,
        replaces=replaces,
    )
    with progress_bar() as progress:
        imported = _workspace().import_files(files, options, progress)
    show_imports(imported, as_json, in_full=True)


def list_imports(as_json: AsJson = False, client: Client = None) -> None:
    """List what has been imported."""
    from plait.campaigns.data.narrowing import find_client

    imported = _workspace().imports()
    if client:
        wanted = find_client({name for each in imported for name in each.clients}, client)
        imported = [each for each in imported if wanted in each.clients]
    if not imported and not as_json:
        say("Nothing is imported yet. Start with: plait campaigns import FILE")
    show_imports(imported, as_json, in_full=False)


def remove_import(
    which: Annotated[str, typer.Argument(metavar="IMPORT", help="Its id or file name.")],
) -> None:
    """Remove an import. The file itself is not touched."""
    removed = _workspace().remove(which)
    say(f"Removed {removed.file} ({removed.rows:,} rows).")


@contextmanager
def progress_bar() -> Iterator["Progress | None"]:
    """A callback for `import_files` that draws a passing bar, if standard error is a terminal."""
    from plait.extras import require_extra

    require_extra("campaigns", "rich")
    from rich import console, progress

    terminal = console.Console(stderr=True)
    if not terminal.is_terminal:
        yield None
        return
    parts = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*parts, console=terminal, transient=True) as bar:
        task = bar.add_task("Opening", total=1)
        yield lambda name, done: bar.update(task, description=printable(name), completed=done)


def _workspace() -> "Workspace":
    from plait.campaigns.data import open_workspace

    return open_workspace()


def import_line(imported: "Imported") -> str:
    from plait.campaigns.data import platform_name

    days = f", {imported.first_date} to {imported.last_date}" if imported.first_date else ""
    whose = ", ".join([*imported.clients, platform_name(imported.platform)])
    return f"{imported.file}: {whose}, {imported.rows:,} rows{days}"


def show_imports(imported: Sequence["Imported"], as_json: bool, in_full: bool) -> None:
    if as_json:
        print_json({"files": imported})
        return
    for each in imported:
        say(f"{import_line(each)} (id {each.id})")
        totals = {
            f"{each.currency or ''} spend".strip(): each.spend,
            "impressions": each.impressions,
            "clicks": each.clicks,
            "conversions": each.conversions,
            "budget segments": each.budgets or None,
        }
        if shown := [f"{figure(value)} {name}" for name, value in totals.items() if value is not None]:
            say("  " + ", ".join(shown))
        if in_full:
            if each.reconciled:
                say("  The rows add up to the file's own total.")
            for name, header in each.columns.items():
                say(f"    {name:<{max(map(len, each.columns))}}  <-  {header}")
            for note in each.notes:
                say(f"  {note}")
            for warning in each.warnings:
                say(f"  warning: {warning}")


def parse_pair(text: str, flag: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise PlaitError(f"{flag} takes a pair such as {example}, not {text!r}.")
    return re.sub(r"[ -]", "_", name.strip().lower()), value.strip()


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise PlaitError(f"{text!r} is not a date. Write it like 2025-04-30.") from None


def _period(text: str) -> tuple[date, date]:
    first, _, last = text.partition("..")
    start, end = parse_day(first), parse_day(last or first)
    if start > end:
        raise PlaitError(f"--period would end ({end}) before it starts ({start}).")
    return start, end
