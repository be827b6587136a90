"""A grid of figures in words: a lead sentence with the figure that was asked for, and a table if there is a list."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import Literal

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.contents import ACCOUNT_COLUMNS
from plait.campaigns.data import LEVELS
from plait.campaigns.plan.answer import Cell, Column, Table
from plait.campaigns.plan.results import Field, Grid, Row
from plait.campaigns.plan.steps import (
    MIDDLES,
    SERIES_COLUMNS,
    TIME_COLUMNS,
    Change,
    Compare,
    Figures,
    Forecast,
    WhatIf,
)
from plait.campaigns.voice import capital, listing, one_line, plural
from plait.campaigns.wording.dates import time_text
from plait.campaigns.wording.figures import figure
from plait.campaigns.wording.reading import name_of

_MOST_ROWS, _MOST_DAYS = 50, 93
_MOST_IN_A_SENTENCE = 4
_MOST_BARS = 20


class GridWords:
    def __init__(self, catalogue: Catalogue, grid: Grid) -> None:
        self.catalogue, self.grid = catalogue, grid
        self.asked, self.context = grid.fields[: grid.asked], grid.fields[grid.asked :]

    def lead(self) -> str:
        step = self.grid.step
        match step:
            case Figures():
                return self._figures(step)
            case Compare():
                return self._compare(step)
            case Change():
                return self._change(step)
            case WhatIf():
                return self._what_if(step)
            case Forecast():
                return self._forecast(step)

    def asides(self) -> list[str]:
        """What must be read with the lead."""
        grid, notes = self.grid, list(self.grid.notes)
        if grid.passed_over:
            first = (
                grid.fields[0]
                if not isinstance(grid.step, Figures) or not grid.step.order
                else self._field(grid.step.order.metric)
            )
            shown = [first] if not isinstance(grid.step, Change) else grid.fields[2:4]
            passed = [
                f"{self._name(row)} ({listing(self._text(field, row) for field in shown)})"
                for row in grid.passed_over
            ]
            why = "On too little data to rank" if all(row.note for row in grid.passed_over) else "Next"
            why = why if grid.rows else "Nearest"
            notes.insert(0, f"{why}: {listing(passed)}.")
        return notes

    def table(self) -> Table | None:
        grid, step = self.grid, self.grid.step
        if grid.split:
            return self._table(grid.split_by, grid.split, self.grid.fields)
        if not grid.by or len(grid.rows) < 2:
            return None
        if (
            isinstance(step, Figures)
            and step.show == "count"
            and (not (step.having or step.covering) or len(grid.rows) > _MOST_ROWS)
        ):
            return None
        if isinstance(step, Figures) and step.show in (*MIDDLES, "rest"):
            return None
        if isinstance(step, Compare) and not step.by and len(grid.rows) == 2 and grid.asked == 1:
            return None
        if isinstance(step, Forecast) and not step.move_to:
            return None
        fields = [f for f in grid.fields if not (f.key == "a_day" and grid.by == ("date",))]
        if isinstance(step, Change):
            fields = [
                *fields[:4],
                *(field for number, field in enumerate(fields[4:]) if number % 4 in (0, 3)),
            ]
        return self._table(grid.by, grid.rows, fields)

    def _table(self, by: Sequence[str], rows: Sequence[Row], fields: Sequence[Field]) -> Table:
        is_a_series = (
            len(by) == 1
            and by[0] in SERIES_COLUMNS
            and list(rows) == sorted(rows, key=lambda row: row.labels)
        )
        shown = rows[-_MOST_DAYS:] if is_a_series else rows[:_MOST_ROWS]
        fields = [field for field in fields if any(row.values.get(field.key) is not None for row in shown)]
        kept = [
            n
            for n, column in enumerate(by)
            if column in getattr(self.grid.step, "by", ())
            or len(by) == 1
            or len({row.labels[n] for row in rows}) > 1
        ]
        currency = f" ({self.grid.basis.currency})" if self.grid.basis.currency else ""
        columns = [
            Column(
                "" if by[n] in ("side", "scenario") else capital(one_line(self.catalogue.label(by[n]))),
                key=by[n],
            )
            for n in kept
        ]
        columns += [
            Column(capital(one_line(f.label)) + currency * (f.unit == "money"), True, f.key) for f in fields
        ]
        has_notes = any(row.note for row in shown)
        cells = [
            (
                *(Cell(self._label(by[n], row.labels[n]), row.labels[n]) for n in kept),
                *(
                    Cell(figure(field, row.values.get(field.key)), row.values.get(field.key))
                    for field in fields
                ),
                *([Cell(row.note, row.note)] if has_notes else []),
            )
            for row in shown
        ]
        chart: Literal["bar", "line"] | None = None
        if fields and len(shown) > 2 and (len(kept) == 1 or len(shown) <= _MOST_BARS):
            chart = "line" if is_a_series else "bar"
        return Table((*columns, *[Column("Note")] * has_notes), tuple(cells), len(rows) - len(shown), chart)

    def _field(self, key: str) -> Field:
        return next(field for field in self.grid.fields if field.key == key)

    def _label(self, column: str, value: str) -> str:
        if column in TIME_COLUMNS:
            return one_line(time_text(column, value))
        return name_of(self.catalogue, column, value)

    def _name(self, row: Row, in_full: bool = False) -> str:
        """Bare codes, such as "F" or "16", need their column's name to be read.

        The item that an answer picks is named `in_full`, so that it can be found on the platform.
        """
        names = []
        for column, value in zip(self.grid.by, row.labels, strict=False):
            is_code = column not in (*TIME_COLUMNS, "side", "age", "size") and (
                len(value) < 2 or value.isdigit()
            )
            name = one_line(value) if in_full and column in LEVELS else self._label(column, value)
            names.append(f"{self.catalogue.label(column)} " * is_code + name)
        return ", ".join(names)

    def _text(self, field: Field, row: Row) -> str:
        return figure(field, row.values.get(field.key), self.grid.basis.currency)

    def _labelled(self, fields: Sequence[Field], row: Row) -> str:
        return listing(f"{one_line(field.label)} {self._text(field, row)}" for field in fields)

    def _with_context(self, row: Row) -> str:
        context = [field for field in self.context if row.values.get(field.key) is not None]
        if (
            len(self.asked) == 1
            and self.asked[0].key not in ("budget", "budget_left")
            and [f.key for f in context] == ["spend"]
            and not row.labels
        ):
            context = []
        return self._labelled(self.asked, row) + (f" ({self._labelled(context, row)})" if context else "")

    def _kinds(self, count: int) -> str:
        by = [column for column in self.grid.by if column in getattr(self.grid.step, "by", ())] or [
            column for column in self.grid.by if column not in ACCOUNT_COLUMNS
        ]
        return plural(count, one_line(self.catalogue.label(by[0])) if len(by) == 1 else "combination")

    def _some(self, rows: Sequence[Row]) -> str:
        return f": {listing(map(self._name, rows))}" if 0 < len(rows) <= _MOST_IN_A_SENTENCE else ""

    def _figures(self, step: Figures) -> str:
        grid = self.grid
        total = grid.total
        assert total
        if step.cumulative or step.moving_days:
            return self._window(step, total)
        if step.show == "share" and not step.within_each:
            return self._share(step, total)
        if not grid.by:
            verdict = ("Yes: " if grid.matched else "No: ") if step.having else ""
            return capital(f"{verdict}{self._with_context(grid.rows[0])}.")
        if step.show == "count":
            return self._count(step, total)
        if step.show == "rest":
            shown = self.asked[: len(step.metrics) or None]
            left_out = f"{self._kinds(len(grid.rows))} of {grid.groups:,}{self._some(grid.rows)}"
            return f"{capital(self._labelled(shown, total))}, without {left_out}."
        if not grid.rows:
            return f"None of the {self._kinds(grid.groups)}."
        if step.show in MIDDLES:
            return self._middle(step, total)
        if step.show == "gap" and step.order:
            return self._gap(self._field(step.order.metric))
        if grid.places:
            return " ".join(
                f"{self._name(grid.rows[place])} is number {place + 1} of {len(grid.rows):,}: "
                f"{self._labelled(self.asked, grid.rows[place])}."
                for place in grid.places[:_MOST_IN_A_SENTENCE]
            )
        picked = self._kinds(grid.matched) + (f" of {grid.groups:,}" if step.having else "")
        if step.show == "total":
            return capital(f"{self._labelled(self.asked, total)}, for {self._kinds(len(grid.rows))}.")
        if step.limit_within:
            return f"{capital(self._kinds(len(grid.rows)))}."
        if step.order or len(grid.rows) == 1:
            first = grid.rows[0]
            thin = f", on {first.note}" if first.note else ""
            only = f"{capital(picked)}. " if step.having and not step.order else ""
            return (
                f"{only}{self._name(first, in_full=True)}{' is first' * (len(grid.rows) > 1 and not step.skip)}: "
                f"{self._with_context(first)}{thin}.{self._of_the_top(step, total)}"
            )
        known = [field for field in self.asked if total.values.get(field.key) is not None]
        if len(grid.rows) < grid.matched:  # The total is that of the rows that the limit kept.
            kept = f"{len(grid.rows):,} of {self._kinds(grid.matched)}."
            return kept + (f" Together, {self._labelled(known, total)}." if known else "")
        if step.having:
            known = [field for field in known if field.key == "spend"]
            return f"{capital(picked)}" + (
                f", with {self._labelled(known, total)} together." if known else "."
            )
        known += [field for field in self.context if field.key == "a_day"]
        return f"{capital(picked)}." + (f" In all, {self._labelled(known, total)}." if known else "")

    def _window(self, step: Figures, latest: Row) -> str:
        rows = self.grid.rows
        row = rows[0] if rows and (step.order or step.having) else latest
        reach = f"the {plural(step.moving_days, 'day')} to" if step.moving_days else "by the end of"
        text = f"{capital(reach)} {self._name(row)}: {self._labelled(self.asked, row)}."
        return text if rows else f"On none of the {self._kinds(self.grid.groups)}. {text}"

    def _gap(self, field: Field) -> str:
        one, other = (row.values[field.key] for row in self.grid.rows)
        ends = listing(f"{self._text(field, row)} for {self._name(row)}" for row in self.grid.rows)
        gap = None if one is None or other is None else abs(one - other)
        size = figure(replace(field, signed=True), gap, self.grid.basis.currency).lstrip("+")
        return f"The gap in {one_line(field.label)} is {size}: {ends}."

    def _middle(self, step: Figures, middle: Row) -> str:
        text = f"{capital(step.show)} {self._labelled(self.asked, middle)}, of {self._kinds(len(self.grid.rows))}."
        if step.show == "mean" and self.grid.whole:  # It gives a small item the weight of a large one.
            text += f" Together, {self._labelled(self.asked, self.grid.whole)}."
        return text

    def _of_the_top(self, step: Figures, total: Row) -> str:
        """ "The CPA of the top 5 by spend" may mean each one's, or that of the five as one."""
        others = [key for key in step.metrics if step.order and key != step.order.metric]
        fields = [
            field for field in self.asked if field.key in others and total.values[field.key] is not None
        ]
        if not (fields and step.limit and len(self.grid.rows) > 1):
            return ""
        return f" The {len(self.grid.rows)} together: {self._labelled(fields, total)}."

    def _count(self, step: Figures, total: Row) -> str:
        grid = self.grid
        text = self._kinds(grid.matched)
        if step.having or step.covering:
            text += (
                f" of {grid.groups:,} ({figure(Field('', '', 'percent'), grid.matched / (grid.groups or 1))})"
            )
        if grid.by == ("date",) and len(grid.rows) > _MOST_IN_A_SENTENCE:
            first, *_, last = sorted(grid.rows, key=lambda row: row.labels)
            text += f", the first {self._name(first)} and the last {self._name(last)}"
        known = [field for field in self.asked if total.values.get(field.key)]
        together = f" Together, {self._labelled(known, total)}." if known and grid.rows else ""
        return f"{capital(text)}{self._some(grid.rows)}.{together}"

    def _share(self, step: Figures, total: Row) -> str:
        grid, whole = self.grid, self.grid.whole
        assert whole
        amounts = [self._field(field.key.partition(":")[2]) for field in self.asked]
        is_everything = grid.by and not (step.having or step.limit or step.filters)
        row = grid.rows[0] if is_everything and grid.rows else total
        shares = [
            f"{self._text(share, row)} of {one_line(amount.label)} ({self._text(amount, row)} of "
            f"{self._text(amount, whole)})"
            for share, amount in zip(self.asked, amounts, strict=True)
        ]
        whose = ""
        if grid.by:
            whose = (
                f"{self._name(grid.rows[0])}: "
                if grid.rows and (is_everything or len(grid.rows) == 1)
                else f"{capital(self._kinds(len(grid.rows)))}: "
            )
        return f"{whose}{listing(shares)}."

    def _compare(self, step: Compare) -> str:
        grid = self.grid
        if step.by:
            assert grid.total
            return f"{self._tally(step)}In all, {self._labelled(grid.fields[: len(step.sides)], grid.total)}."
        first = self.asked[0]
        text = (
            f"{capital(one_line(first.label))}: "
            f"{listing(f'{self._text(first, row)} for {one_line(row.labels[0])}' for row in grid.rows)}."
        )
        if len(grid.rows) == 2 and (difference := grid.rows[0].values[f"{first.key}:difference"]) is not None:
            change = grid.rows[0].values[f"{first.key}:change"]
            gap = figure(Field("", "", first.unit, signed=True), abs(difference), grid.basis.currency).lstrip(
                "+"
            )
            if change:
                times = f", or {1 + change:,.2f} times as much" if change >= 1 or step.as_ratio else ""
                gap += f" ({figure(Field('', '', 'change'), abs(change))}{times})"
            text += (
                f" {capital(one_line(grid.rows[0].labels[0]))} is {'higher' if difference > 0 else 'lower'} by {gap}."
                if difference
                else " They are level."
            )
        if grid.total and grid.rows[1:] and step.end is None and grid.total.values[first.key] is not None:
            text += f" Together, {self._text(first, grid.total)}."
        return text

    def _tally(self, step: Compare) -> str:
        """Where each of two sides has the higher figure, if the question is which."""
        if step.end is None or len(step.sides) != 2:
            return ""
        grid, texts = self.grid, []
        for own, other in permutations(grid.fields[:2]):
            pairs = [(row, row.values[own.key], row.values[other.key]) for row in grid.rows]
            rows = [row for row, one, two in pairs if one is not None and two is not None and one > two]
            count = f"{len(rows):,} of {self._kinds(len(grid.rows))}"
            texts.append(f"{capital(one_line(own.label))} is the higher for {count}{self._some(rows)}. ")
        return "".join(texts)

    def _move(self, fields: Sequence[Field], row: Row) -> str:
        now, before, difference, change = fields
        text = f"{one_line(now.label)} {self._text(now, row)} against {self._text(before, row)}"
        size = row.values[difference.key]
        if size is None:
            return text
        sizes = [
            self._text(field, row).lstrip("+-")
            for field in (difference, change)
            if row.values[field.key] is not None
        ]
        if not size:
            return f"{text}, flat"
        if (grown := row.values[change.key] or 0) >= 1:
            sizes[1] += f", or {1 + grown:,.2f} times as much"
        return (
            f"{text}, {'up' if size > 0 else 'down'} {sizes[0]}{''.join(f' ({each})' for each in sizes[1:])}"
        )

    def _change(self, step: Change) -> str:
        grid = self.grid
        metrics = [grid.fields[start : start + 4] for start in range(0, len(grid.fields), 4)]
        if not grid.by:
            return " ".join(f"{capital(self._move(fields, grid.rows[0]))}." for fields in metrics)
        if not grid.rows:
            return f"None of the {self._kinds(grid.groups)}."
        if step.direction is None and grid.total:
            return f"In all, {self._move(metrics[0], grid.total)}."
        count = f"{capital(self._kinds(grid.matched))} of {grid.groups:,}. " if len(grid.rows) > 1 else ""
        return f"{count}{self._name(grid.rows[0], in_full=True)}: {self._move(metrics[0], grid.rows[0])}."

    def _what_if(self, step: WhatIf) -> str:
        grid = self.grid

        def outcome(row: Row) -> str:
            def text(key: str) -> str:
                return self._text(self._field(key), row).lstrip("+-")

            gap = row.values["projected_gap"] or 0
            ending = (
                f"at {text('run_rate')} a day it ends at {text('projected')}, {text('projected_gap')} "
                f"{'over' if gap > 0 else 'under'} budget"
            )
            days = f" for {plural(int(row.values['days_left'] or 0), 'day')} ({row.note})" if row.note else ""
            needs = f"needs {text('required_daily')} a day{days}, with {text('budget_left')} left of {text('budget')}"
            if (row.values["budget_left"] or 0) < 0:
                needs = f"has already spent {text('budget_left')} more than a budget of {text('budget')}"
            return (
                f"{ending}. It {needs}"
                if grid.fields[0].key == "projected"
                else f"{needs}. {capital(ending)}"
            )

        if grid.total:
            return f"{capital(self._kinds(len(grid.rows)))}, together: {outcome(grid.total)}."
        return " ".join(f"{self._name(row)}: {outcome(row)}." for row in grid.rows)

    def _forecast(self, step: Forecast) -> str:
        rows = self.grid.rows[:1] if step.move_to else self.grid.rows
        if step.since and (step.days or step.until) and len(rows) == 2 and self.grid.day:
            end = time_text("date", self.grid.day.isoformat())
            return (
                f"By {end}: {self._labelled(self.asked, rows[1])}, counting from {time_text('date', str(step.since))}. "
                f"{rows[0].labels[0]} add {self._labelled(self.asked, rows[0])}."
            )
        to = f" (to {time_text('date', self.grid.day.isoformat())})" if self.grid.day else ""
        return " ".join(
            f"{row.labels[0]}{to * (row is rows[0])}: {self._labelled(self.asked, row)}." for row in rows
        )
