"""The tables of a brief, once for every way of showing them."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from plait.campaigns.analysis.metrics import METRICS
from plait.campaigns.brief import Brief, moves_of
from plait.campaigns.moves import Move
from plait.campaigns.state import Record
from plait.campaigns.voice import Voice, noun
from plait.campaigns.wording.budget import STATUS
from plait.campaigns.wording.peers import verdict_on

_TONES = {
    **dict.fromkeys(("on_pace", "met", "top"), "good"),
    **dict.fromkeys(("under_pacing", "over_pacing", "medium"), "warn"),
    **dict.fromkeys(("not_delivering", "exhausted", "missed", "bottom", "high"), "bad"),
}
_TITLES = {
    "attention": "Needs attention",
    "pacing": "Pacing",
    "goals": "Goals",
    "segments": "Audiences",
    "creatives": "Creatives",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    value: str | float | None
    """What a spreadsheet gets: the whole name, or the bare number."""
    tone: str | None = None
    """Set on a verdict: "good", "warn", "bad" or "plain"."""

    @property
    def currency(self) -> str:
        """The code in front of an amount of money."""
        code, _, figure = self.text.partition(" ")
        return code if figure and len(code) == 3 and code.isalpha() and code.isupper() else ""


@dataclass(frozen=True, slots=True)
class Table:
    key: str
    title: str
    rows: list[dict[str, Cell]]

    def without(self, *columns: str) -> "Table":
        rows = [{name: cell for name, cell in row.items() if name not in columns} for row in self.rows]
        return Table(self.key, self.title, rows)

    def is_numeric(self, column: str) -> bool:
        return not any(isinstance(row[column].value, str) for row in self.rows)

    def currency(self, column: str) -> str:
        """The code that every figure of a column begins with, which its heading can carry instead."""
        codes = {row[column].currency for row in self.rows if row[column].value is not None}
        return codes.pop() if len(codes) == 1 else ""

    @property
    def columns(self) -> list[str]:
        """The columns that have something in them."""
        return [name for name in self.rows[0] if any(row[name].value is not None for row in self.rows)]


def _text(text: str | None) -> Cell:
    return Cell(text or "", text)


def _name(name: str | None, voice: Voice) -> Cell:
    return Cell(voice.name(name) if name else "", name)


def _verdict(key: str, text: str) -> Cell:
    return Cell(text, text, _TONES.get(key, "plain"))


def _number(value: float | None, form: str) -> Cell:
    return Cell("" if value is None else format(value, form), value)


def _figure(key: str | None, value: float | None, voice: Voice) -> Cell:
    if key is None or value is None:
        return Cell("", None)
    return Cell(voice.figure(key, value), round(value, 6))


def _attention(each: Record, voice: Voice) -> dict[str, Cell]:
    money = each["money_at_stake"]
    return {
        "Priority": _verdict(each["priority"], each["priority"]),
        "At stake": Cell(voice.money(money, 0) if money >= 1 else "", money),
        "Name": _name(each["name"], voice),
        "Action": _text(each["action"]),
        "Reason": _text(each["reason"]),
    }


def _pacing(budget: Record, voice: Voice) -> dict[str, Cell]:
    metrics, forecast = budget["budget_metrics"], budget["forecast"] or {}
    is_live = bool(metrics.get("days_remaining"))
    return {
        "Name": _name(budget["name"], voice),
        "Status": _verdict(budget["pacing_status"], STATUS[budget["pacing_status"]]),
        "Unit": _text((voice.currency or "money") if budget["unit"] == "spend" else budget["unit"]),
        "Budget": _number(
            metrics["total_budget"] if budget["forecast"] or not budget["daily_budget"] else None, ",.0f"
        ),
        "Daily budget": _number(budget["daily_budget"], ",.2f"),
        "Used": _number(metrics["spent_to_date"], ",.0f"),
        "Ratio": _number(metrics["pacing_ratio"], ".3f"),
        "Days left": _number(metrics.get("days_remaining"), "d"),
        "Recent a day": _number(metrics.get("daily_run_rate") if is_live else None, ",.0f"),
        "Needed a day": _number(metrics.get("required_daily_spend"), ",.0f"),
        "Projected": _number(forecast.get("projected_spend") if is_live else None, ",.0f"),
        "Runs out": _text(forecast.get("depletion_date")),
    }


def _goal(goal: Record, voice: Voice) -> dict[str, Cell]:
    words = goal["verdict"].replace("_", " ") + (", within noise" if goal.get("within_noise") else "")
    return {
        "Name": _name(goal["name"] or "Account", voice),
        "Verdict": _verdict("" if goal.get("within_noise") else goal["verdict"], words),
        "Metric": _text(noun(goal["metric"])),
        "Goal": _figure(goal["metric"], goal["goal"], voice),
        "Actual": _figure(goal["metric"], goal["value"], voice),
        "Spend": _figure("spend", goal["spend"], voice),
    }


def _item(record: Record, voice: Voice) -> dict[str, Cell]:
    key = record["metric"]
    return {
        "Name": _name(record["name"], voice),
        "Kind": _text(noun(record["dimension"])),
        "Verdict": _verdict(record["verdict"], verdict_on(record["verdict"], key)),
        "Metric": _text(key and METRICS[key].label),
        "Own": _figure(key, record.get("value", record.get(key)), voice),
        "Peers": _figure(key, record.get("peer_value"), voice),
        **{
            noun(m).capitalize(): _figure(m, record.get(m), voice)
            for m in ("spend", "impressions", "clicks", "conversions")
        },
    }


def _move(move: Move) -> dict[str, Cell]:
    voice = Voice(move.currency)
    return {
        "Name": _name(move.name, voice),
        "Account": _text(move.account),
        "Unit": _text("a day" if move.per_day else "in all"),
        "Start": _text(str(move.start) if move.start else None),
        "End": _text(str(move.end) if move.end else None),
        "Budget": Cell(voice.money(move.budget), move.budget),
        "Change": Cell(f"{move.currency or ''} {move.change:+,}".strip(), move.change),
        "New budget": Cell(voice.money(move.new_budget), move.new_budget),
        "Reason": _text(move.reason),
    }


def moves_table(briefs: Sequence[Brief]) -> Table:
    """One for all of `briefs`, since money may move between a client's accounts."""
    return Table("moves", "Proposed budget moves", [_move(move) for move in moves_of(briefs)])


def tables_of(brief: Brief) -> dict[str, Table]:
    """The tables that have rows, by key. Findings come before the items with none."""

    def findings_first(records: Sequence[Record]) -> list[Record]:
        return sorted(records, key=lambda record: {"bottom": 0, "top": 1}.get(record["verdict"], 2))

    parts = (
        ("attention", brief.attention, _attention),
        ("pacing", brief.budgets, _pacing),
        ("goals", brief.goals, _goal),
        ("segments", findings_first(brief.segments), _item),
        ("creatives", findings_first(brief.creatives), _item),
    )
    return {
        key: Table(key, _TITLES[key], [row(record, brief.voice) for record in records])
        for key, records, row in parts
        if records
    }


def csv_files(briefs: Sequence[Brief]) -> dict[str, bytes]:
    """Each kind of table as one file, by name, with the account and its currency on every row."""
    files: dict[str, list[dict[str, object]]] = {}

    def add(key: str, account: str, currency: str | None, row: dict[str, Cell]) -> None:
        values = {"Account": account, "Currency": currency} | {name: cell.value for name, cell in row.items()}
        files.setdefault(f"{key}.csv", []).append({name: _inert(value) for name, value in values.items()})

    for brief in briefs:
        for table in tables_of(brief).values():
            for row in table.rows:
                add(table.key, brief.account, brief.currency, row)
    for move in moves_of(briefs):
        add("moves", move.account, move.currency, _move(move))
    return {name: _as_csv(rows) for name, rows in files.items()}


def write_csv(briefs: Sequence[Brief], folder: Path) -> Iterator[Path]:
    files = csv_files(briefs)
    folder.mkdir(parents=True, exist_ok=True)
    # A table that has no rows today is emptied, since an earlier brief's would pass for this one's.
    for name in (f"{key}.csv" for key in (*_TITLES, "moves")):
        if (folder / name).exists():
            files.setdefault(name, b"")
    for name, content in files.items():
        (folder / name).write_bytes(content)
        yield folder / name


def _as_csv(rows: Sequence[dict[str, object]]) -> bytes:
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, list(rows[0]), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # Excel reads a file as UTF-8 only with a byte-order mark.


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if is_formula else value
