"""Pacing a source's budgets: which segments are meant, what was delivered against each, and where it stands."""

import calendar
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from plait.campaigns.analysis.pacing import (
    EVEN_WEEK,
    Daily,
    Pacing,
    Status,
    against_plan,
    day_of_a_cut,
    days_off,
    pace,
    pace_daily,
)
from plait.campaigns.coverage import Coverage, latest_day
from plait.campaigns.data import Account, Budget, Member, Query, Report, Result, Source
from plait.campaigns.data.model import BY_HAND
from plait.campaigns.plan.days import Period
from plait.campaigns.voice import no_column, one_line

DAYS_IN_A_BUDGET_MONTH = 30.4
_AVERAGE_MONTH_PLATFORMS = ("google_ads", "table")
_HISTORY = timedelta(62)
"""Read before the as-of date at least, to see a launch and the weekly schedule."""
_DAY = timedelta(1)


@dataclass(frozen=True, kw_only=True)
class PacedBudget(Pacing):
    """One budget and where it stands. A daily budget is paced over the calendar month."""

    budget: Budget
    as_of: date | None = None
    obstacle: str | None = None
    """Why its pacing is not known. It completes "because ..."."""
    daily: dict[date, float] = field(default_factory=dict)
    """Its delivery from `start` on. Empty if the report has no daily rows."""
    amounts: dict[date, float] = field(default_factory=dict)
    """A daily budget's amount on each day from `start` to `end`."""
    has_days: bool = True
    price: float = 1.0
    """The money that one unit of it has cost."""
    sources: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.budget.name

    @property
    def unit(self) -> str:
        return self.budget.unit

    @property
    def money_at_risk(self) -> float:
        return round(self.at_risk * self.price, 2)

    @property
    def is_live(self) -> bool:
        return self.status not in ("ended", "not_started", "unknown")


def members_of(budget: Budget) -> tuple[Member, ...]:
    return budget.members or (Member(budget.account, budget.level, budget.name),)


def pace_budgets(
    source: Source,
    account: Account,
    *,
    keep: Callable[[str, str], bool] = lambda level, name: True,
    as_of: date | None = None,
    period: Period | None = None,
    among: Collection[Account] = (),
) -> list[PacedBudget]:
    """The budgets of `account`, the live ones with most money at risk first.

    `keep` picks items by level and name; a shared budget is kept, whole, if one of its members is. `period`
    picks segments, which are otherwise those running on `as_of`, by default the last complete day of data.
    `among` is every account that the caller asks about: a budget over several is given for the first.
    """
    by_holder: dict[tuple[Account, str, str], list[Budget]] = defaultdict(list)
    for budget in source.budgets():
        members = members_of(budget)
        home = next((m.account for m in members if m.account in among), budget.account)
        if home == account and any(
            not m.level or keep(m.level, m.name) for m in members if m.account == home
        ):
            by_holder[budget.account, budget.level, budget.name].append(budget)
    reports = [report for report in source.reports() if report.account == account]
    last_day = latest_day(reports)
    as_of = min(as_of, last_day) if as_of and last_day else as_of or last_day

    chosen = [(budget, own) for own in by_holder.values() for budget in _meant(own, as_of, period)]
    starts = [budget.start for budget, _ in chosen if budget.start and not budget.per_day]
    if as_of:
        ends = [budget.end for budget, _ in chosen if budget.end and budget.per_day]
        earliest = min([as_of, *ends, *([period.end] if period else [])])
        starts.append(max(earliest, date.min + _HISTORY) - _HISTORY)
    delivery = _Delivery(source, min(starts, default=None), as_of)
    paced = [_paced(budget, own, delivery, period) for budget, own in chosen]
    return sorted(paced, key=_urgency, reverse=True)


def _meant(segments: list[Budget], as_of: date | None, asked: Period | None) -> list[Budget]:
    """The segments in the period asked, or else the current or nearest one. Daily ones count as one."""

    def within(start: date, end: date) -> list[Budget]:
        return [b for b in segments if (b.start or date.min) <= end and start <= (b.end or date.max)]

    segments = sorted(segments, key=lambda budget: budget.start or date.min)
    meant = segments
    if as_of:
        in_period = within(asked.start, asked.end) if asked else []
        meant = in_period or within(as_of, as_of) or within(date.min, as_of)[-1:] or segments[:1]
    daily = [budget for budget in meant if budget.per_day]
    begun = [budget for budget in daily if (budget.start or date.min) <= (as_of or date.max)]
    return [budget for budget in meant if not budget.per_day] + (begun[-1:] or daily[:1])


def _urgency(paced: PacedBudget) -> tuple[bool, bool, bool, float, float]:
    missed = abs(paced.remaining) if paced.unit == "spend" and paced.obstacle is None else 0
    return paced.is_live, paced.status == "ended", bool(paced.trouble), paced.money_at_risk, missed


@dataclass(frozen=True, slots=True)
class _Flow:
    """What the members of one budget delivered. Without daily rows, it is spread evenly over `covered`."""

    covered: Period | None
    daily: dict[str, dict[date, float]]
    totals: dict[str, float]
    has_days: bool
    results: list[Result]


class _Delivery:
    """Reads each level of each account once, however many budgets it has."""

    def __init__(self, source: Source, since: date | None, as_of: date | None) -> None:
        self.source, self.since, self.as_of = source, since, as_of
        self._coverage: dict[Account, Coverage] = {}
        self._read: dict[tuple[Account, str, bool], tuple[Result, dict[str, list[dict[str, object]]]]] = {}

    def of(self, member: Member, unit: str) -> _Flow:
        return (self.as_of and self._by_day(member, unit, self.as_of)) or self._in_all(member, unit)

    def _rows(self, member: Member, by_day: bool) -> tuple[Result, list[dict[str, object]]]:
        key = (member.account, member.level, by_day)
        if key not in self._read:
            by = [*filter(None, [member.level]), *(["date"] if by_day else [])]
            days = (self.since, self.as_of) if by_day else (None, None)
            result = self.source.aggregate(Query(member.account, by, {}, *days, ("spend", "impressions")))
            named: dict[str, list[dict[str, object]]] = defaultdict(list)
            for row in result.rows:
                named[row[member.level] if member.level else ""].append(row)
            self._read[key] = result, named
        result, named = self._read[key]
        return result, named.get(member.name, [])

    def _by_day(self, member: Member, unit: str, as_of: date) -> _Flow | None:
        if member.account not in self._coverage:
            self._coverage[member.account] = Coverage(self.source, member.account, as_of)
        coverage, (result, rows) = self._coverage[member.account], self._rows(member, True)
        daily = {
            measure: {day: _figure(row, measure) for row in rows if isinstance(day := row["date"], date)}
            for measure in {unit, "spend"}
        }
        covered = coverage.of_account()
        if member.level:
            covered = coverage.of_item(member.level, member.name, daily[unit])
        return _Flow(covered, daily, {}, True, [result]) if covered else None

    def _in_all(self, member: Member, unit: str) -> _Flow:
        result, rows = self._rows(member, False)
        totals = {measure: sum(_figure(row, measure) for row in rows) for measure in {unit, "spend"}}
        covered = _period_of(result.reports) if rows else None
        days = covered.dates() if covered else []
        daily = {measure: dict.fromkeys(days, total / (len(days) or 1)) for measure, total in totals.items()}
        return _Flow(covered, daily, totals if rows else {}, False, [result])


def _figure(row: dict[str, object], measure: str) -> float:
    value = row.get(measure)
    return float(value) if isinstance(value, int | float) else 0.0


def _period_of(reports: Sequence[Report]) -> Period | None:
    spans = [(report.first_date, report.last_date) for report in reports]
    dated = [(first, last) for first, last in spans if first and last]
    if not dated or len(dated) < len(spans):
        return None
    return Period(min(first for first, _ in dated), max(last for _, last in dated))


def _paced(
    budget: Budget, segments: Sequence[Budget], delivery: _Delivery, asked: Period | None
) -> PacedBudget:
    flows = {member: delivery.of(member, budget.unit) for member in members_of(budget)}
    daily, spend = (_added([flow.daily[key] for flow in flows.values()]) for key in (budget.unit, "spend"))
    results = [result for flow in flows.values() for result in flow.results]
    has_days = all(flow.has_days for flow in flows.values())
    spans = [flow.covered for flow in flows.values() if flow.covered]
    as_of = min((span.end for span in spans), default=None)
    if as_of and asked and budget.per_day and has_days:
        as_of = min(as_of, asked.end)

    obstacle = _obstacle(budget, flows)
    amounts: dict[date, float] = {}
    if obstacle or as_of is None:
        flight = Period(budget.start or date.min, min(budget.end or date.max, as_of or date.max))
        spent = sum(amount for day, amount in daily.items() if day in flight)
        if not has_days:
            spent = sum(flow.totals.get(budget.unit, 0.0) for flow in flows.values())
        daily_budget = budget.amount if budget.per_day else None
        pacing = Pacing("unknown", budget.start, budget.end, budget.amount, spent, daily_budget=daily_budget)
    else:
        covered = Period(min(as_of, max(span.start for span in spans)), as_of)
        if budget.per_day:
            pacing, amounts = _pace_per_day(budget, segments, daily, covered, has_days)
        else:
            start = budget.start or covered.start
            weekdays = budget.weekdays or days_off(daily, start, min(as_of, budget.end or as_of))
            pacing = pace(budget.amount, start, budget.end, daily, as_of, budget.pacing, weekdays)
        if not has_days and pacing.depletion and pacing.depletion <= as_of:
            pacing = replace(pacing, depletion=None)  # It ran out on some day of the period.

    flown = Period(pacing.start or date.min, min(pacing.end or date.max, as_of or date.max))
    cost = sum(amount for day, amount in spend.items() if day in flown)
    doubts = (doubt for result in results for doubt in result.doubts if doubt.bears_on([budget.unit]))
    return PacedBudget(
        **vars(pacing),
        budget=budget,
        as_of=as_of,
        obstacle=obstacle,
        daily={day: amount for day, amount in daily.items() if day in flown} if has_days else {},
        amounts=amounts,
        has_days=has_days,
        price=1.0 if budget.unit == "spend" else cost / pacing.spent if pacing.spent else 0.0,
        sources=tuple(dict.fromkeys(report.name for result in results for report in result.reports)),
        doubts=tuple(dict.fromkeys(doubt.text for doubt in doubts)),
    )


def _added(parts: Sequence[Daily]) -> dict[date, float]:
    total: dict[date, float] = defaultdict(float)
    for part in parts:
        for day, amount in part.items():
            total[day] += amount
    return dict(total)


def _obstacle(budget: Budget, flows: dict[Member, _Flow]) -> str | None:
    if not budget.per_day and not budget.start:
        return no_column(["start date", "end date"])
    for member, flow in flows.items():
        whose = f" for {one_line(member.name or str(member.account))}" if len(flows) > 1 else ""
        if not flow.has_days and not flow.totals:
            return f"no report covers its delivery{whose}"
        if any(budget.unit in result.missing for result in flow.results):
            return no_column([budget.unit]) + whose
        if flow.covered is None:
            return f"{no_column(['date'])}{whose} and the report states no period"
        if budget.per_day or not budget.start:
            continue
        outside = flow.covered.start < budget.start or flow.covered.end > (budget.end or date.max)
        if outside and not flow.has_days:
            return f"{no_column(['date'])}{whose}, and the report's period runs outside the flight"
        if flow.covered.start > budget.start:
            return f"the data{whose} begins on {flow.covered.start}, after the flight did"
    if len({flow.covered for flow in flows.values()}) > 1 and not all(f.has_days for f in flows.values()):
        return "its reports cover different periods, and some have no daily rows"
    return None


def _pace_per_day(
    budget: Budget, segments: Sequence[Budget], daily: Daily, covered: Period, has_days: bool
) -> tuple[Pacing, dict[date, float]]:
    """A daily budget over this month, from when it, the data and the campaign had all begun."""
    as_of = min(covered.end, budget.end or date.max)
    if as_of < max(covered.start, budget.start or date.min):
        status: Status = "not_started" if (budget.start or date.min) > covered.end else "ended"
        total = budget.amount * (((budget.end - budget.start).days + 1) if budget.start and budget.end else 1)
        return Pacing(status, budget.start, budget.end, total, 0.0, daily_budget=budget.amount), {}
    run = _unbroken(budget, segments)
    since = max(covered.start, run[0].start or date.min)
    delivering = [day for day, amount in daily.items() if amount > 0 and since <= day <= as_of]
    if has_days and delivering:
        since = min(delivering)
        if len(run) == 1 and budget.source != BY_HAND:
            since = max(since, day_of_a_cut(daily, budget.amount, as_of) or since)
    month = Period(as_of.replace(day=1), as_of.replace(day=calendar.monthrange(as_of.year, as_of.month)[1]))
    days = Period(max(since, month.start), min(month.end, run[-1].end or date.max))
    if not has_days:
        days = Period(since, as_of)
    amounts = {day: next(each.amount for each in run if day <= (each.end or day)) for day in days.dates()}
    unchanged = len(set(amounts.values())) == 1
    limit = None
    if days == month and unchanged and has_days and budget.account.platform in _AVERAGE_MONTH_PLATFORMS:
        limit = budget.amount * DAYS_IN_A_BUDGET_MONTH

    first = next(each for each in run if days.start <= (each.end or days.start))
    held_since = max(since, first.start or since)
    weekdays = budget.weekdays or days_off(daily, since, as_of)
    pacing = pace_daily(amounts, daily, as_of, limit if weekdays == EVEN_WEEK else None, weekdays, held_since)
    if not budget.weekdays and against_plan(pacing.ratio or 1) == "over_pacing":
        # A platform may spend the whole week's budget on the days that a campaign is scheduled for.
        pacing = pace_daily(amounts, daily, as_of, limit, EVEN_WEEK, held_since)
    if (run[-1].end or date.max) <= covered.end:
        pacing = replace(pacing, status="ended", trouble=None, at_risk=0.0)
    elif not has_days or not (delivering or (budget.start and budget.start >= covered.start)):
        # Reports keep listing the budgets of campaigns that were paused long ago.
        pacing = replace(pacing, trouble=None, at_risk=0.0)
    return pacing, amounts


def _unbroken(budget: Budget, segments: Sequence[Budget]) -> list[Budget]:
    """`budget`, with the daily amounts that lead up to it and follow it without a break."""
    runs: list[list[Budget]] = []
    daily = [each for each in segments if each.per_day and each.unit == budget.unit]
    for each in sorted(daily, key=lambda each: each.start or date.min):
        if runs and each.start and runs[-1][-1].end == each.start - _DAY:
            runs[-1].append(each)
        else:
            runs.append([each])
    return next(run for run in runs if budget in run)
