"""Running `Compare` and `Change`: items or periods side by side, and what moved between two periods."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise

from plait.campaigns.catalogue.formulas import Formula
from plait.campaigns.plan.days import Period, When, current, last_days, preceding
from plait.campaigns.plan.results import CannotAnswerError, Field, Grid, Row
from plait.campaigns.plan.steps import SERIES_COLUMNS, TIME_COLUMNS, Change, Compare, Side
from plait.campaigns.running.checking import required
from plait.campaigns.running.measuring import BLANK, TOO_LITTLE, Measurer, days_of, is_thin
from plait.campaigns.running.sums import Group, Summer, told_apart
from plait.campaigns.running.thresholds import passes
from plait.campaigns.voice import plural
from plait.campaigns.wording.dates import days_text, when_text
from plait.campaigns.wording.reading import filters_text

BEFORE, DIFFERENCE, CHANGE = "before", "difference", "change"
_USUAL_DAYS = 7


def run_compare(step: Compare, summer: Summer) -> Grid:
    # A side that is all in another currency has its own result, and must not be shown here as zero.
    here = [
        side for side in step.sides if set(summer.catalogue.accounts_for(side.filters)) & set(summer.accounts)
    ]
    step = replace(step, sides=tuple(here))
    measurer = Measurer(summer, step.metrics, step.average_per, with_context=not step.by)
    by = told_apart(summer, step.by)
    groups = [
        summer.groups(by, (*step.filters, *side.filters), side.when or step.when, measurer.needs)
        for side in step.sides
    ]
    if not any(groups):
        raise CannotAnswerError("no row of the data fits all of that")
    measurer.check_known([group for own in groups for group in own])
    wholes = [summer.together(own, measurer.needs) for own in groups]
    days = [summer.days(side.when or step.when) for side in step.sides]
    labels = [_label(summer, side) for side in step.sides]
    everything = summer.together(wholes)
    if by:
        fields, rows = _pivot(measurer, by, labels, groups, days)
        total = Row(
            (),
            {
                f"{f.key}:{n}": measurer.value(f, w, days[n])
                for f in measurer.asked
                for n, w in enumerate(wholes)
            },
        )
    else:
        fields = measurer.fields
        rows = tuple(
            replace(measurer.row(whole, own), labels=(label,))
            for label, whole, own in zip(labels, wholes, days, strict=True)
        )
        total = measurer.row(everything, sorted({day for own in days for day in own}))
        if len(rows) == 2:
            for formula in measurer.asked:
                rows[0].values.update(
                    _moves(formula.key, rows[0].values[formula.key], rows[1].values[formula.key])
                )
    overlap = not by and not _are_disjoint(summer, step.sides, days)
    period = (
        Period(min(min(own) for own in days if own), max(max(own) for own in days if own))
        if any(days)
        else None
    )
    doubts = summer.doubts(name for formula in measurer.asked for name in formula.needs)
    return Grid(
        step,
        summer.basis(period),
        by or ("side",),
        fields,
        rows,
        measurer.confidence(everything, max(map(len, days)) * summer.has_days),
        asked=len(fields) if by else len(measurer.asked),
        total=None if overlap else total,
        matched=len(rows),
        groups=len(rows),
        notes=tuple(dict.fromkeys([*summer.notes, *doubts])),
    )


def _label(summer: Summer, side: Side) -> str:
    name = side.label or filters_text(summer.catalogue, side.filters, briefly=True)
    if not side.when or (side.label and not side.filters):
        return name
    days = when_text(side.when, summer.period(side.when))
    return f"{name} ({days})" if side.filters else days


def _are_disjoint(summer: Summer, sides: Sequence[Side], days: Sequence[Sequence[date]]) -> bool:
    if all(side.when for side in sides):
        return sum(map(len, days)) == len({day for own in days for day in own})
    columns = {each.column for side in sides for each in side.filters}
    if len(columns) != 1 or not all(side.filters for side in sides):
        return False
    catalogue, kept = summer.catalogue, []
    everything = set(catalogue.values(columns.pop()))
    for side in sides:
        named = [
            everything - catalogue.matching(each) if each.exclude else catalogue.matching(each)
            for each in side.filters
        ]
        kept.append(set.intersection(*named))
    return sum(map(len, kept)) == len(set().union(*kept))


def _pivot(
    measurer: Measurer,
    by: Sequence[str],
    labels: Sequence[str],
    groups: Sequence[Sequence[Group]],
    days: Sequence[Sequence[date]],
) -> tuple[tuple[Field, ...], tuple[Row, ...]]:
    shown = {field.key: field for field in measurer.fields}
    fields = tuple(
        Field(f"{f.key}:{n}", f"{shown[f.key].label}, {label}", f.unit)
        for f in measurer.asked
        for n, label in enumerate(labels)
    )
    rows: dict[tuple[str | None, ...], dict[str, float | None]] = {}
    for number, own in enumerate(groups):
        for group in own:
            values = rows.setdefault(group.labels, dict.fromkeys(field.key for field in fields))
            for formula in measurer.asked:
                values[f"{formula.key}:{number}"] = measurer.value(
                    formula, group, days_of(group, by, days[number])
                )
    return fields, tuple(
        Row(tuple(label or BLANK for label in key), rows[key]) for key in sorted(rows, key=str)
    )


def _moves(key: str, now: float | None, before: float | None) -> dict[str, float | None]:
    difference = None if now is None or before is None else now - before
    change = difference / abs(before) if difference is not None and before else None
    return {key: now, f"{key}:{BEFORE}": before, f"{key}:{DIFFERENCE}": difference, f"{key}:{CHANGE}": change}


def run_change(step: Change, summer: Summer) -> Grid:
    if summer.covered is None:
        raise CannotAnswerError("the data has no date column, so nothing can be compared over time")
    measurer = Measurer(
        summer,
        step.metrics
        or (
            ["spend"]
            if step.by and step.direction in ("up", "down", "any")
            else [summer.catalogue.main_metric]
            if step.by
            else []
        ),
        step.average_per,
        with_context=False,
    )
    tested = [required(summer.catalogue, test.metric) for test in step.having]
    needs = [*measurer.needs, *(name for formula in tested for name in formula.needs)]
    by = told_apart(summer, step.by)
    if len(by) == 1 and by[0] in SERIES_COLUMNS:
        when, baseline = step.when, step.when
        series = sorted(summer.groups(by, step.filters, when, needs), key=lambda group: str(group.labels))
        pairs = [(now, before) for before, now in pairwise(series)]
        now_groups = before_groups = series
    else:
        when, baseline = _periods(step, summer.covered)
        now_groups, before_groups = (
            summer.groups(by, step.filters, each, needs) for each in (when, baseline)
        )
        pairs = _paired(now_groups, before_groups, needs)
    if not pairs:
        raise CannotAnswerError("no row of the data fits all of that in either period")
    measurer.check_known([*now_groups, *before_groups])
    days = summer.days(when), summer.days(baseline)
    wholes = summer.together(now_groups, needs), summer.together(before_groups, needs)

    def row(now: Group, before: Group) -> Row:
        values: dict[str, float | None] = {}
        for formula in measurer.asked:
            sides = [
                measurer.value(formula, group, days_of(group, by, own))
                for group, own in zip((now, before), days, strict=True)
            ]
            values |= _moves(formula.key, *sides)
        thin = by and any(is_thin(measurer.first, *pair) for pair in zip((now, before), wholes, strict=True))
        note = TOO_LITTLE if thin and not step.having else ""
        if now.labels != before.labels and measurer.first.adds_up and not step.average_per:
            note = note or _if_cut_short(by[0], [days_of(group, by, days[0]) for group in (now, before)])
        return Row(tuple(label or BLANK for label in now.labels), values, note)

    pairs_kept = [
        pair
        for pair in pairs
        if all(passes(t, f, f.of(pair[0].sums), t.value) for t, f in zip(step.having, tested, strict=True))
    ]
    everyone = [row(*pair) for pair in pairs_kept]
    rows = _movers(step, measurer.first, everyone) if by else [row(*wholes)]
    # Where none moved that way, the one that came nearest is named.
    plain = sorted(
        rows or everyone, key=lambda each: _size(step, measurer.first, each), reverse=not step.smallest_first
    )
    kept = rows[: step.limit]
    total = row(*wholes)
    _note_unequal(summer, measurer, total, days)
    doubts = summer.doubts(name for formula in measurer.asked for name in formula.needs)
    return Grid(
        replace(step, when=when, baseline=baseline),
        summer.basis(summer.period(when)),
        by,
        tuple(field for formula in measurer.asked for field in _move_fields(measurer, formula)),
        tuple(kept),
        measurer.confidence(wholes[0], len(days[0]) + len(days[1])),
        asked=len(measurer.asked),
        total=None if when == baseline else total,
        passed_over=tuple(each for each in plain[: step.limit or 0] if each not in kept)[:3],
        matched=len(rows),
        groups=len(pairs),
        baseline=None if when == baseline else summer.period(baseline),
        notes=tuple(dict.fromkeys([*summer.notes, *doubts])),
    )


def _if_cut_short(unit: str, days: Sequence[Sequence[date]]) -> str:
    """A week that has only begun would show the largest fall for that reason alone."""
    now, before = map(len, days)
    is_cut_short = any(own and len(own) < current(unit, own[0]).days for own in days)
    return f"{plural(now, 'day')} against {before}" if is_cut_short and now != before else ""


def _periods(step: Change, covered: Period) -> tuple[When, When]:
    when = step.when
    if not (when.start or when.end or when.last_days):
        when = replace(when, last_days=min(_USUAL_DAYS, max(1, covered.days // 2)))
    if step.baseline:
        return when, step.baseline
    asked = when.ends(covered.start, covered.end)
    before = preceding(asked)
    if asked.end > covered.end >= asked.start:  # A week or month under way goes against as much of the last.
        before = Period(before.start, min(before.end, before.start + (covered.end - asked.start)))
    if before.end < covered.start:
        raise CannotAnswerError(
            f"the data begins on {days_text(last_days(1, covered.start))}, so there is no earlier "
            f"period to compare with"
        )
    return when, replace(when, start=before.start, end=before.end, last_days=None)


def _paired(now: Sequence[Group], before: Sequence[Group], needs: Sequence[str]) -> list[tuple[Group, Group]]:
    """An item with no rows in one period delivered nothing then."""
    sides = [{group.labels: group for group in own} for own in (now, before)]
    return [
        (
            sides[0].get(key) or Group(key, dict.fromkeys(needs, 0.0)),
            sides[1].get(key) or Group(key, dict.fromkeys(needs, 0.0)),
        )
        for key in {**sides[0], **sides[1]}
    ]


def _size(step: Change, formula: Formula, row: Row) -> float:
    """How far a row moved in the direction asked for."""
    move = row.values[f"{formula.key}:{CHANGE if step.relative else DIFFERENCE}"] or 0.0
    if step.direction in (None, "any"):
        return abs(move)
    rises = step.direction in ("up", "worse" if formula.is_cost else "better")
    return move if rises else -move


def _movers(step: Change, formula: Formula, rows: list[Row]) -> list[Row]:
    if step.direction:
        rows = [row for row in rows if _size(step, formula, row) > (step.at_least or 0)]
    if step.direction is None and step.by[0] in TIME_COLUMNS:
        return rows
    sign = 1 if step.smallest_first else -1
    return sorted(rows, key=lambda row: (bool(row.note), sign * _size(step, formula, row)))


def _move_fields(measurer: Measurer, formula: Formula) -> list[Field]:
    (own,) = [field for field in measurer.fields if field.key == formula.key]
    return [
        own,
        Field(f"{own.key}:{BEFORE}", BEFORE, own.unit),
        Field(f"{own.key}:{DIFFERENCE}", DIFFERENCE, own.unit, signed=True),
        Field(f"{own.key}:{CHANGE}", CHANGE, "change", signed=True),
    ]


def _note_unequal(
    summer: Summer, measurer: Measurer, total: Row, days: tuple[list[date], list[date]]
) -> None:
    first = measurer.first
    now, before = total.values[first.key], total.values[f"{first.key}:{BEFORE}"]
    if (
        len(days[0]) != len(days[1])
        and first.adds_up
        and not measurer.per
        and now is not None
        and before is not None
        and all(days)
    ):
        summer.notes.append(
            f"The periods have {len(days[0])} and {plural(len(days[1]), 'day')}. A day, {first.label} is "
            f"{now / len(days[0]):,.2f} against {before / len(days[1]):,.2f}."
        )
