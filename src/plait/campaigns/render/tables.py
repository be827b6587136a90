"""The tables of a brief, once for every way of showing them."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from plait.campaigns.analysis.metrics import METRICS
from plait.campaigns.brief import Brief
from plait.campaigns.state import Record
from plait.campaigns.wording.budget import STATUS
from plait.campaigns.wording.peers import VERDICTS
from plait.campaigns.wording.voice import Voice, noun

_TONES = {
    **dict.fromkeys(("on_pace", "met", "top"), "good"),
    **dict.fromkeys(("under_pacing", "over_pacing", "medium"), "warn"),
    **dict.fromkeys(("not_delivering", "exhausted", "missed", "bottom", "high"), "bad"),
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    value: str | float | None
    """What a spreadsheet gets: the whole name, or the bare number."""
    tone: str | None = None
    """Set on a verdict: "good", "warn", "bad" or "plain"."""


@dataclass(frozen=True, slots=True)
class Table:
    key: str
    title: str
    rows: list[dict[str, Cell]]

    def is_numeric(self, column: str) -> bool:
        return not any(isinstance(row[column].value, str) for row in self.rows)

    def currency(self, column: str) -> str:
        """The code that every figure of a column begins with, which its heading can carry instead."""
        figures = [row[column].text.split(" ") for row in self.rows if row[column].value is not None]
        codes = {words[0] if len(words) == 2 and words[0].isalpha() else "" for words in figures}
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
        "Verdict": _verdict(record["verdict"], VERDICTS[record["verdict"]]),
        "Metric": _text(key and METRICS[key].label),
        "Own": _figure(key, record.get("value", record.get(key)), voice),
        "Peers": _figure(key, record.get("peer_value"), voice),
        **{
            noun(m).capitalize(): _figure(m, record.get(m), voice)
            for m in ("spend", "impressions", "clicks", "conversions")
        },
    }


def tables_of(brief: Brief) -> dict[str, Table]:
    """The tables that have rows, by key. Findings come before the items with none."""

    def findings_first(records: Sequence[Record]) -> list[Record]:
        return sorted(records, key=lambda record: {"bottom": 0, "top": 1}.get(record["verdict"], 2))

    parts = (
        ("attention", "Needs attention", brief.attention, _attention),
        ("pacing", "Pacing", brief.budgets, _pacing),
        ("goals", "Goals", brief.goals, _goal),
        ("segments", "Audiences", findings_first(brief.segments), _item),
        ("creatives", "Creatives", findings_first(brief.creatives), _item),
    )
    return {
        key: Table(key, title, [row(r, brief.voice) for r in records])
        for key, title, records, row in parts
        if records
    }


def write_csv(briefs: Sequence[Brief], folder: Path) -> Iterator[Path]:
    """Write each kind of table as one file in `folder`, with the account and its currency on every row."""
    files: dict[str, list[dict[str, object]]] = {}
    for brief in briefs:
        for table in tables_of(brief).values():
            for row in table.rows:
                values = {"Account": brief.account, "Currency": brief.currency} | {
                    k: c.value for k, c in row.items()
                }
                files.setdefault(table.key, []).append(
                    {name: _inert(value) for name, value in values.items()}
                )
    folder.mkdir(parents=True, exist_ok=True)
    for key, rows in files.items():
        path = folder / f"{key}.csv"
        # Excel reads a file as UTF-8 only if it has a byte-order mark.
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            writer = csv.DictWriter(file, list(rows[0]), quoting=csv.QUOTE_NONNUMERIC)
            writer.writeheader()
            writer.writerows(rows)
        yield path


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    is_formula = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    )
    return f"'{value}" if is_formula else value
