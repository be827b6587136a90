"""Where a grid's header is, which platform wrote it, and which column is what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from plait.campaigns.data.model import DIMENSIONS, MEASURES, DataError, ImportOptions
from plait.campaigns.data.querying.days import Span
from plait.campaigns.data.querying.tables import BUDGET_AMOUNTS, FIELDS, GOAL_VALUES, NAME_FIELDS, PLAN_DATES
from plait.campaigns.data.reading.dates import looks_like_date, parse_span
from plait.campaigns.data.reading.files import Grid, NotAReportError
from plait.campaigns.data.reading.platforms import DEAREST, is_in_micros, recognise
from plait.campaigns.data.vocabulary import Meaning, header_currency, header_meanings, plain, word_meaning

CONVERSION_PARTS = ("click_conversions", "view_conversions")
FIGURES = (*MEASURES, *CONVERSION_PARTS)
MAPPABLE = (*FIELDS, "week", "month", "year")
SIZE = re.compile(r"(\d+)\s*[xX\u00d7*]\s*(\d+)")
_SUBSTANCE = frozenset((*FIGURES, *BUDGET_AMOUNTS, *GOAL_VALUES))
_BARE_BUDGET = ("budget", "orcamento", "presupuesto")
_WORTH_A_WARNING = ("spend", "impressions", "clicks", "conversions")


@dataclass(frozen=True)
class MappedColumn:
    index: int
    header: str
    meaning: Meaning


@dataclass
class Layout:
    header_row: int
    headers: list[str]
    sample: list[list[str]]
    """The first rows below the header, all of its width."""
    platform: str | None = None
    columns: dict[str, MappedColumn] = field(default_factory=dict)
    outline: list[int] = field(default_factory=list)
    """In a pivot table, the columns whose names are written once for all the rows below."""
    period: Span | None = None
    exported: date | None = None
    money_in_micros: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def english(self) -> bool:
        return all(column.meaning.english for column in self.columns.values())

    @property
    def counts_results(self) -> bool:
        """Whether the conversions come from a column of results, which counts whatever each campaign is for."""
        column = self.columns.get("conversions")
        return column is not None and int(column.meaning.rank) == header_meanings("Results")[0].rank

    def values(self, index: int) -> list[str]:
        return [text for row in self.sample if (text := row[index].strip())]


def find_layout(grid: Grid, options: ImportOptions) -> Layout:
    asked = {plain(header): name for name, header in options.columns.items() if header}
    row = _header_row(grid, asked)
    headers = [" ".join(cell.split()) for cell in grid.head[row]]
    sample = [(cells + [""] * len(headers))[: len(headers)] for cells in grid.head[row + 1 :]]
    layout = Layout(row, headers, sample)
    footer = [cells for cells in grid.tail if 0 < sum(bool(cell.strip()) for cell in cells) <= 3]
    notes = [[cell.strip() for cell in cells if cell.strip()] for cells in (*grid.head[:row], *footer)]
    notes = [note for n, note in enumerate(notes) if note and (n < row or is_note(note[0]))]
    layout.platform = options.platform or recognise(headers, notes)
    _read_notes(layout, notes)
    _choose_columns(layout, options.columns)
    _keep_one_dating(layout, options)
    _drop_lone_columns(layout)
    if not _SUBSTANCE.intersection(layout.columns):
        raise _unrecognised(grid, headers)
    _scale_micros(layout, options)
    _find_outline(layout)
    return layout


def left_blank(row: Sequence[str], columns: Sequence[int]) -> Sequence[int] | None:
    """Those of `columns` that come before the first filled one; None if none is filled."""
    return next((columns[:n] for n, index in enumerate(columns) if row[index].strip()), None)


def is_note(text: str) -> bool:
    """Whether this first cell begins a line of the report's settings."""
    return (
        text.endswith(":")
        or word_meaning("label", text) == "note"
        or word_meaning("note", text) == "exported"
    )


def _header_row(grid: Grid, asked: Mapping[str, str]) -> int:
    def fields(cells: Sequence[str]) -> set[str]:
        known = {meanings[0].field for cell in cells if (meanings := header_meanings(cell))}
        return known | {asked[plain(cell)] for cell in cells if plain(cell) in asked}

    found = [fields(cells) for cells in grid.head[: 1 if grid.parquet_types else 100]]
    scores = [len(names) if names & _SUBSTANCE else 0 for names in found]
    if not any(scores):
        raise _unrecognised(grid, max(grid.head[:20], key=lambda row: sum(map(bool, row)), default=[]))
    return scores.index(max(scores))


def _unrecognised(grid: Grid, headers: Sequence[str]) -> NotAReportError:
    shown = ", ".join(repr(header[:40]) for header in headers[:12] if header) or "none"
    return NotAReportError(
        f"{grid.name} has no column of spend, impressions, clicks, conversions or budget. "
        f"Its columns are: {shown}. Say which is which, as in --map spend=COLUMN."
        + "".join(f" {warning}" for warning in grid.warnings)
    )


def _read_notes(layout: Layout, notes: Sequence[Sequence[str]]) -> None:
    bounds: dict[str, date] = {}
    for note in notes:
        label, _, rest = note[0].partition(": ")
        stamp = word_meaning("note", label) == "exported"
        if stamp and layout.platform == "microsoft":  # Its "Report Time" is the first day and the last.
            continue
        bound = next((meaning.field for meaning in header_meanings(label)), None)
        if bound in ("period_start", "date_end") and (day := parse_span(", ".join([rest, *note[1:]]), "mdy")):
            bounds[bound] = day[0]
        for text in (*note, rest, *(cell.partition(": ")[2] for cell in note[1:])):
            readings = {parse_span(text, order) for order in ("dmy", "mdy")} - {None}
            if len(readings) != 1 or text.isdecimal() or not (span := readings.pop()):
                continue
            # A month or a date in a title is not the period, except where Google Ads writes it.
            one_day = span[0] == span[1] and (layout.platform == "google_ads" or "range" in plain(label))
            if stamp:
                layout.exported = span[0]
            elif one_day or (span[0] != span[1] and len(re.findall(r"\d+", text)) >= 3):
                layout.period = layout.period or span
    if len(bounds) == 2 and bounds["period_start"] <= bounds["date_end"]:
        layout.period = (bounds["period_start"], bounds["date_end"])


def _choose_columns(layout: Layout, asked: Mapping[str, str]) -> None:
    for name, header in asked.items():
        if name not in MAPPABLE:
            raise DataError(f"--map has no field {name!r}. The fields are: {', '.join(MAPPABLE)}.")
        if header:
            layout.columns[name] = _asked_column(layout, name, header)
    candidates: dict[str, list[MappedColumn]] = {}
    for column in _candidates(layout):
        candidates.setdefault(column.meaning.field, []).append(column)
    # Sizes first: a "Banner" column is one if it holds sizes, and names the creative if not.
    for name in sorted(candidates.keys() - {*asked, "other"}, key=lambda name: (name != "size", name)):
        taken = {column.index for column in layout.columns.values()}
        free = [column for column in candidates[name] if column.index not in taken]
        if name in (*PLAN_DATES, "budget_type") and (budget := layout.columns.get("budget")):
            free = [
                c for c in free if not budget.meaning.level or c.meaning.level in (None, budget.meaning.level)
            ]
        if free:
            layout.columns[name] = _best(layout, name, free)


def _asked_column(layout: Layout, name: str, header: str) -> MappedColumn:
    found = [n for n, each in enumerate(layout.headers) if header in (each, f"#{n + 1}")]
    found += [n for n, each in enumerate(layout.headers) if plain(each) == plain(header)]
    if not found:
        raise DataError(
            f"there is no column {header!r}. The columns are: {', '.join(filter(None, layout.headers))}."
        )
    index = found[0]
    known = [meaning for meaning in header_meanings(layout.headers[index]) if meaning.field == name]
    micros = not {"micro", "micros"}.isdisjoint(plain(layout.headers[index]).split())
    return MappedColumn(
        index, layout.headers[index], known[0] if known else Meaning(name, 0, scale=1e-6 if micros else 1)
    )


def _candidates(layout: Layout) -> Iterator[MappedColumn]:
    for index, header in enumerate(layout.headers):
        meanings = header_meanings(header)
        special = [meaning for meaning in meanings if meaning.only and meaning.only == layout.platform]
        values = layout.values(index)
        for meaning in special or [meaning for meaning in meanings if not meaning.only]:
            if meaning.field == "size" and not any(map(SIZE.search, values)):
                continue
            # "Tag" and "Data" are also English, and "Day" may hold weekdays.
            if meaning.field == "date" and values and not any(re.search(r"\d", value) for value in values):
                continue
            if meaning.field.endswith("_id") and any(
                re.fullmatch(r"\d[.,]\d+E\+\d+", v, re.I) for v in values
            ):
                layout.warnings.append(
                    f"A spreadsheet has rounded the ids in {header!r}, so they are not used."
                )
                continue
            yield MappedColumn(index, header, meaning)


def _best(layout: Layout, name: str, candidates: list[MappedColumn]) -> MappedColumn:
    def unfit(column: MappedColumn) -> bool:
        values = layout.values(column.index)
        if name in ("spend", "budget"):  # As Campaign Manager's media cost often is.
            return not any(re.match("[^1-9eE]*[1-9]|[A-Z]{3}.*[1-9]", value) for value in values)
        return not (any(map(looks_like_date, values)) if name == "date" else values)

    best, *rest = sorted(candidates, key=lambda column: (unfit(column), column.meaning.rank))
    rivals = [c for c in rest if not unfit(c) and layout.values(c.index) != layout.values(best.index)]
    tied = [column for column in rivals if column.meaning.rank == best.meaning.rank]
    if tied and name == "spend":
        raise DataError(
            f"both {best.header!r} and {tied[0].header!r} could be spend. "
            f"Give --map {_flag(layout, name, best)} or --map {_flag(layout, name, tied[0])}"
        )
    if (tied and tied[0].header != best.header) or (rivals and name in _WORTH_A_WARNING):
        other = (tied or rivals)[0]
        layout.warnings.append(
            f"Took {best.header!r} for {name.replace('_', ' ')}, not {other.header!r}. "
            f"To change that, give --map {_flag(layout, name, other)}"
        )
    return best


def _flag(layout: Layout, name: str, column: MappedColumn) -> str:
    repeated = layout.headers.count(column.header) > 1
    return f'"{name}=#{column.index + 1}"' if repeated else f'"{name}={column.header}"'


def _keep_one_dating(layout: Layout, options: ImportOptions) -> None:
    """Leave one way of dating the rows: a day, its parts, a week, a month, or a start and an end."""
    columns = layout.columns
    if _has_amazons_periods(layout):
        columns["period_start"], columns["date_end"] = columns.pop("budget_start"), columns.pop("budget_end")
    days = layout.values(columns["date"].index) if "date" in columns else []
    if "month" in columns and days and sum(day.isdecimal() and len(day) <= 2 for day in days) > len(days) / 2:
        keep: tuple[str, ...] = ("date", "month", "year")
    elif "date" in columns:
        keep = ("date", "date_end") if "date_end" in options.columns else ("date",)
    elif "period_start" in columns and "date_end" in columns:
        columns["date"], keep = columns["period_start"], ("date", "date_end")
    elif "period_start" in columns:
        columns["date"], keep = columns["period_start"], ("date",)
    elif "week" in columns and any(map(looks_like_date, layout.values(columns["week"].index))):
        keep = ("week",)
    else:
        keep = ("month", "year") if "month" in columns else ()
    for name in {"date", "date_end", "period_start", "week", "month", "year"}.difference(keep):
        columns.pop(name, None)


def _has_amazons_periods(layout: Layout) -> bool:
    """In its summary reports, the start and end are those of the row's figures. Beside a budget they are a flight."""
    columns = layout.columns
    if layout.platform != "amazon" or columns.keys() & {"date", "period_start", *BUDGET_AMOUNTS}:
        return False
    return all(
        name in columns
        and all(looks_like_date(row[columns[name].index]) for row in layout.sample if any(row))
        for name in PLAN_DATES
    )


def _scale_micros(layout: Layout, options: ImportOptions) -> None:
    columns = layout.columns
    spend = columns.get("spend")
    if not spend or spend.meaning.scale != 1 or options.money == "units":
        return
    if not options.money:
        listed = layout.values(columns["currency"].index) if "currency" in columns else []
        currency = header_currency(spend.header) or next(iter(listed), options.currency)
        counts = {name: layout.values(columns[name].index) for name in DEAREST if name in columns}
        if not is_in_micros(layout.platform, currency, spend.header, layout.values(spend.index), counts):
            return
    layout.money_in_micros = True
    layout.warnings.append(f"{spend.header!r} is in millionths. If it is not, give --money units.")
    for name in columns.keys() & {"spend", "conversion_value", "budget", "daily_budget"}:
        columns[name] = replace(columns[name], meaning=replace(columns[name].meaning, scale=1e-6))


def _find_outline(layout: Layout) -> None:
    names = (*NAME_FIELDS, *DIMENSIONS, *(() if "date_end" in layout.columns else ("date",)))
    columns = sorted(c.index for name, c in layout.columns.items() if name in names and name != "result_type")
    gaps = [blank for row in layout.sample if (blank := left_blank(row, columns)) is not None]
    named = [c.index for name, c in layout.columns.items() if name in (*NAME_FIELDS, "date")]
    if gaps and columns[0] in named and not gaps[0] and sum(map(bool, gaps)) >= max(2, 0.4 * len(gaps)):
        layout.outline = columns
        layout.warnings.append(
            "It is laid out as a pivot table, so blank names were taken from the row above."
        )


def _drop_lone_columns(layout: Layout) -> None:
    """Drop the columns that mean nothing without another."""
    columns = layout.columns
    unwanted: list[str] = []
    if "conversions" in columns or "click_conversions" not in columns:
        unwanted += CONVERSION_PARTS
    if not layout.counts_results:
        unwanted.append("result_type")
    if not columns.keys() & BUDGET_AMOUNTS:
        unwanted += [*PLAN_DATES, "budget_type", "budget_name", "pacing"]
    # Google Ads' budgets are daily, unless the report has their type or a flight to say otherwise.
    is_bare = "budget" in columns and plain(columns["budget"].header) in _BARE_BUDGET
    is_explained = columns.keys() & {"budget_type", "daily_budget", *PLAN_DATES}
    if layout.platform == "google_ads" and is_bare and not is_explained:
        columns["daily_budget"] = columns.pop("budget")
    if not {"goal_type", "goal_value"} <= columns.keys():
        unwanted += ["goal_type", "goal_value"]
    elif unjudged := [
        goal
        for goal in layout.values(columns["goal_type"].index)
        if plain(goal).split()[-1:] in (["cpv"], ["vtr"])
    ]:
        layout.warnings.append(
            f"Goals of type {unjudged[0]!r} are not used: they do not count completed views."
        )
    for name in unwanted:
        columns.pop(name, None)
