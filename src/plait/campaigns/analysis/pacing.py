"""Pacing of one budget against its own plan. The same sums serve money and impressions.

A total is to be used up over its flight, so a shortfall can be made good by spending more later. A daily
budget is a limit on each day: what was not spent is gone, and no day needs more than the limit.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from statistics import fmean
from typing import Literal

Status = Literal[
    "on_pace",
    "over_pacing",
    "under_pacing",
    "not_delivering",
    "exhausted",
    "open_ended",
    "ended",
    "not_started",
    "unknown",
]
Trouble = Literal["over_pacing", "under_pacing", "not_delivering", "exhausted", "drifting", "running_out"]
Daily = Mapping[date, float]

RUN_RATE_DAYS = 7
AHEAD = 1.2
"""Ahead pacing aims at up to this much of an even plan."""
EVEN_WEEK = (1.0,) * 7
_TOLERANCE, _FINAL_TOLERANCE = 0.10, 0.03
_DRIFT = 0.05
_OVERSPEND = 0.02
_FURTHEST_DAYS = 5 * 366
"""An end further off than this stands for "no end", and nothing is forecast beyond it."""
_FULL_DAYS = 3
_QUIET_DAYS = 2
_FAR_OVER = 1.5
_OFF_DAY_SHARE = 0.05


@dataclass(frozen=True)
class Pacing:
    """Where a budget stands. A figure that would need a division by zero, or unseen days, is None."""

    status: Status
    start: date | None
    end: date | None
    total: float
    spent: float
    days_elapsed: int = 0
    days_remaining: int | None = None
    expected: float | None = None
    """What the plan has for the days so far. For Ahead and ASAP, the least that it has."""
    run_rate: float | None = None
    required_daily: float | None = None
    projected: float | None = None
    depletion: date | None = None
    """The day the budget ran out or will run out; None if it lasts the flight."""
    at_risk: float = 0.0
    """How far the projection misses the plan, while there are days left to act."""
    trouble: Trouble | None = None
    weekdays: tuple[float, ...] = EVEN_WEEK
    daily_budget: float | None = None
    usage: float | None = None
    """The share of a daily budget that the recent days used."""

    @property
    def remaining(self) -> float:
        return round(self.total - self.spent, 6)

    @property
    def ratio(self) -> float | None:
        return self.spent / self.expected if self.expected else None

    @property
    def share_of_days(self) -> float:
        return self.days_elapsed / ((self.days_elapsed + (self.days_remaining or 0)) or 1)

    @property
    def days_early(self) -> int | None:
        return (self.end - self.depletion).days if self.end and self.depletion else None

    @property
    def required_change(self) -> float | None:
        """How much the recent rate has to move: 0.2 is a fifth more."""
        if self.required_daily is None or self.projected is None or self.projected <= self.spent:
            return None
        return self.required_daily * (self.days_remaining or 0) / (self.projected - self.spent) - 1


def weight_of(start: date, days: int, weekdays: Sequence[float]) -> float:
    """The plan's weight of `days` days from `start` on."""
    weeks, rest = divmod(days, 7)
    return weeks * sum(weekdays) + sum(weekdays[(start.weekday() + day) % 7] for day in range(rest))


def against_plan(ratio: float, share_of_flight_left: float = 1.0, style: str | None = None) -> Status:
    """On pace is within 10% of plan. Over the last quarter of a flight that narrows to 3%."""
    tolerance = min(_TOLERANCE, max(_FINAL_TOLERANCE, 0.4 * share_of_flight_left))
    most = {"ahead": AHEAD * (1 + _TOLERANCE), "asap": math.inf}.get(style or "", 1 + tolerance)
    if round(ratio - most, 9) > 0:
        return "over_pacing"
    return "under_pacing" if round(1 - tolerance - ratio, 9) > 0 else "on_pace"


def days_off(daily: Daily, first: date, last: date) -> tuple[float, ...]:
    """Weights that leave out the weekdays on which nothing ran, if that held in each of the last weeks."""
    weeks = min(4, ((last - first).days + 1) // 7)
    by_weekday: list[list[float]] = [[] for _ in range(7)]
    for day in (last - timedelta(back) for back in range(7 * weeks)):
        by_weekday[day.weekday()].append(daily.get(day, 0.0))
    if weeks < 2:
        return EVEN_WEEK
    little = _OFF_DAY_SHARE * max(map(fmean, by_weekday))
    runs = [min(amounts) > little for amounts in by_weekday]
    rests = [max(amounts) <= little for amounts in by_weekday]
    is_a_schedule = any(runs) and sum(runs) + sum(rests) == 7
    return tuple(map(float, runs)) if is_a_schedule else EVEN_WEEK


def pace(
    total: float,
    start: date,
    end: date | None,
    daily: Daily,
    as_of: date,
    style: str | None = None,
    weekdays: tuple[float, ...] = EVEN_WEEK,
) -> Pacing:
    """Pace a total from its `daily` delivery, in which a day of the flight that is absent counts as zero."""
    if end and (end - max(start, as_of)).days > _FURTHEST_DAYS:
        end = None
    if as_of < start:
        length = (end - start).days + 1 if end else None
        required = total / length if length else None
        return Pacing("not_started", start, end, total, 0.0, 0, length, required_daily=required)
    last = min(as_of, end or as_of)
    days = [daily.get(start + timedelta(offset), 0.0) for offset in range((last - start).days + 1)]
    spent, recent = math.fsum(days), days[-RUN_RATE_DAYS:]
    if spent and not weight_of(start, len(days), weekdays):
        weekdays = EVEN_WEEK  # It has run only on days that the plan leaves out, so that plan says nothing.
    recent_weight = weight_of(last - timedelta(len(recent) - 1), len(recent), weekdays)
    rate = math.fsum(recent) / recent_weight if recent_weight else 0.0
    left = (end - last).days if end else None
    recent_days = [last - timedelta(back) for back in reversed(range(len(recent)))]
    delivered = [daily.get(day, 0.0) > 0 for day in recent_days if weekdays[day.weekday()]]
    if _has_stopped(delivered) and round(total - spent, 6) > 0:
        rate = 0.0  # The days before the stop would project spend that is not coming.

    depletion = None
    if round(total - spent, 6) <= 0:
        depletion = start + timedelta(_days_to_spend(total, days) - 1)
    elif rate > 0:
        needed = _days_to_weigh((total - spent) / rate, last + timedelta(1), weekdays)
        depletion = last + timedelta(needed) if needed <= (_FURTHEST_DAYS if left is None else left) else None
    so_far = Pacing(
        "on_pace",
        start,
        end,
        total,
        spent,
        len(days),
        left,
        run_rate=fmean(recent),
        depletion=depletion,
        weekdays=weekdays,
    )
    return _without_end(so_far, as_of) if left is None else _over_flight(so_far, start, left, rate, style)


def _without_end(so_far: Pacing, as_of: date) -> Pacing:
    """With no end there is no plan to be behind or ahead of. What matters is when the money runs out."""
    week = RUN_RATE_DAYS * (so_far.run_rate or 0.0)
    if so_far.remaining <= 0:
        return replace(so_far, status="exhausted", trouble="exhausted" if week else None, at_risk=week)
    if not week:
        return replace(so_far, status="not_delivering", trouble="not_delivering", at_risk=so_far.remaining)
    if so_far.depletion and (so_far.depletion - as_of).days <= RUN_RATE_DAYS:
        return replace(so_far, status="open_ended", trouble="running_out", at_risk=week)
    return replace(so_far, status="open_ended")


def _over_flight(so_far: Pacing, start: date, left: int, rate: float, style: str | None) -> Pacing:
    total, elapsed = so_far.total, so_far.days_elapsed
    done, whole = (weight_of(start, days, so_far.weekdays) for days in (elapsed, elapsed + left))
    projected = so_far.spent + rate * (whole - done)
    paced = replace(
        so_far,
        expected=total * done / whole,
        projected=projected,
        required_daily=max(so_far.remaining, 0) / left if left else None,
    )
    if not left:
        return replace(paced, status="ended")
    if not done:
        return replace(paced, status="not_started")

    # Ahead and ASAP mean to finish early, and the platform stops them when they do.
    is_early = style in ("ahead", "asap")
    gap = max(0.0, total - projected) if is_early else abs(total - projected)
    if so_far.remaining <= 0:
        flown = weight_of(start, ((so_far.depletion or start) - start).days + 1, so_far.weekdays)
        as_planned = against_plan(whole / flown if flown else math.inf, 1, style) == "on_pace" and is_early
        if as_planned and -so_far.remaining <= _OVERSPEND * total:
            return replace(paced, status="exhausted")
        return replace(paced, status="exhausted", trouble="exhausted", at_risk=max(gap, -so_far.remaining))
    if rate <= 0:
        return replace(paced, status="not_delivering", trouble="not_delivering", at_risk=gap)
    status = against_plan(so_far.spent * whole / (total * done), 1 - done / whole, style)
    if status == "over_pacing":
        return replace(paced, status=status, trouble=status, at_risk=abs(total - projected))
    if status == "under_pacing":
        return replace(paced, status=status, trouble=status, at_risk=gap)
    return replace(paced, trouble="drifting" if gap > _DRIFT * total else None, at_risk=gap)


def pace_daily(
    amounts: Daily,
    daily: Daily,
    as_of: date,
    limit: float | None = None,
    weekdays: tuple[float, ...] = EVEN_WEEK,
    since: date | None = None,
) -> Pacing:
    """Pace a daily budget over the consecutive days of `amounts`, which gives its amount on each.

    `limit` is the most that the platform spends in those days, if that is not their sum. `since` is an
    earlier day from which the first amount has held, so that a new month has a recent week too.
    """
    start, end = min(amounts), max(amounts)
    last = min(as_of, end)
    amount = amounts[last]
    share = [weight / max(weekdays) for weight in weekdays]

    def allowed(day: date) -> float:
        return amounts[max(day, start)] * share[day.weekday()]

    flown = [day for day in amounts if day <= last]
    spent, expected = math.fsum(daily.get(day, 0.0) for day in flown), math.fsum(map(allowed, flown))
    to_come, left = math.fsum(allowed(day) for day in amounts if day > last), (end - last).days

    # The recent days are those since the amount last changed, or since it first came to be spent in full.
    recent: list[date] = []
    for day in (last - timedelta(back) for back in range(RUN_RATE_DAYS)):
        if day < (since or start) or amounts[max(day, start)] != amount:
            break
        recent.append(day)
    full = [day for day in flown if daily.get(day, 0.0) >= (1 - _TOLERANCE) * allowed(day) > 0]
    if _FULL_DAYS <= len(full) < len(recent) and (last - full[0]).days < len(full):
        recent = full
    recently, could = math.fsum(daily.get(day, 0.0) for day in recent), math.fsum(map(allowed, recent))
    usage = recently / could if could else 1.0

    lately, overall = against_plan(usage), against_plan(spent / expected if expected else 1.0)
    if lately == "over_pacing" and len(recent) < _FULL_DAYS:
        lately = "on_pace"  # Platforms overshoot on single days, and make up for it on others.
    status: Status = lately if lately == overall else "on_pace"
    trouble: Trouble | None = None
    delivered = [daily.get(day, 0.0) > 0 for day in sorted(recent) if allowed(day)]
    if _has_stopped(delivered) or (could and not recently and len(recent) >= min(RUN_RATE_DAYS, len(flown))):
        status, trouble = "not_delivering", "not_delivering"
    elif lately == "over_pacing" or lately == "under_pacing":
        trouble = lately if lately == overall else "drifting"
    if status == "not_delivering":
        usage = 0.0
    # After a change, a platform's limit is the spend up to then and the new amount for the other days.
    changed = next((day for day in reversed(flown) if amounts[day] != amount), None)
    total = limit or math.fsum(
        daily.get(day, 0.0) if changed and day <= changed else allowed(day) for day in amounts
    )
    return Pacing(
        status,
        start,
        end,
        total,
        spent,
        len(flown),
        left,
        expected,
        run_rate=recently / len(recent),
        required_daily=to_come / left if left else None,
        projected=spent + usage * to_come,
        at_risk=abs(1 - usage) * max(to_come, amount * sum(share)) if trouble else 0.0,
        trouble=trouble,
        weekdays=weekdays,
        daily_budget=amount,
        usage=usage,
    )


def day_of_a_cut(daily: Daily, amount: float, as_of: date) -> date | None:
    """The day from which a daily budget must have been lowered to `amount`, if its delivery shows that.

    Reports print today's budget on every row, and no platform runs far over a budget for days on end.
    """
    far_over = [day for day, spent in daily.items() if spent > _FAR_OVER * amount and day <= as_of]
    if not far_over or (as_of - max(far_over)).days < _QUIET_DAYS:
        return None
    is_a_run = all(max(far_over) - timedelta(back) in far_over for back in range(_FULL_DAYS))
    return max(far_over) + timedelta(1) if is_a_run else None


def _has_stopped(delivered: Sequence[bool]) -> bool:
    """Whether days that all had delivery are followed by two or more that all had none."""
    running = sum(delivered)
    return running > 0 and len(delivered) - running >= _QUIET_DAYS and all(delivered[:running])


def _days_to_spend(total: float, days: Sequence[float]) -> int:
    spent = 0.0
    for count, amount in enumerate(days, 1):
        spent += amount
        if round(total - spent, 6) <= 0:
            return count
    return len(days)


def _days_to_weigh(weight: float, start: date, weekdays: Sequence[float]) -> int:
    """How many days from `start` on it takes to reach `weight`."""
    days = 7 * max(0, int(min(weight / sum(weekdays), _FURTHEST_DAYS)) - 1)
    while days <= _FURTHEST_DAYS and round(weight - weight_of(start, days, weekdays), 9) > 0:
        days += 1
    return days
