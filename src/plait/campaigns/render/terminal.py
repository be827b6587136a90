"""Answers and briefs in the terminal. Text goes in as `Text`, so a name is never read as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from plait.campaigns.brief import Brief
from plait.campaigns.plan import answer as blocks
from plait.campaigns.plan.answer import Answer
from plait.campaigns.render import brief_wording as wording
from plait.campaigns.render.tables import Table, moves_table, tables_of
from plait.campaigns.render.text import as_text, block_lines, opens_a_part, small_print
from plait.campaigns.voice import one_line

_COLOURS = {"good": "green", "warn": "yellow", "bad": "red"}
_MOST_ROWS = 15
_PACING_COLUMNS = ("Name", "Status", "Unit", "Budget", "Used", "Ratio", "Needed a day", "Runs out")
_LEFT_TO_THE_CSV = ("Account", "Start", "End")
_STYLES = {"plain": "", "lead": "bold", "reading": "dim", "heading": "bold", "doubt": "yellow"}


def print_answer(answer: Answer) -> None:
    console = Console()
    if not console.is_terminal:
        console.print(Text(as_text(answer)), soft_wrap=True)
        return
    if answer.reading:
        console.print(Text(answer.reading, _STYLES["reading"]))
    for block in answer.blocks:
        if opens_a_part(block):
            console.print()
        if isinstance(block, blocks.Table):
            console.print(_figures(block))
        else:
            style = _STYLES[block.role] if isinstance(block, blocks.Text) else ""
            console.print(Text("\n".join(block_lines(block)), style))
    if small := list(small_print(answer)):
        console.print(Text("\n".join(["", *small]), "dim"))


def _figures(table: blocks.Table) -> RichTable:
    caption = f"and {table.more:,} more" if table.more else None
    shown = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, caption=caption)
    for column in table.columns:
        shown.add_column(Text(column.label), justify="right" if column.numeric else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(cell.text) for cell in row))
    return shown


def print_briefs(briefs: Sequence[Brief]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 200

    def say(text: str = "", style: str = "") -> None:
        console.print(Text(text, style), soft_wrap=not console.is_terminal)

    for brief in briefs:
        tables = tables_of(brief)
        say(f"Brief: {brief.scope}" + (f", as of {brief.as_of}" if brief.as_of else ""), "bold")
        say(wording.dateline(brief), "dim")
        say(
            " | ".join(
                f"{label} {value}" + (change and f" ({change})")
                for label, value, change in wording.headline(brief)
            )
        )
        say(
            "\nNeeds attention, most money at stake first"
            if brief.attention
            else f"\n{wording.NOTHING_TO_DO}",
            "bold",
        )
        for number, row in enumerate(tables["attention"].rows[:_MOST_ROWS] if brief.attention else (), 1):
            stake = ", ".join(filter(None, (row["Priority"].text, row["At stake"].text)))
            colour = _COLOURS.get(row["Priority"].tone or "", "")
            line = Text.assemble(f"{number}. ", (f"[{stake}] ", colour), row["Action"].text)
            console.print(line, soft_wrap=not console.is_terminal)
            say(f"   {row['Reason'].text}", "dim")
        if len(brief.attention) > _MOST_ROWS:
            say(f"And {len(brief.attention) - _MOST_ROWS} more; --csv has them all.")
        if "pacing" in tables:
            console.print(
                _table(
                    tables["pacing"], [name for name in tables["pacing"].columns if name in _PACING_COLUMNS]
                )
            )
        for note in wording.notes(brief):
            say(one_line(note), "dim")
        say()
    if (moves := moves_table(briefs)).rows:
        say(f"{moves.title}. Nothing is changed on a platform.", "bold")
        console.print(_table(moves, [name for name in moves.columns if name not in _LEFT_TO_THE_CSV]))


def _table(table: Table, columns: Sequence[str]) -> RichTable:
    hidden = len(table.rows) - _MOST_ROWS
    shown = RichTable(
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        caption=f"and {hidden} more" if hidden > 0 else None,
    )
    for name in columns:
        shown.add_column(name, justify="right" if table.is_numeric(name) else "left", overflow="fold")
    for row in table.rows[:_MOST_ROWS]:
        shown.add_row(*(Text(row[name].text, _COLOURS.get(row[name].tone or "", "")) for name in columns))
    return shown
