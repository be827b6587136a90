"""Fetching each campaign's days, for trends and for incidents."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from plait.campaigns.analysis.anomalies import MAX_WEEKS
from plait.campaigns.analysis.metrics import Series, Sums, add_up, has_delivered, sums_in
from plait.campaigns.budgets import members_of
from plait.campaigns.coverage import Coverage
from plait.campaigns.data import Account, Budget, Source
from plait.campaigns.plan.days import Period, last_days
from plait.campaigns.plan.steps import Diagnose
from plait.campaigns.reader import Reader
from plait.campaigns.specialists.items import series_of

_MOST_DAYS = 180
_DELIVERED = 0.99
_DRIVER_COLUMNS = (
    *("line_item", "creative", "audience", "age"),
    *("placement", "site", "device", "region", "network", "channel", "keyword"),
)


@dataclass(frozen=True, slots=True)
class Sides:
    """The sums of a column's items in the two periods compared."""

    dimension: str
    now: dict[str, Sums]
    before: dict[str, Sums]


@dataclass(frozen=True, slots=True)
class History:
    level: str | None
    """What the names are of. With none, there is one series, named ""."""
    series: dict[str, Series]
    covered: Period
    watched: Period
    """The days in which to look for anomalies."""
    now: Period | None = None
    before: Period | None = None
    sides: Sides | None = None
    data_ends: dict[str, date] = field(default_factory=dict)
    """For the items whose own reports stop before the account's do."""
    finished: list[str] = field(default_factory=list)
    """The quiet items whose flight is over or delivered, so that their silence is no outage."""


def within(series: Series, period: Period) -> list[Sums]:
    return [sums for day, sums in series.items() if period.start <= day <= period.end]


def together(series: Iterable[Series]) -> Series:
    days: dict[date, list[Sums]] = defaultdict(list)
    for day, sums in (pair for each in series for pair in each.items()):
        days[day].append(sums)
    return {day: add_up(days[day]) for day in sorted(days)}


def fetch_history(reader: Reader, step: Diagnose, weekly: bool) -> History | None:
    """None without daily rows. With `weekly`, changes and anomalies are the last week's, whatever the period."""
    covered, period = reader.coverage(), reader.period()
    if not (covered and period and reader.has("date")) or covered.start > period.end:
        return None
    covered = Period(covered.start, min(covered.end, period.end))
    pair = _periods_to_compare(reader, step, period, covered, weekly)
    reach = timedelta(min(_MOST_DAYS, period.days + 7 * MAX_WEEKS))
    start = max(covered.start, period.end - reach)
    level = reader.unit("date") or next((c for c in ("line_item", "creative") if reader.has(c, "date")), None)
    window = Period(
        min([start, *(each.start for each in pair)]), max([period.end, *(each.end for each in pair)])
    )
    series = series_of(reader.rows([level, "date"], window), level)
    covered = Period(min(start, covered.end), covered.end)

    is_asked = not weekly and (reader.asked or step.focus == "anomalies")
    watched = Period(
        max(covered.start, period.start) if is_asked else covered.end - timedelta(6), covered.end
    )
    sides = None
    if pair and len(series) == 1:
        column = next((c for c in _DRIVER_COLUMNS if c != level and reader.has(c, "date")), None)
        if column:
            now, before = (
                {row[column] or "": sums_in(row) for row in reader.rows([column], p)} for p in pair
            )
            sides = Sides(column, now, before)

    quiet = {
        name: days for name, days in series.items() if name and not has_delivered(days.get(covered.end, {}))
    }
    data_ends = {}
    coverage = Coverage(reader.source, reader.account, covered.end)
    for name, days in quiet.items():
        own = coverage.of_item(level or "", name, days)
        if own and own.end < covered.end:
            data_ends[name] = own.end
    finished = finished_items(reader.source, reader.account, level or "", quiet, series)
    now_days, before_days = pair or (None, None)
    return History(level, series, covered, watched, now_days, before_days, sides, data_ends, finished)


def _periods_to_compare(
    reader: Reader, step: Diagnose, period: Period, covered: Period, weekly: bool
) -> Sequence[Period]:
    week = last_days(7, period.end)
    choices = [(week, week.previous())]
    if (reader.asked or step.baseline) and not weekly:
        now = period if reader.asked else week
        baseline = (
            step.baseline.ends(covered.start, now.start - timedelta(1)) if step.baseline else now.previous()
        )
        choices.insert(0, (now, baseline))
        if baseline.start < covered.start:
            reader.caveats.append(
                f"The data does not cover {baseline.start} to {baseline.end} for comparison."
            )
            choices = choices[1:] if now.days > 7 and not step.baseline else []
    return next((pair for pair in choices if pair[1].start >= covered.start), ())


def finished_items(
    source: Source, account: Account, level: str, quiet: dict[str, Series], series: dict[str, Series]
) -> list[str]:
    """Those of the `quiet` items that went quiet outside their flights, or with their budgets delivered."""
    if not quiet:
        return []
    budgets: dict[tuple[str, str], list[Budget]] = defaultdict(list)
    for budget in source.budgets():
        for member in (each for each in members_of(budget) if each.account == account):
            budgets[member.level, member.name].append(budget)
    entities = {e.name: e for e in source.entities() if (e.account, e.level) == (account, level)}
    finished = []
    for name, days in quiet.items():
        entity = entities.get(name)
        wider = [(at, each) for at, names in (entity.parents if entity else {}).items() for each in names]
        own = next((budgets[key] for key in [(level, name), *wider, ("", "")] if key in budgets), [])
        first_quiet = max(
            (day for day, sums in days.items() if has_delivered(sums)), default=date.min
        ) + timedelta(1)
        due = [b for b in own if (b.start or date.min) <= first_quiet <= (b.end or date.max)]
        if own and all(_is_delivered(budget, level, series) for budget in due):
            finished.append(name)
    return finished


def _is_delivered(budget: Budget, level: str, series: dict[str, Series]) -> bool:
    flight = Period(budget.start or date.min, budget.end or date.max)
    names = [each.name for each in members_of(budget) if each.level == level] or list(series)
    days = [sums for name in names for sums in within(series.get(name, {}), flight)]
    return not budget.per_day and add_up(days).get(budget.unit, 0.0) >= _DELIVERED * budget.amount
