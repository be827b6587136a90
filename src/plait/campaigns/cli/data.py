"""The commands that put data into the workspace: `import`, `imports` and `remove`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.campaigns.data import Imported
    from plait.campaigns.data.reading.reader import Progress
    from plait.campaigns.data.workspace import Workspace

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Platform = Literal["dv360", "google_ads", "meta", "cm360", "table"]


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
    platform: Annotated[Platform | None, typer.Option(help="Where the files are from.")] = None,
    advertiser: Annotated[
        str | None, typer.Option(help="Keeps apart ad accounts that use the same names.")
    ] = None,
    year: Annotated[int | None, typer.Option(min=1990, max=2100, help="For dates without a year.")] = None,
    period: Annotated[str | None, typer.Option(metavar="START..END", help="For files without dates.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Read only this sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text encoding, such as cp1250.")] = None,
    as_json: AsJson = False,
) -> None:
    """Import DV360, Google Ads, Meta or CM360 reports, SDF budgets or plain tables."""
    from plait.campaigns.data import ImportOptions

    if currency and not re.fullmatch("[A-Za-z]{3}", currency):
        raise PlaitError(f"--currency takes a three-letter code such as USD, not {currency!r}.")
    options = ImportOptions(
        columns=dict(_pair(text, "--map", "spend=Cost") for text in columns or ()),
        date_order=date_order,
        decimal=decimal,
        currency=currency and currency.upper(),
        platform=platform,
        advertiser=advertiser,
        year=year,
        period=_period(period) if period else None,
        sheet=sheet,
        encoding=encoding,
    )
    with progress_bar() as progress:
        imported = _workspace().import_files(files, options, progress)
    _show_imports(imported, as_json, in_full=True)


def list_imports(as_json: AsJson = False) -> None:
    """List what has been imported."""
    imported = _workspace().imports()
    if not imported and not as_json:
        _say("Nothing is imported yet. Start with: plait campaigns import FILE")
    _show_imports(imported, as_json, in_full=False)


def remove_import(
    which: Annotated[str, typer.Argument(metavar="IMPORT", help="Its id or file name.")],
) -> None:
    """Remove an import. The file itself is not touched."""
    removed = _workspace().remove(which)
    _say(f"Removed {removed.file} ({removed.rows:,} rows).")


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
        yield lambda name, done: bar.update(task, description=_printable(name), completed=done)


def _workspace() -> "Workspace":
    from plait.campaigns.data import open_workspace

    return open_workspace()


def _show_imports(imported: Sequence["Imported"], as_json: bool, in_full: bool) -> None:
    from plait.campaigns.data import PLATFORMS

    if as_json:
        _print_json({"files": imported})
        return
    for each in imported:
        days = f", {each.first_date} to {each.last_date}" if each.first_date else ""
        _say(f"{each.file}: {PLATFORMS[each.platform]}, {each.rows:,} rows{days} (id {each.id})")
        totals = {
            f"{each.currency or ''} spend".strip(): each.spend,
            "impressions": each.impressions,
            "clicks": each.clicks,
            "conversions": each.conversions,
            "budget segments": each.budgets or None,
        }
        if shown := [f"{_figure(value)} {name}" for name, value in totals.items() if value is not None]:
            _say("  " + ", ".join(shown))
        if in_full:
            if each.reconciled:
                _say("  The rows add up to the file's own total.")
            for name, header in each.columns.items():
                _say(f"    {name:<{max(map(len, each.columns))}}  <-  {header}")
            for warning in each.warnings:
                _say(f"  warning: {warning}")


def _figure(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def _printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def _say(line: str) -> None:
    typer.echo(_printable(line))


def _print_json(value: dict[str, Any]) -> None:
    import msgspec

    typer.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def _pair(text: str, flag: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise PlaitError(f"{flag} takes a pair such as {example}, not {text!r}.")
    return re.sub(r"[ -]", "_", name.strip().lower()), value.strip()


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise PlaitError(f"{text!r} is not a date. Write it like 2025-04-30.") from None


def _period(text: str) -> tuple[date, date]:
    first, _, last = text.partition("..")
    start, end = _day(first), _day(last or first)
    if start > end:
        raise PlaitError(f"--period would end ({end}) before it starts ({start}).")
    return start, end
