"""An answer's table in the shapes that the shared templates draw."""

from dataclasses import dataclass
from datetime import date

from plait.campaigns.plan import answer
from plait.campaigns.render.charts import Amount, BarDrawing, draw_bars
from plait.campaigns.render.tables import Cell, Table
from plait.campaigns.series import Line, LineChart

_MOST_BARS = 12
_FEWEST_POINTS = 3


@dataclass(frozen=True, slots=True)
class TableChart:
    """Either bars, or a line with each point's figure in words."""

    title: str
    subtitle: str
    bars: list[BarDrawing]
    line: LineChart | None = None
    readings: tuple[str, ...] = ()


def as_table(block: answer.Table) -> Table:
    labels: list[str] = []
    for column in block.columns:
        labels.append(column.label)
        while labels[-1] in labels[:-1]:  # Rows go by label, and two columns may share one.
            labels[-1] += " "
    rows = [
        {label: Cell(cell.text, cell.value) for label, cell in zip(labels, row, strict=True)}
        for row in block.rows
    ]
    return Table("answer", labels[0] or "Figures", rows)


def chart_of(block: answer.Table) -> TableChart | None:
    """The first column of figures against the first column, if the table asks for a chart."""
    position = next((index for index, column in enumerate(block.columns) if index and column.numeric), None)
    if block.chart is None or position is None:
        return None
    title, subtitle = block.columns[position].label, f"By {block.columns[0].label.lower()}"
    days = {_day(row[0]): row[position] for row in block.rows}
    if block.chart == "line" and None not in days and len(days) == len(block.rows) >= _FEWEST_POINTS:
        points = sorted((day, cell) for day, cell in days.items() if day)
        line = Line(title, "actual", [_number(cell) for _, cell in points])
        dates = [str(day) for day, _ in points]
        chart = LineChart("trend", title, subtitle, block.columns[position].key, dates, [line])
        return TableChart(title, subtitle, [], chart, tuple(cell.text for _, cell in points))
    amounts = [
        Amount(", ".join(cell.text for cell in row[:position]), value, row[position].text, "amount")
        for row in block.rows
        if (value := _number(row[position])) is not None
    ]
    if len(amounts) < 2:
        return None
    if len(amounts) > _MOST_BARS:
        subtitle += f", the first {_MOST_BARS}"
    return TableChart(title, subtitle, draw_bars(amounts[:_MOST_BARS]))


def _number(cell: answer.Cell) -> float | None:
    return None if isinstance(cell.value, str) else cell.value


def _day(cell: answer.Cell) -> date | None:
    try:
        return date.fromisoformat(str(cell.value))
    except ValueError:
        return None
