"""Where the marks of a chart go. `templates/charts.html` draws them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from plait.campaigns.series import BarChart, LineChart
from plait.campaigns.voice import Voice
from plait.campaigns.wording.peers import VERDICTS

WIDTH, HEIGHT = 360, 180
LEFT, RIGHT, TOP, BOTTOM = 46, 352, 14, 158
_OUTSIZE = 4.0
_HEADROOM = 1.3
_SHORTEST_BAR = 0.004


@dataclass(frozen=True, slots=True)
class Mark:
    """Some text at a place."""

    x: float
    y: float
    text: str
    anchor: str = "middle"


@dataclass(frozen=True, slots=True)
class LineDrawing:
    levels: list[Mark]
    days: list[Mark]
    paths: list[tuple[str, str]]
    """Each line's role and SVG path."""
    cut: list[Mark]
    """The points that lie beyond the scale, with their true figures."""
    readouts: list[Mark]
    day_width: float


@dataclass(frozen=True, slots=True)
class Amount:
    """What one bar shows."""

    label: str
    value: float
    text: str
    style: str = "plain"
    meaning: str = ""


@dataclass(frozen=True, slots=True)
class BarDrawing:
    """Places are shares of the chart's width."""

    amount: Amount
    zero: float
    start: float
    length: float
    cut_at: float | None
    """Where to draw the break in a bar that is longer than the scale."""


def scale_limit(values: Iterable[float]) -> float:
    """The largest size to draw in full. A few values that dwarf the rest lie beyond it.

    They are cut and labelled, since on their scale every other difference would vanish.
    """
    sizes = sorted((abs(value) for value in values if value), reverse=True)
    most_cut = max(1, len(sizes) // 4) if len(sizes) >= 3 else 0
    for count in range(most_cut, 0, -1):
        if sizes[count - 1] > _OUTSIZE * sizes[count]:
            return _HEADROOM * sizes[count]
    return max(sizes, default=0.0)


def draw_bars(amounts: Sequence[Amount], least: float = 0.0) -> list[BarDrawing]:
    """Bars from a common zero. The scale reaches at least `least` on both sides of it."""
    limit = max(scale_limit(amount.value for amount in amounts), least)
    shown = [max(-limit, min(limit, amount.value)) for amount in amounts]
    low, high = min(-least, *shown), max(least, *shown)
    extent = (high - low) or 1.0
    zero = -low / extent
    bars = []
    for amount, value in zip(amounts, shown, strict=True):
        length = max(_SHORTEST_BAR, abs(value) / extent)
        start = zero - length if value < 0 else zero
        cut_at = zero + 0.85 * value / extent if value != amount.value else None
        bars.append(BarDrawing(amount, zero, start, length, cut_at))
    return bars


def draw_gaps(chart: BarChart) -> list[BarDrawing]:
    gaps = [Amount(b.label, b.gap, f"{b.gap:+z.0%}", b.verdict, VERDICTS[b.verdict]) for b in chart.bars]
    return draw_bars(gaps, least=0.1)


def draw_lines(chart: LineChart, readings: Sequence[str] = ()) -> LineDrawing:
    """`readings` words each day's figure of a chart with one line; by default its measure's usual form."""
    values = [value for line in chart.lines for value in line.values if value is not None]
    limit = scale_limit(values)
    lowest, highest = max(-limit, min([0.0, *values])), min(limit, max([0.0, *values]))
    step = _round_step((highest - lowest) / 4 or 1)
    first = math.floor(lowest / step)
    last = max(first + 1, math.ceil(highest / step))
    is_percent = (readings[0] if readings else Voice(None).figure(chart.measure, 0.5)).endswith("%")

    def x(index: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * index / max(1, len(chart.dates) - 1), 1)

    def y(value: float) -> float:
        share = (value / step - first) / (last - first)
        return round(BOTTOM - (BOTTOM - TOP) * max(0.0, min(1.0, share)), 1)

    def anchor(index: int) -> str:
        return "start" if x(index) < LEFT + 20 else "end" if x(index) > RIGHT - 20 else "middle"

    paths: list[tuple[str, str]] = []
    cut: list[Mark] = []
    for line in chart.lines:
        runs = groupby(enumerate(line.values), key=lambda point: point[1] is not None)
        pieces = ["L".join(f"{x(i)} {y(value or 0)}" for i, value in run) for known, run in runs if known]
        paths.append((line.role, "".join(f"M{piece}h0" for piece in pieces)))
        cut += [
            Mark(x(index), y(value), _compact(value, is_percent), anchor(index))
            for index, value in enumerate(line.values)
            if value is not None and not first * step <= round(value, 9) <= last * step * (1 + 1e-9)
        ]
    final = len(chart.dates) - 1
    return LineDrawing(
        levels=[Mark(LEFT, y(n * step), _compact(n * step, is_percent)) for n in range(first, last + 1)],
        days=[Mark(x(i), HEIGHT, _day(chart.dates[i]), anchor(i)) for i in sorted({0, final // 2, final})],
        paths=paths,
        cut=cut,
        readouts=[Mark(x(i), 0, _readout(chart, i, readings)) for i in range(len(chart.dates))],
        day_width=(RIGHT - LEFT) / max(1, final),
    )


def _readout(chart: LineChart, index: int, readings: Sequence[str]) -> str:
    figures = [
        f"{line.label}: {readings[index] if readings else Voice(None).figure(chart.measure, value)}"
        for line in chart.lines
        if (value := line.values[index]) is not None
    ]
    return "\n".join([chart.dates[index], *figures])


def _day(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day.day} {day:%b}"


def _round_step(rough: float) -> float:
    power = 10.0 ** math.floor(math.log10(rough))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough * (1 - 1e-9))


def _compact(value: float, is_percent: bool) -> str:
    if is_percent:
        return f"{100 * value:.3g}%"
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"
