"""Running a `Figures` step: sums by group, then thresholds, then the order and the limit."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.formulas import COUNT_OF, OF_BUDGETS, Formula
from plait.campaigns.data import Goal
from plait.campaigns.plan.agents import metrics_of
from plait.campaigns.plan.days import When, current
from plait.campaigns.plan.results import CannotAnswerError, Field, Grid, Row
from plait.campaigns.plan.steps import MIDDLES, OTHER_END, QUARTER, TIME_COLUMNS, Figures, Order
from plait.campaigns.running.budgets import BudgetGroups
from plait.campaigns.running.checking import required
from plait.campaigns.running.measuring import TOO_LITTLE, Measurer, days_of, descends, is_thin, usual_metrics
from plait.campaigns.running.sums import WEEKDAYS, Group, Summer, time_label, told_apart
from plait.campaigns.running.thresholds import BAR, Sieve
from plait.campaigns.voice import plural

_MOST_PASSED_OVER = _MOST_SPLIT = 3
SHARE = "share"
_UNNAMED = (None, "unknown", "(not set)", "undetermined", "n/a")


def split_columns(catalogue: Catalogue, step: Figures, accounts: int) -> tuple[str, ...]:
    """One sum is shown with its parts if it is over several accounts, or over the few items that a name fits."""
    if accounts > 1:
        return ("client", "platform")
    loose = [each for each in step.filters if each.contains and not each.exclude]
    return tuple(
        each.column for each in loose[:1] if len(loose) == 1 and len(catalogue.matching(each)) <= _MOST_SPLIT
    )


class FigureRun:
    def __init__(self, step: Figures, summer: Summer, goals: Callable[[], Sequence[Goal]]) -> None:
        self.step, self.summer = step, summer
        self.catalogue = summer.catalogue
        self.filters = (*step.within, *step.filters)
        self.by = told_apart(summer, step.by)
        self.days = summer.days(step.when)
        for key in (
            *(test.metric for test in step.having),
            *(o.metric for o in (step.order, step.then) if o),
        ):
            required(self.catalogue, key)
        self.budgets = (
            BudgetGroups(summer, step) if not set(metrics_of(step)).isdisjoint(OF_BUDGETS) else None
        )
        self.measurer = Measurer(summer, self._shown(), step.average_per, with_context=not self.budgets)
        if self.budgets:
            self.by = self.budgets.by
        self.sieve = Sieve(step, self.by, summer, self.measurer, goals)
        self._value = self.sieve.value

    def _shown(self) -> list[str]:
        step = self.step
        orders = [order.metric for order in (step.then, step.order) if order]
        tested = [
            name
            for test in step.having
            for name in (test.metric, test.of)
            if name and self.catalogue.formula(name)
        ]
        # A list of those with no purchases is more use with their spend first.
        tested.sort(key=lambda name: any(t.metric == name and t.operator == "=" for t in step.having))
        named = (
            [*step.metrics, *orders]
            if step.show != "figures" or step.limit == 1
            else [*orders, *step.metrics]
        )
        if (
            not named
            and step.show in ("share", "total", "count", *MIDDLES)
            and "spend" in self.catalogue.measures
        ):
            named = ["spend"]
        is_only_none = not named and all(test.operator == "=" for test in step.having) and step.having
        spend = ["spend"] if is_only_none and "spend" in self.catalogue.measures else []
        if not step.by:  # Whether one amount is above another goes with how far.
            gaps = (self.catalogue.formula(f"{test.metric} - {test.of}") for test in step.having if test.of)
            tested += [gap.key for gap in gaps if gap]
        if step.show == "rest":
            return [*(step.metrics or usual_metrics(self.catalogue)), *tested, *orders]
        return [*named, *spend, *tested] or usual_metrics(self.catalogue)

    def grid(self) -> Grid:
        step, summer, measurer = self.step, self.summer, self.measurer
        groups = self._groups()
        measurer.check_known(groups)
        whole = summer.together(groups, measurer.needs)
        if self.budgets:
            self.budgets.finish(whole)
        if not self.by:
            groups = [whole]
        elif step.show == "count":
            groups = [group for group in groups if None not in group.labels]
        matched = self.sieve.matching(groups, whole)
        self._note_the_undefined(groups)
        kept, passed_over = self._ranked(matched, whole) if self.by else (groups, [])
        if step.covering and step.order:
            matched = kept = self._covering(kept, step.order.metric, step.covering, whole)
        together = summer.together(
            self._others(kept, groups) if step.show == "rest" else kept, measurer.needs
        )
        if self.budgets:
            self.budgets.finish(together)
        fields = (*measurer.fields, *self._context_fields())
        grid = Grid(
            step,
            summer.basis(self.budgets.period if self.budgets else summer.period(step.when)),
            self.by,
            tuple(map(self.budgets.in_its_unit, fields)) if self.budgets else fields,
            tuple(self._row(group, whole) for group in kept),
            measurer.confidence(whole, len(self.days) * summer.has_days),
            asked=len(measurer.asked),
            total=self._row(together, whole, note=False),
            split=self._split(),
            split_by=split_columns(self.catalogue, step, len(summer.accounts)),
            passed_over=tuple(self._row(group, whole) for group in passed_over),
            matched=len(matched),
            groups=len(groups),
            places=self._places(kept),
        )
        if step.show in MIDDLES:
            middle = statistics.median if step.show == "median" else statistics.fmean
            grid = replace(grid, total=_middle(grid.rows, middle), whole=grid.total)
        if step.show == "share":
            grid = self._with_shares(grid, whole)
        self._note_the_average(together)
        doubts = summer.doubts(name for formula in measurer.asked for name in formula.needs)
        return replace(grid, notes=tuple(dict.fromkeys([*summer.notes, *doubts])))

    def _groups(self) -> list[Group]:
        step, summer = self.step, self.summer
        if self.budgets:
            return self.budgets.groups(self.measurer)
        groups = summer.groups(self.by, self.filters, step.when, self.measurer.needs)
        is_one_item = len(self.filters) == 1 and not self.filters[0].exclude and summer.has_days
        if not (
            groups
            or is_one_item
            or (step.when and summer.groups((), self.filters, When(), self.measurer.needs))
        ):
            raise CannotAnswerError("no row of the data fits all of that")
        if not groups:
            summer.notes.append("Nothing was delivered on those days.")
        asks_for_none = any(test.operator in ("=", "<", "<=") for test in step.having)
        seen = {group.labels for group in groups}
        if len(self.by) == 1 and self.by[0] in TIME_COLUMNS and asks_for_none:
            labels = dict.fromkeys(time_label(self.by[0], day) for day in self.days)
            groups += [
                Group((label,), dict.fromkeys(self.measurer.needs, 0.0))
                for label in labels
                if (label,) not in seen
            ]
        elif (
            self.by
            and step.when
            and asks_for_none
            and set(self.by).isdisjoint(TIME_COLUMNS)
            and any(t.operator == "=" and not t.when for t in step.having)
        ):
            # An item with no row on those days delivered nothing, which is just what is asked about.
            everyone = summer.groups(self.by, self.filters, When(), [])
            groups += [
                Group(g.labels, dict.fromkeys(self.measurer.needs, 0.0))
                for g in everyone
                if g.labels not in seen
            ]
        return groups

    def _covering(self, ranked: list[Group], key: str, share: float, whole: Group) -> list[Group]:
        formula = required(self.catalogue, key)
        if not formula.adds_up:
            raise CannotAnswerError(f"{formula.label} does not add up, so nothing has a share of it")
        wanted = share * (formula.of(whole.sums) or 0)
        so_far = accumulate(formula.of(group.sums) or 0 for group in ranked)
        return ranked[: 1 + sum(round(total - wanted, 6) < 0 for total in so_far)]

    def _others(self, kept: Sequence[Group], groups: Sequence[Group]) -> list[Group]:
        left_out = {group.labels for group in kept}
        if not (others := [group for group in groups if group.labels not in left_out]):
            raise CannotAnswerError("leaving those out leaves nothing")
        return others

    def _places(self, ranked: Sequence[Group]) -> tuple[int, ...]:
        places = list(range(len(ranked))) if self.step.place_of else []
        for each in self.step.place_of:
            if each.column not in self.by:
                raise CannotAnswerError(f"the list is not of {self.catalogue.label(each.column)}s")
            named, position = self.catalogue.matching(each), self.by.index(each.column)
            places = [place for place in places if ranked[place].labels[position] in named]
        if self.step.place_of and not places:
            raise CannotAnswerError("that is not in the list")
        return tuple(places)

    def _note_the_undefined(self, groups: Sequence[Group]) -> None:
        for test in self.step.having:
            formula = required(self.catalogue, test.metric)
            count = sum(bool(g.sums.get("spend")) and g.sums.get(formula.right) == 0 for g in groups)
            if count and formula.is_cost and self.by and test.operator in (">", ">=", "worse"):
                kind, events = self.catalogue.label(self.by[0]), self.catalogue.label(formula.right)
                self.summer.caveats.append(
                    f"Not listed: {plural(count, kind)} with spend and no {events}, "
                    f"whose {formula.label} is not defined."
                )

    def _ranked(self, groups: list[Group], whole: Group) -> tuple[list[Group], list[Group]]:
        step = self.step
        if step.order is None:
            return self._in_natural_order(groups)[: step.limit], []
        groups = [
            g for g in groups if not any((label and label.lower()) in _UNNAMED for label in g.labels)
        ] or groups
        ranked = self._sorted(groups, step.order, whole)
        if step.show == "gap":
            return self._two_to_measure(ranked, step.order, whole), []
        if step.limit_within in self.by:
            position, taken = self.by.index(step.limit_within), dict[str | None, list[Group]]()
            for group in ranked:
                taken.setdefault(group.labels[position], []).append(group)
            return [group for key in sorted(taken, key=str) for group in taken[key][: step.limit]], []
        kept = ranked[step.skip :][: step.limit]
        if step.then:
            return self._sorted(kept, step.then, whole), []
        plain = [
            g for g in self._sorted(groups, step.order, None) if self._value(step.order.metric, g) is not None
        ]
        passed_over = [
            group
            for group in plain[step.skip :][: step.limit or 0]
            if not any(group is each for each in kept)
        ]
        if (
            len(kept) == 1
            and not step.skip
            and len(ranked) > 1
            and (best := self._value(step.order.metric, kept[0])) is not None
        ) and (ties := sum(self._value(step.order.metric, group) == best for group in ranked[1:])):
            self.summer.notes.append(
                f"{plural(ties, 'other')} {'has' if ties == 1 else 'have'} the same figure."
            )
        return kept, passed_over[:_MOST_PASSED_OVER]

    def _two_to_measure(self, ranked: list[Group], order: Order, whole: Group) -> list[Group]:
        if len(ranked) < 2:
            raise CannotAnswerError("a gap needs two, and there are fewer")
        if self.step.limit == 2:
            return ranked[:2]
        return [ranked[0], self._sorted(ranked[1:], replace(order, end=OTHER_END[order.end]), whole)[0]]

    def _sorted(self, groups: Sequence[Group], order: Order, whole: Group | None) -> list[Group]:
        """With `whole`, groups with too little data go last at either end, or chance would put them first."""
        formula = required(self.catalogue, order.metric)
        sign = -1 if descends(formula, order.end) else 1

        def place(group: Group) -> tuple[bool, bool, float, float]:
            value = self._value(order.metric, group)
            spend = group.sums.get("spend") or 0.0
            if value is None and formula.is_cost and spend and group.sums.get(formula.right) == 0:
                value = math.inf  # Spend with no result at all is the highest cost.
            return (
                value is None,
                whole is not None
                and (self._is_thin(formula, group, whole) or self._is_cut_short(formula, order, group)),
                sign * (value or 0.0),
                -spend,
            )

        return sorted(groups, key=place)

    def _is_thin(self, formula: Formula, group: Group, whole: Group) -> bool:
        has_own_floor = any(
            test.operator in (">", ">=") and not required(self.catalogue, test.metric).is_ratio
            for test in self.step.having
        )
        return not has_own_floor and not self.step.then and is_thin(formula, group, whole)

    def _is_cut_short(self, formula: Formula, order: Order, group: Group) -> bool:
        """A week of which the period holds three days would be the lowest for that reason alone."""
        is_a_sum = formula.adds_up and not self.step.average_per
        return is_a_sum and not descends(formula, order.end) and bool(self._days_if_cut_short(group))

    def _days_if_cut_short(self, group: Group) -> int | None:
        if self.by[:1] not in (("week",), ("month",), (QUARTER,)):
            return None
        own = days_of(group, self.by, self.days)
        return len(own) if own and len(own) < current(self.by[0], own[0]).days else None

    def _in_natural_order(self, groups: list[Group]) -> list[Group]:
        step = self.step
        if not step.having and self.by[0] in (*TIME_COLUMNS, "age"):
            return sorted(
                groups,
                key=lambda g: [str(WEEKDAYS.index(x)) if x in WEEKDAYS else x or "~" for x in g.labels],
            )
        lowest_first = (
            bool(step.having)
            and step.having[0].operator in ("<", "<=")
            and step.having[0].metric == self.measurer.first.key
        )
        by_size = (
            "spend"
            if self.measurer.first.is_ratio and not step.having and "spend" in self.measurer.needs
            else self.measurer.first.key
        )
        return self._sorted(groups, Order(by_size, "lowest" if lowest_first else "highest"), None)

    def _context_fields(self) -> list[Field]:
        step, first = self.step, self.measurer.first
        fields = [
            Field(test.of or BAR, test.of or BAR, required(self.catalogue, test.metric).unit)
            for test in step.having
            if test.of in self.sieve.bars or test.like
        ]
        if self.budgets:
            fields += [formula.field for formula in self.budgets.context(self.measurer)]
        if self._shows_a_daily_average:
            fields.append(Field("a_day", f"{first.label} a day", first.unit))
        return list(dict.fromkeys(fields))

    @property
    def _shows_a_daily_average(self) -> bool:
        """Five weekdays against two at the weekend are not to be compared by their totals alone."""
        step = self.step
        is_a_plain_list = not (step.having or step.order) and step.show not in MIDDLES
        is_by_time = len(self.by) == 1 and self.by[0] in TIME_COLUMNS and is_a_plain_list
        return (
            self.measurer.first.adds_up
            and not self.step.average_per
            and (is_by_time or "day_type" in self.by or "weekday" in self.by)
        )

    def _row(self, group: Group, whole: Group, note: bool = True) -> Row:
        order, days = self.step.order, self.days
        if self.step.average_per or self._shows_a_daily_average:
            days = list(days_of(group, self.by, days))
        is_thin = (
            note and order is not None and self._is_thin(required(self.catalogue, order.metric), group, whole)
        )
        row = self.measurer.row(group, days, TOO_LITTLE if is_thin else "")
        row.values.update({name: bars.get(group.labels) for name, bars in self.sieve.bars.items()})
        if self.budgets:
            row.values.update(
                {formula.key: formula.of(group.sums) for formula in self.budgets.context(self.measurer)}
            )
        if self._shows_a_daily_average:
            value = row.values[self.measurer.first.key]
            row.values["a_day"] = value / len(days) if value is not None and days else None
        if note and (count := self._days_if_cut_short(group)):
            return replace(row, note=row.note or plural(count, "day"))
        return row

    def _split(self) -> tuple[Row, ...]:
        summer = self.summer
        by = split_columns(self.catalogue, self.step, len(summer.accounts))
        if self.by or self.budgets or not by:
            return ()
        groups = summer.groups(by, self.filters, self.step.when, self.measurer.needs)
        return tuple(self.measurer.row(group, self.days) for group in groups) if len(groups) > 1 else ()

    def _with_shares(self, grid: Grid, whole: Group) -> Grid:
        step, summer, measurer = self.step, self.summer, self.measurer
        amounts = [
            formula
            for formula in measurer.asked[: max(1, len(step.metrics))]
            if formula.adds_up or formula.key.startswith(COUNT_OF)
        ]
        if not amounts:
            raise CannotAnswerError(f"{measurer.first.label} is a ratio, so nothing has a share of it")
        if not (step.filters or step.when or self.by):
            raise CannotAnswerError("a share needs a part of the whole. Name an item, a value or a period")
        when = step.when
        if step.within_when:
            when = step.within_when
        elif when.has_gaps and not self.by:
            when = replace(when, without=(), weekdays=()) if not step.filters else when
        elif not (step.filters or self.by):
            when = When()
        if not self.budgets:
            whole = summer.together(summer.groups((), step.within, when, measurer.needs), measurer.needs)
        elif step.filters:
            whole = summer.together(BudgetGroups(summer, replace(step, filters=())).groups(measurer))

        def shared(row: Row) -> Row:
            parts = {f: (row.values[f.key], f.of(whole.sums)) for f in amounts}
            shares = {
                f"{SHARE}:{f.key}": part / all_of if part is not None and all_of else None
                for f, (part, all_of) in parts.items()
            }
            return replace(row, values=row.values | shares)

        fields = tuple(Field(f"{SHARE}:{f.key}", f"share of {f.label}", "percent") for f in amounts)
        assert grid.total
        return replace(
            grid,
            fields=(*fields, *grid.fields),
            asked=len(fields),
            rows=tuple(map(shared, grid.rows)),
            total=shared(grid.total),
            whole=measurer.row(whole, self.days),
            split=(),
        )

    def _note_the_average(self, together: Group) -> None:
        step, measurer = self.step, self.measurer
        if not measurer.is_averaged(measurer.first) or self.by:
            return
        if step.average_per in TIME_COLUMNS:
            active = [
                g
                for g in self.summer.groups(("date",), self.filters, step.when, measurer.needs)
                if any(g.sums.values())
            ]
            total = measurer.first.of(together.sums)
            note = f"That is over {plural(len(self.days), 'day')}"
            if step.average_per == "date" and total and 0 < len(active) < len(self.days):
                note += f"; over the {len(active)} with delivery it is {total / len(active):,.2f}"
            self.summer.notes.append(note + ".")
        else:
            count = int(measurer.divisor(together, self.days))
            self.summer.notes.append(
                f"That is over {plural(count, self.catalogue.label(step.average_per or ''))}."
            )


def _middle(rows: Sequence[Row], middle: Callable[[list[float]], float]) -> Row:
    known: dict[str, list[float]] = {}
    for row in rows:
        for key, value in row.values.items():
            if value is not None:
                known.setdefault(key, []).append(value)
    return Row((), {key: middle(values) for key, values in known.items()})
