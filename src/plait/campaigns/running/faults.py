"""Steps that have the right types and still make no sense. The parser never writes one, but a model may."""

from collections.abc import Iterator

from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import (
    SERIES_COLUMNS,
    Analysis,
    Change,
    Compare,
    Figures,
    Forecast,
    Pace,
    Query,
    WhatIf,
)
from plait.campaigns.wording.budget import STATUS

_MOST_DAYS = 3660


def faults_of(step: Query | Analysis) -> Iterator[str]:
    whens = [getattr(step, name) for name in ("when", "baseline", "within_when") if hasattr(step, name)]
    parts = (*getattr(step, "sides", ()), *getattr(step, "having", ()))
    for when in [*whens, *(part.when for part in parts)]:
        yield from _faults_of_days(when)
    if isinstance(step, Figures | Compare | Change) and len(set(step.by)) < len(step.by):
        yield "by: a column is there twice"
    if isinstance(step, Figures | Change) and step.limit is not None and step.limit < 1:
        yield "limit: must be 1 or more"
    if isinstance(step, Figures):
        yield from (f"cumulative and moving_days: {fault}" for fault in _faults_of_a_window(step))
    match step:
        case Figures(show="count", by=()):
            yield "show: a count needs `by`, the column whose values are counted"
        case Figures(show="median" | "mean" | "rest", by=()):
            yield "show: needs `by`, the column whose groups are meant"
        case Figures(within_each=True) if step.having or not (
            step.show == "share" and step.by and step.filters
        ):
            yield "within_each: is for a share with `by` and `filters`, and with no `having`"
        case Figures(show="gap") if not (step.by and step.order):
            yield "show: a gap needs `by` and `order`"
        case Figures(order=None) if step.covering is not None or step.place_of:
            yield "order: `covering` and `place_of` need one"
        case Figures(covering=float(share)) if not 0 < share <= 1:
            yield "covering: is a share, from 0 to 1"
        case Figures(limit_within=str(column)) if column not in step.by:
            yield "limit_within: must be a column of `by`"
        case Change() if any(test.of or test.like or test.when for test in step.having):
            yield "having: in a change, a threshold is a plain value"
        case Compare() if len(step.sides) < 2:
            yield "sides: give two or more"
        case Pace() if not set(step.statuses) <= set(STATUS):
            yield f"statuses: choose from {', '.join(STATUS)}"
        case WhatIf():
            yield from _one_at_most(add=step.add, scale=step.scale, budget=step.budget)
            yield from _one_at_most(extend_days=step.extend_days, end=step.end)
            yield from _one_at_most(daily_rate=step.daily_rate, rate_scale=step.rate_scale)
            for name in ("scale", "budget", "daily_rate", "rate_scale"):
                if (getattr(step, name) or 0) < 0:
                    yield f"{name}: cannot be below zero"
            if step.move_to and not (step.add or step.scale):
                yield "move_to: give the amount in `add`, or the share in `scale`"
        case Forecast():
            yield from _one_at_most(amount=step.amount, scale=step.scale)
            yield from _one_at_most(days=step.days, until=step.until)


def _faults_of_a_window(step: Figures) -> Iterator[str]:
    if not step.cumulative and step.moving_days is None:
        return
    units = SERIES_COLUMNS if step.cumulative else ("date",)
    if step.moving_days is not None and (step.cumulative or step.moving_days < 1):
        yield "give one of them, and 1 day or more"
    if len(step.by) != 1 or step.by[0] not in units:
        yield f"`by` must be just one of {', '.join(units)}"
    is_shaped = step.average_per or step.then or step.either or step.covering or step.place_of
    if is_shaped or step.show != "figures" or any(test.of or test.like or test.when for test in step.having):
        yield "they go only with filters, plain thresholds, an order and a limit"


def _faults_of_days(when: When) -> Iterator[str]:
    if when.last_days is not None and not 1 <= when.last_days <= _MOST_DAYS:
        yield f"last_days: must be from 1 to {_MOST_DAYS}"
    if when.last_days and (when.start or when.end):
        yield "last_days: give it or dates, not both"
    ends = [(when.start, when.end), *((gap.start, gap.end) for gap in when.without)]
    if any(start and end and start > end for start, end in ends):
        yield "start: is after its end"
    if not set(when.weekdays) <= set(range(7)):
        yield "weekdays: run from 0 for Monday to 6 for Sunday"


def _one_at_most(**arguments: object) -> Iterator[str]:
    if len(given := [name for name, value in arguments.items() if value is not None]) > 1:
        yield f"{' and '.join(given)}: give only one"
