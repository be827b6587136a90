"""Each group's share of its own whole: how much of each order's spend is CTV."""

from dataclasses import replace

from plait.campaigns.plan.results import CannotAnswerError, Field, Grid, Row
from plait.campaigns.plan.steps import Figures
from plait.campaigns.running.figures import SHARE
from plait.campaigns.running.measuring import BLANK, Measurer, descends
from plait.campaigns.running.sums import Group, Summer, told_apart


def run_own_shares(step: Figures, summer: Summer) -> Grid:
    measurer = Measurer(summer, step.metrics[:1] or ["spend"], with_context=False)
    amount, by = measurer.first, told_apart(summer, step.by)
    if not amount.adds_up:
        raise CannotAnswerError(f"{amount.label} does not add up, so nothing has a share of it")
    wholes = summer.groups(by, step.within, step.when, measurer.needs)
    parts = summer.groups(by, (*step.within, *step.filters), step.when, measurer.needs)
    if not wholes:
        raise CannotAnswerError("no row of the data fits all of that")
    measurer.check_known(wholes)
    share = Field(f"{SHARE}:{amount.key}", f"share of its {amount.label}", "percent")
    all_of_it = Field("whole", f"all its {amount.label}", amount.unit)

    def row(whole: Group, part: Group | None) -> Row:
        own, everything = amount.of(part.sums) if part else 0.0, amount.of(whole.sums)
        ratio = own / everything if own is not None and everything else None
        values = {share.key: ratio, amount.key: own, all_of_it.key: everything}
        return Row(tuple(label or BLANK for label in whole.labels), values)

    part_of = {part.labels: part for part in parts}
    sign = -1 if step.order is None or descends(amount, step.order.end) else 1
    rows = [row(whole, part_of.get(whole.labels)) for whole in wholes]
    rows.sort(key=lambda each: (each.values[share.key] is None, sign * (each.values[share.key] or 0)))
    together = summer.together(wholes, measurer.needs)
    return Grid(
        step,
        summer.basis(summer.period(step.when)),
        by,
        (share, amount.field, all_of_it),
        tuple(rows[step.skip :][: step.limit]),
        measurer.confidence(together, len(summer.days(step.when)) * summer.has_days),
        total=replace(row(together, summer.together(parts, measurer.needs)), labels=()),
        matched=len(rows),
        groups=len(rows),
        notes=tuple(dict.fromkeys([*summer.notes, *summer.doubts(amount.needs)])),
    )
