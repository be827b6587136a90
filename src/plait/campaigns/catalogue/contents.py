"""The catalogue of one source, kept for as long as its reports stay the same."""

import calendar
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property
from operator import is_
from typing import Literal

from plait.campaigns.catalogue.formulas import COUNT_OF, NAMED, OF_BUDGETS, Formula, combined
from plait.campaigns.catalogue.values import Values
from plait.campaigns.catalogue.words import fold, plain_words, singular
from plait.campaigns.coverage import latest_day
from plait.campaigns.data import DIMENSIONS, LEVELS, MEASURES, Account, Query, Report, Source, platform_name
from plait.campaigns.plan.days import NO_YEAR, Period
from plait.campaigns.plan.results import Unit
from plait.campaigns.plan.steps import QUARTER, TIME_COLUMNS, Filter
from plait.campaigns.voice import short_names

ACCOUNT_COLUMNS = ("client", "platform")
_MOST_KEPT = 8
_OPERATORS: tuple[Literal["/", "-", "+"], ...] = ("/", "-", "+")
_MONTHS = {
    name.lower(): n for names in (calendar.month_name, calendar.month_abbr) for n, name in enumerate(names)
}
_LABELS = {
    "line_item": "line item",
    "age": "age band",
    "date": "day",
    "day_type": "type of day",
    QUARTER: "quarter",
    "video_starts": "video plays",
    "video_completes": "completed views",
}
_PLATFORM_LABELS = {
    "meta": {"line_item": "ad set", "creative": "ad"},
    "google_ads": {"line_item": "ad group", "creative": "ad"},
    "microsoft": {"line_item": "ad group", "creative": "ad"},
    "amazon": {"line_item": "ad group"},
}
_TAKINGS = re.compile(r"(?:total_|gross_|net_|attributed_)?(?:sales|revenue)(?:_[a-z]{3})?")
_NOT_SAID = r"(?i)^# of |\(\W*\)|\(\w+ currency\)|_"
_LABELLED_BY_HEADER = ("audience", "channel", "region", "keyword", "network")


def month_named(value: str | None) -> int | None:
    return _MONTHS.get(fold(value or "").strip(" .")) or None


class Catalogue:
    """A column's values are read when they are first wanted."""

    def __init__(self, source: Source, reports: Sequence[Report]) -> None:
        self.source, self.reports = source, reports
        newest_first = sorted(reports, key=lambda report: report.last_date or date.min, reverse=True)
        self.accounts = list(dict.fromkeys(report.account for report in newest_first))
        self.extras = {column.key: column for report in reports for column in report.extras}
        self._values: dict[str, Values] = {}
        self._short_names: dict[str, dict[str, str]] = {}
        self._totals: dict[str, float] = {}
        self._held: dict[tuple[str, Account], set[str]] = {}

    def columns(self) -> list[str]:
        """The text columns, widest first. Those of `TIME_COLUMNS` are not listed."""
        return list(self._columns)

    def values(self, column: str) -> tuple[str, ...]:
        return self.index(column).all

    def metrics(self) -> list[str]:
        """The measures, and the named ratios that they allow."""
        named = [key for key in NAMED if set(self._named(key).needs) <= set(self.measures)]
        return [*self.measures, *(key for key in named if key not in self.measures)]

    @cached_property
    def measures(self) -> list[str]:
        fields = [name for name in MEASURES if any(name in report.measures for report in self.reports)]
        return [*fields, *(key for key, column in self.extras.items() if column.kind != "text")]

    @cached_property
    def has_days(self) -> bool:
        return any(report.daily for report in self.reports)

    @property
    def first_day(self) -> date | None:
        return self.days.start if self.days else None

    @property
    def last_day(self) -> date | None:
        return self.days.end if self.days else None

    @cached_property
    def days(self) -> Period | None:
        return self.days_of(self.accounts)

    def days_of(self, accounts: Iterable[Account]) -> Period | None:
        """From the first day of data to the last complete one."""
        reports = [report for report in self.reports if report.account in set(accounts)]
        starts = [report.first_date for report in reports if report.first_date]
        last = latest_day(reports)
        return Period(min([*starts, last]), last) if last else self.yearless_days

    @cached_property
    def yearless_columns(self) -> tuple[str, ...]:
        """The month column, and perhaps the day column, of data that has these in place of dates."""
        if self.has_days or "month" not in self._columns or not all(map(month_named, self.values("month"))):
            return ()
        return ("month", "day") if "day" in self.extras else ("month",)

    @cached_property
    def yearless_days(self) -> Period | None:
        if not self.yearless_columns:
            return None
        queries = (Query(account, self.yearless_columns, measures=[]) for account in self.accounts)
        rows = [row for query in queries for row in self.source.aggregate(query).rows]
        days = [day for row in rows if (day := yearless_day(row["month"], row.get("day")))]
        if not days:
            return None
        last = max(days)
        if "day" not in self.yearless_columns:
            last = last.replace(day=calendar.monthrange(NO_YEAR, last.month)[1])
        return Period(min(days), last)

    @cached_property
    def unit(self) -> str | None:
        """The column that "which" and "who" mean when a question names none."""
        wanted = ("order", "campaign", "line_item", "creative", *self._columns)
        held = [column for column in wanted if column in self._columns and column not in ACCOUNT_COLUMNS]
        return next((column for column in held if len(self.values(column)) > 1), held[0] if held else None)

    @property
    def main_metric(self) -> str:
        """What "best" goes by when a question names no metric: the goal that all share, or the usual ones."""
        goals = {goal.metric for goal in self.source.goals()}
        shared = list(goals) if len(goals) == 1 else []
        held = self.metrics()
        return next((key for key in (*shared, "cpa", "ctr", "cpm", *held) if key in held), "spend")

    @property
    def main_cost(self) -> str:
        """What "cheap" goes by when a question names no metric."""
        held = self.metrics()
        return next(
            (k for k in (self.main_metric, "cpa", "cpc", "cpm") if k in held and k.startswith("cp")), "spend"
        )

    def headers(self, key: str) -> list[str]:
        """What the reports call a column or a measure."""
        own = [self.extras[key].header] if key in self.extras else []
        if own and re.fullmatch(r"(?:[A-Z][a-z]+){3,}", own[0]):  # As in Microsoft's "BidMatchType".
            own.insert(0, " ".join(re.findall(r"[A-Z][a-z]+", own[0])))
        found = (report.columns.get(key) or report.columns.get(f"{key}_id") for report in self.reports)
        return list(dict.fromkeys([*own, *filter(None, found)]))

    def label(self, key: str) -> str:
        """A column or a measure as it reads in a sentence."""
        platforms = {account.platform for account in self.accounts}
        if len(platforms) == 1 and (own := _PLATFORM_LABELS.get(platforms.pop(), {}).get(key)):
            return own
        headers = self.headers(key)
        is_english = (
            len(headers) == 1 and headers[0].isascii() and not re.search(r" d[aeo] |forma$", headers[0])
        )
        if key in self.extras or (key in _LABELLED_BY_HEADER and is_english):
            return " ".join(re.sub(_NOT_SAID, " ", headers[0]).lower().split())
        return _LABELS.get(key, key.replace("_", " "))

    def formula(self, key: str) -> Formula | None:
        """The metric `key`, if it is one. The data may still lack what it `needs`."""
        if key in OF_BUDGETS:
            return OF_BUDGETS[key]
        if key == "completion_rate" and "video_starts" not in self.measures:
            return replace(NAMED[key], label="completed views per impression", right="impressions")
        if key in NAMED:
            return self._named(key)
        if key.startswith(COUNT_OF) and (column := key.removeprefix(COUNT_OF)) in (
            *self._columns,
            *TIME_COLUMNS,
        ):
            return Formula(key, f"number of {self.label(column)}s", "count", key, adds_up=False)
        if key in MEASURES or key in self.measures:
            return self._measure(key)
        operator = next((sign for sign in _OPERATORS if f" {sign} " in key), None)
        left, _, right = key.partition(f" {operator} ")
        size = 1
        if counted := re.match(r"([1-9]\d{0,8}) (.+)", right):  # As in "conversions / 1000 impressions".
            size, right = int(counted[1]), counted[2]
        if operator and {left, right} <= {*MEASURES, *self.measures}:
            pair = combined(self._measure(left), operator, self._measure(right), size)
            if pair.unit == "percent" and pair.key not in NAMED and self._total(left) > self._total(right):
                return replace(pair, unit="ratio")  # 46 clicks per order, where the other way round is 2.2%.
            return pair
        return None

    @cached_property
    def value(self) -> str:
        """The measure that holds what the conversions were worth.

        "Sales" alone may be a count, so it is not imported as that. Beside a count of conversions it is their value.
        """
        if "conversion_value" in self.measures or "conversions" not in self.measures:
            return "conversion_value"
        own = [
            key for key, column in self.extras.items() if column.kind == "money" and _TAKINGS.fullmatch(key)
        ]
        is_worth_more = len(own) == 1 and self._total(own[0]) > self._total("conversions")
        return own[0] if is_worth_more else "conversion_value"

    def _named(self, key: str) -> Formula:
        formula = NAMED[key]
        if formula.left == "conversion_value":
            return replace(formula, left=self.value)
        return replace(formula, right=self.value) if formula.right == "conversion_value" else formula

    def _total(self, measure: str) -> float:
        if measure not in self._totals:
            own = {
                r.account for r in self.reports if measure in (*r.measures, *(each.key for each in r.extras))
            }
            rows = [row for a in own for row in self.source.aggregate(Query(a, [], measures=[measure])).rows]
            self._totals[measure] = sum(row.get(measure) or 0.0 for row in rows)
        return self._totals[measure]

    def _measure(self, key: str) -> Formula:
        kind = self.extras[key].kind if key in self.extras else None
        unit: Unit = "count"
        if kind == "money" or key in ("spend", "conversion_value"):
            unit = "money"
        elif kind == "rate":
            unit = "ratio"
        return Formula(key, self.label(key), unit, key, adds_up=kind != "rate" and key != "reach")

    @cached_property
    def counted_events(self) -> set[str]:
        """The words for what the conversions are, from their header and their result types."""
        types = self.values("result_type") if "result_type" in self._columns else ()
        return {
            singular(word) for text in (*self.headers("conversions"), *types) for word in plain_words(text)
        }

    def index(self, column: str) -> Values:
        if column not in self._values:
            spellings: dict[str, list[str]] = {}
            if column in LEVELS:
                for entity in (entity for entity in self.source.entities() if entity.level == column):
                    spellings.setdefault(entity.name, []).extend(filter(None, [entity.id, *entity.aliases]))
            else:
                spellings = {value: [] for a in self.accounts for value in sorted(self.held(column, a))}
            self._values[column] = Values(spellings)
        return self._values[column]

    def short_names(self, column: str) -> dict[str, str]:
        """The long names in `column` that follow one scheme, each with the words that tell it apart."""
        if column not in self._short_names:
            self._short_names[column] = short_names(self.values(column)) if column in LEVELS else {}
        return self._short_names[column]

    def held(self, column: str, account: Account) -> set[str]:
        """The values of `column` in one account."""
        if (column, account) not in self._held:
            self._held[column, account] = set(filter(None, self._read(column, account)))
        return self._held[column, account]

    def _read(self, column: str, account: Account) -> list[str | None]:
        if column in ACCOUNT_COLUMNS:
            return [account.client if column == "client" else platform_name(account.platform)]
        if column in LEVELS:
            return [e.name for e in self.source.entities() if e.level == column and e.account == account]
        own = [report for report in self.reports if report.account == account]
        if not any(column in r.dimensions or column in {each.key for each in r.extras} for r in own):
            return []
        return [row[column] for row in self.source.aggregate(Query(account, [column], measures=[])).rows]

    def parents(self, level: str, name: str) -> list[tuple[str, str]]:
        """The level and name of each entity that is alone in holding this one, the nearest first."""
        return self._parents.get((level, name), [])

    @cached_property
    def _parents(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        return {
            (e.level, e.name): [
                (at, e.parents[at][0]) for at in reversed(LEVELS) if len(e.parents.get(at, ())) == 1
            ]
            for e in self.source.entities()
        }

    def matching(self, wanted: Filter) -> set[str]:
        """The values that a filter names, whether it keeps them or leaves them out."""
        index = self.index(wanted.column)
        exact = set(wanted.values).intersection(index.all)
        # An answer shows long names cut short, and whoever reads it may ask by those.
        in_full = {short: name for name, short in self.short_names(wanted.column).items()}
        others = (in_full.get(name, name) for name in set(wanted.values) - exact)
        respelt = [value for name in others for value in index.named(name)]
        return {*exact, *respelt, *(value for part in wanted.contains for value in index.containing(part))}

    def accounts_for(self, filters: Iterable[Filter]) -> list[Account]:
        """The accounts that `filters` can leave rows in, the one with the latest data first."""
        accounts = self.accounts
        for each in (each for each in filters if each.column in self._columns):
            if each.column in ACCOUNT_COLUMNS or not each.exclude:
                named = self.matching(each)
                accounts = [
                    a for a in accounts if named.isdisjoint(self.held(each.column, a)) == each.exclude
                ]
        return accounts

    @cached_property
    def _columns(self) -> list[str]:
        fields = [name for name in DIMENSIONS if any(name in report.dimensions for report in self.reports)]
        clients = ["client"] if any(account.client for account in self.accounts) else []
        extras = [key for key, column in self.extras.items() if column.kind == "text"]
        return [*clients, "platform", *fields, *extras] if self.reports else []


def yearless_day(month: str | None, day: str | float | None) -> date | None:
    try:
        return date(NO_YEAR, month_named(month) or 0, int(float(day or 1)))
    except ValueError:
        return None


_kept: list[Catalogue] = []
_lock = threading.Lock()


def catalogue_of(source: Source) -> Catalogue:
    """A source hands out new `Report` objects whenever its data changes, which is what ends a catalogue."""
    reports = source.reports()
    with _lock:
        for known in _kept:
            same = len(known.reports) == len(reports) and all(map(is_, known.reports, reports))
            if same and known.source is source:
                return known
        _kept[:] = [Catalogue(source, reports), *(c for c in _kept if c.source is not source)][:_MOST_KEPT]
        return _kept[0]
