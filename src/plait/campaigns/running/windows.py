"""Figures that reach back from each day: running totals and moving averages."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from plait.campaigns.plan.results import CannotAnswerError, Grid, Row
from plait.campaigns.plan.steps import Figures
from plait.campaigns.running.checking import required
from plait.campaigns.running.measuring import Measurer, descends
from plait.campaigns.running.sums import Group, Summer, time_label
from plait.campaigns.running.thresholds import passes
from plait.campaigns.wording.dates import time_text


def run_windows(step: Figures, summer: Summer) -> Grid:
    sorted_on = [step.order.metric] if step.order else []
    keys = [*step.metrics, *sorted_on, *(test.metric for test in step.having)] or ["spend"]
    measurer = Measurer(summer, keys, "date" if step.moving_days else None, with_context=False)
    series = _moving(step, measurer, step.moving_days) if step.moving_days else _running(step, measurer)
    matched = [row for row in series if _passes(step, summer, row)]
    if step.order:
        key = step.order.metric
        matched = [row for row in matched if row.values[key] is not None]
        is_reversed = descends(required(summer.catalogue, key), step.order.end)
        matched.sort(key=lambda row: row.values[key] or 0.0, reverse=is_reversed)
    whole = summer.together(summer.groups((), step.filters, step.when, measurer.needs), measurer.needs)
    return Grid(
        step,
        summer.basis(summer.period(step.when)),
        step.by,
        measurer.fields[: len(measurer.asked)],
        tuple(matched[step.skip :][: step.limit]),
        measurer.confidence(whole, len(summer.days(step.when))),
        asked=len(measurer.asked),
        total=series[-1],
        matched=len(matched),
        groups=len(series),
        notes=tuple(dict.fromkeys([*summer.notes, *summer.doubts(measurer.needs)])),
    )


def _passes(step: Figures, summer: Summer, row: Row) -> bool:
    return all(
        passes(test, required(summer.catalogue, test.metric), row.values[test.metric], test.value)
        for test in step.having
    )


def _unbroken(step: Figures, measurer: Measurer) -> Sequence[Group]:
    """A group for every day, week or month of the period. One without a row delivered nothing."""
    summer, (unit,) = measurer.summer, step.by
    groups = summer.groups(step.by, step.filters, step.when, measurer.needs)
    if not groups:
        raise CannotAnswerError("no row of the data fits all of that")
    measurer.check_known(groups)
    known = {group.labels[0]: group for group in groups}
    labels = dict.fromkeys(time_label(unit, day) for day in summer.days(step.when))
    return [known.get(label) or Group((label,), dict.fromkeys(measurer.needs, 0.0)) for label in labels]


def _running(step: Figures, measurer: Measurer) -> list[Row]:
    def add(so_far: Group, group: Group) -> Group:
        return replace(measurer.summer.together([so_far, group]), labels=group.labels)

    groups = _unbroken(step, measurer)
    rows = (measurer.row(group, []) for group in groups)
    # "When did spend hit 700?" may be about one day's, if any day had that much.
    if step.having and (alone := next((row for row in rows if _passes(step, measurer.summer, row)), None)):
        kind, name = measurer.summer.catalogue.label(step.by[0]), time_text(step.by[0], alone.labels[0])
        measurer.summer.notes.append(f"The first {kind} to do so on its own was {name}.")
    return [measurer.row(group, []) for group in accumulate(groups, add)]


def _moving(step: Figures, measurer: Measurer, size: int) -> list[Row]:
    """The first days of the period are averaged with those before it. A day with too few of them has no row."""
    summer = measurer.summer
    wanted = set(summer.days(step.when))
    from_the_start = replace(step.when, start=None, end=max(wanted, default=None), last_days=None)
    groups, days = _unbroken(replace(step, when=from_the_start), measurer), summer.days(from_the_start)
    rows = []
    for last in range(size - 1, len(days)):
        if days[last] in wanted:
            window = slice(last + 1 - size, last + 1)
            together = replace(summer.together(groups[window]), labels=groups[last].labels)
            rows.append(measurer.row(together, days[window]))
    if not rows:
        raise CannotAnswerError(f"an average of {size} days needs that many, and there are {len(days)}")
    return rows
