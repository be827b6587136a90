"""Converting every row in one pass, and telling data from totals, subtotals and notes.

The Parquet file keeps every row with its `role`, so that the file's own totals can be checked
without a second pass. Queries read only the role "data".
"""

from pathlib import Path

import duckdb

from plait.campaigns.data.connections import sql_text
from plait.campaigns.data.model import LEVELS, MEASURES
from plait.campaigns.data.querying.days import Span
from plait.campaigns.data.querying.tables import BUDGET_AMOUNTS, GOAL_VALUES, PLAN_DATES
from plait.campaigns.data.reading.layout import CONVERSION_PARTS, FIGURES, Layout
from plait.campaigns.data.reading.numbers import BLANK, UNKNOWN
from plait.campaigns.data.reading.survey import TEXT_FIELDS, ReadText, Survey

_TELLING_COUNT = 10
"""Smaller counts repeat another column by chance."""
_MANY = 100
_MOST_PER_IMPRESSION = 0.05


class Conversion:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, layout: Layout, survey: Survey, constants: dict[str, str]
    ) -> None:
        self._connection, self._layout, self._survey = connection, layout, survey
        self._figures = [name for name in FIGURES if name in survey.numbers]
        self._joins: list[str] = []
        self._texts = {index: self._text(index, readings) for index, readings in survey.texts.items()}
        self.fields = self._fields() | {name: sql_text(value) for name, value in constants.items()}
        """The SQL for each stored field."""
        self.subtotal_labels: list[str] = []

    def write(self, target: Path, period: Span | None) -> None:
        """`period` dates the rows of a table that has no dates of its own."""
        if period and "date" not in self.fields:
            self.fields |= {"date": f"DATE '{period[0]}'", "date_end": f"DATE '{period[1]}'"}
        extras = {extra.stored_as: extra.sql for extra in self._survey.extras}
        values = ", ".join(f"{sql} AS {name}_value" for name, sql in (self._survey.numbers | extras).items())
        typed = f"(SELECT *, {values} FROM cells) AS cells {' '.join(self._joins)}"
        role = self._role(self._subtotals(typed))
        columns = self.fields | {name: f"{name}_value" for name in extras}
        stored = ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())
        self._connection.execute(
            f"COPY (SELECT {role} AS role, {stored}, {self._problem()} AS problem, "
            f"CASE WHEN role = 'total' THEN {self._caption()} END AS caption FROM {typed}) "
            f"TO {sql_text(str(target))} (FORMAT parquet)"
        )

    def _look_up(self, name: str, text: str, readings: dict[str, ReadText]) -> None:
        spans = [reading.span or (None, None) for reading in readings.values()]
        self._connection.execute(
            f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT unnest($1::VARCHAR[]) AS text, "
            "unnest($2::VARCHAR[]) AS value, unnest($3::VARCHAR[]) AS label, "
            "unnest($4::DATE[]) AS first, unnest($5::DATE[]) AS last",
            [
                list(readings),
                [reading.value for reading in readings.values()],
                [reading.label for reading in readings.values()],
                [first for first, _ in spans],
                [last for _, last in spans],
            ],
        )
        self._joins.append(f"LEFT JOIN {name} ON {name}.text = {text}")

    def _text(self, index: int, readings: dict[str, ReadText]) -> tuple[str, str]:
        """The SQL for a text column's tidied value, and for its label."""
        if not readings:
            return f"nullif(c{index}, '')", "NULL"
        self._look_up(f"t{index}", f"c{index}", readings)
        return (
            f"CASE WHEN t{index}.text IS NULL THEN nullif(c{index}, '') ELSE t{index}.value END",
            f"t{index}.label",
        )

    def _fields(self) -> dict[str, str]:
        columns, survey = self._layout.columns, self._survey
        for name, (text, readings) in survey.dates.items():
            self._look_up(f"{name}_of", text, readings)
        fields = {name: self._texts[columns[name].index][0] for name in TEXT_FIELDS if name in columns}
        if "date" in survey.dates:
            fields |= {"date": "date_of.first", "date_end": "date_of.last"}
        for name in survey.dates.keys() & {"date_end", *PLAN_DATES}:
            fields[name] = f"{name}_of.{'first' if name == 'budget_start' else 'last'}"
        for name in survey.numbers:
            column = columns[name]
            fields[name] = f"{name}_value" + (
                f" / {round(1 / column.meaning.scale)}" if column.meaning.scale != 1 else ""
            )
            if name in GOAL_VALUES:  # As text, since 0.5% and 0.5 are different goals.
                fields[name] += f" || CASE WHEN contains(c{column.index}, '%') THEN '%' ELSE '' END"
        if parts := [fields.pop(name) for name in CONVERSION_PARTS if name in fields]:
            fields["conversions"] = " + ".join(f"coalesce({part}, 0)" for part in parts)
        if self._layout.counts_results:
            fields["conversions"] = (
                f"CASE WHEN NOT coalesce({self._no_conversion()}, false) THEN conversions_value END"
            )
        return fields

    def _no_conversion(self) -> str:
        """A test for results that are reach, views or clicks."""
        if "result_type" in self._layout.columns:
            types = ", ".join(map(sql_text, self._survey.no_conversions))
            return f"{self._cell('result_type')} IN ({types})" if types else "false"
        # Without their type, they show by repeating another column, or by being too many to be conversions.
        tests = [
            f"conversions_value >= {_TELLING_COUNT} AND conversions_value = {name}_value"
            for name in ("reach", "impressions", "clicks", "video_starts")
            if name in self._figures
        ]
        if "impressions" in self._figures:
            tests.append(
                f"conversions_value >= greatest({_MANY}, {_MOST_PER_IMPRESSION} * impressions_value)"
                " AND impressions_value > 0"
            )
        return " OR ".join(tests) or "false"

    def _first(self, item: int) -> str:
        """The value (0) or label (1) of the first cell that says what the row is about."""
        cells = [self._texts[index] for index in self._survey.labelled]
        cases = [f"WHEN {cell[0]} IS NOT NULL THEN {cell[item]}" for cell in cells]
        if "date" in self._survey.dates:
            cases.insert(0, f"WHEN date_of.label IS NOT NULL THEN date_of.{('value', 'label')[item]}")
        return f"(CASE {' '.join(cases)} END)::VARCHAR" if cases else "NULL::VARCHAR"

    def _caption(self) -> str:
        """What a total calls itself."""
        cells = [self._texts[index] for index in self._survey.labelled]
        labelled = [f"CASE WHEN {label} = 'total' THEN {value} END" for value, label in cells]
        return f"coalesce({', '.join([*labelled, self._first(0)])})"

    def _role(self, subtotal: str) -> str:
        columns, survey = self._layout.columns, self._survey
        has_dates, label = "date" in survey.dates, self._first(1)
        undated = "date_of.first IS NULL" if has_dates else "true"
        # Meta's totals carry the reporting period, so only a day shows that a row is data.
        by_day = has_dates and "date_end" not in survey.dates
        no_day = undated if by_day else "true"
        figures = " + ".join(f"({name}_value IS NOT NULL)::INT" for name in survey.numbers)
        is_note = f"{undated} AND {figures} = 0"
        if self._figures and not has_dates:  # A figure that cannot be read still shows that its row is data.
            is_note += f" AND NOT regexp_matches(concat({', '.join(map(self._cell, self._figures))}), '\\pN')"

        gaps = [f"{self.fields[level]} IS NULL" for level in LEVELS if level in columns]
        gap = " OR ".join([undated] if by_day else gaps) or "false"
        surely_total = "true" if self._layout.platform == "google_ads" else no_day
        labels = ", ".join([label, *(self._texts[index][1] for index in survey.labelled)])
        nameless = " AND ".join(gaps) or "true"
        return f"""CASE
            WHEN {is_note} THEN 'note'
            WHEN {label} = 'total' AND {surely_total} OR {label} = 'bare_total' AND {no_day} THEN 'total'
            WHEN 'total' IN ({labels}) AND {surely_total} AND {nameless} THEN 'total'
            WHEN {label} = 'note' AND {undated} AND {figures} <= 1 THEN 'note'
            WHEN {self._unnamed(by_day)} THEN CASE WHEN {figures} > 0 THEN 'total' ELSE 'note' END
            WHEN {label} = 'maybe_total' AND ({gap}) THEN 'total'
            WHEN {label} = 'all' AND {undated} AND {has_dates} OR {subtotal} THEN 'subtotal'
            ELSE 'data' END"""

    def _unnamed(self, by_day: bool) -> str:
        """A test for a row that says nothing of what it is about, as DV360's and Meta's totals do."""
        survey, used = self._survey, {column.index for column in self._layout.columns.values()}
        mapped = [index for index in survey.labelled if index in used]
        naming = [self._texts[index][0] for index in mapped or ([] if by_day else survey.labelled)]
        naming += ["date_of.value"] if by_day or ("date" in survey.dates and not naming) else []
        test = f"coalesce({', '.join(naming)}) IS NULL" if naming else "false"
        if not mapped and {"date", "date_end"} <= survey.dates.keys():
            starts, ends = (
                {r.span for r in survey.dates[name][1].values() if r.span} for name in ("date", "date_end")
            )
            if len(starts) > 1 and ends:  # No row has a name, so the total is the one for all the days.
                test += f" OR date_of.first = '{min(starts)[0]}' AND date_end_of.last = '{max(ends)[1]}'"
        return test

    def _subtotals(self, typed: str) -> str:
        """A test for rows whose label could be a name, but whose figures repeat those of the other rows."""
        measures = [
            name for name in ("spend", "impressions", "clicks") if name in self._figures
        ] or self._figures[:1]
        tests = []
        for index in self._survey.labelled:
            readings = self._survey.texts[index].values()
            if not measures or all(reading.label in (None, "note") for reading in readings):
                continue
            value, label = self._texts[index]
            group = f"CASE WHEN {label} = 'all' THEN 'All' WHEN {label} <> 'note' THEN {value} END"
            groups = self._connection.execute(
                f"SELECT {group}, {label}, count(*), "
                f"{', '.join(f'coalesce(sum({name}_value), 0)' for name in measures)} "
                f"FROM {typed} WHERE {self._role('false')} = 'data' GROUP BY 1, 2"
            ).fetchall()
            all_rows, *all_sums = [sum(each[n] for each in groups) for n in range(2, len(measures) + 3)]
            for text, kind, rows, *sums in groups:
                ratios = [
                    own / (whole - own) for own, whole in zip(sums, all_sums, strict=True) if whole > own
                ]
                if not text or not ratios:
                    continue
                # A Meta pivot repeats the delivery once for each level above its last.
                pivot = kind == "all" and self._layout.platform == "meta" and min(ratios) > 0.99
                fewer = kind in ("total", "bare_total") or 2 * rows < all_rows
                if pivot or (fewer and all(abs(ratio - 1) < 0.002 for ratio in ratios)):
                    tests.append(f"{group} = {sql_text(text)}")
                    self.subtotal_labels.append(text)
        return " OR ".join(tests) or "false"

    def _problem(self) -> str:
        """What is wrong with a row of data, as "kind:column:text"."""
        cases = ["WHEN role <> 'data' THEN NULL", "WHEN trim(overflow) <> '' THEN 'overflow::' || overflow"]
        for name in ("date", "date_end"):
            if name in self._survey.dates:
                text = self._survey.dates[name][0]
                cases.append(f"WHEN {name}_of.first IS NULL THEN 'date:{name}:' || coalesce({text}, '')")
        # A word such as "Unlimited" may stand for a budget, so only a cell with digits has to be a number.
        for name in sorted(self._survey.numbers.keys() & set(BUDGET_AMOUNTS)):
            cell = self._cell(name)
            garbled = f"{name}_value IS NULL AND regexp_matches({cell}, '\\pN')"
            cases.append(f"WHEN {garbled} THEN 'number:{name}:' || {cell}")
        if set(PLAN_DATES) <= self._survey.dates.keys():
            early = "budget_end_of.last < budget_start_of.first"
            cases.append(f"WHEN {early} THEN 'early:budget_end:' || budget_end_of.text")
        checked = [name for name in self._survey.numbers if name in (*MEASURES, *CONVERSION_PARTS)]
        # What is no number at all comes first, since that refuses the file.
        for kind, excused in (("number", f"{BLANK}|{UNKNOWN}"), ("unknown", BLANK)):
            for name in checked:
                cell = self._cell(name)
                unread = f"{name}_value IS NULL AND NOT regexp_full_match({cell}, {sql_text(excused)})"
                cases.append(f"WHEN {unread} THEN '{kind}:{name}:' || {cell}")
        for extra in self._survey.extras:
            if extra.column.kind in ("count", "money"):
                cell = f"c{extra.index}"
                unread = (
                    f"{extra.stored_as}_value IS NULL AND NOT regexp_full_match({cell}, {sql_text(BLANK)})"
                )
                cases.append(f"WHEN {unread} THEN 'unknown:{extra.index}:' || {cell}")
        return f"CASE {' '.join(cases)} END"

    def _cell(self, name: str) -> str:
        return f"c{self._layout.columns[name].index}"
