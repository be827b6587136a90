"""The metrics. Each is a ratio of sums, and is None where its denominator is zero or missing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from plait.campaigns.data.model import COSTED, beside_spend

Row = Mapping[str, Any]
Sums = dict[str, float]
Series = dict[date, Sums]
"""One item's sums on each day that it has rows for, in order."""


@dataclass(frozen=True, slots=True)
class Metric:
    key: str
    label: str
    numerator: str
    denominator: str
    scale: float = 1

    @property
    def is_cost(self) -> bool:
        """Costs are money, and lower is better. For every other metric higher is better."""
        return self.numerator == "spend"

    @property
    def events(self) -> str:
        """What the buyer wants more of."""
        return self.denominator if self.is_cost else self.numerator

    @property
    def exposure(self) -> str:
        """What is given up to get the events."""
        return self.numerator if self.is_cost else self.denominator

    def of(self, sums: Row) -> float | None:
        top, bottom = self._sides(sums)
        return None if top is None or not bottom else float(self.scale * top / bottom)

    def counts(self, sums: Row) -> tuple[float, float]:
        """The events and the exposure."""
        top, bottom = self._sides(sums)
        return (bottom or 0.0, top or 0.0) if self.is_cost else (top or 0.0, bottom or 0.0)

    def _sides(self, sums: Row) -> tuple[float | None, float | None]:
        """The numerator and the denominator. What is set against spend leaves out rows with a blank cost."""
        if self.numerator == "spend":
            return sums.get("spend"), beside_spend(sums, self.denominator)
        if self.denominator == "spend":
            return beside_spend(sums, self.numerator), sums.get("spend")
        return sums.get(self.numerator), sums.get(self.denominator)

    def from_rate(self, events_per_exposure: float) -> float | None:
        return self.of({self.events: events_per_exposure, self.exposure: 1})

    def missing_from(self, columns: Iterable[str]) -> list[str]:
        return sorted({self.numerator, self.denominator}.difference(columns))


METRICS = {
    metric.key: metric
    for metric in (
        Metric("cpa", "CPA", "spend", "conversions"),
        Metric("roas", "ROAS", "conversion_value", "spend"),
        Metric("ctr", "CTR", "clicks", "impressions"),
        Metric("cpc", "CPC", "spend", "clicks"),
        Metric("cpm", "CPM", "spend", "impressions", 1000),
        Metric("cvr", "conversion rate", "conversions", "clicks"),
        Metric("viewability", "viewability", "viewable_impressions", "measurable_impressions"),
        Metric("completion_rate", "completion rate", "video_completes", "video_starts"),
        Metric("cpv", "cost per completed view", "spend", "video_completes"),
    )
}
MEASURES = tuple(dict.fromkeys(name for m in METRICS.values() for name in (m.numerator, m.denominator)))
_SIZES = ("spend", "impressions", "clicks")
_SUMMED = frozenset({*MEASURES, *(COSTED + measure for measure in MEASURES)})


def add_up(rows: Iterable[Row]) -> Sums:
    """The sum of each measure. One that no row has is left out, since missing is not zero."""
    rows = list(rows)
    sums = {}
    present = set().union(*rows)
    for measure in filter(present.__contains__, MEASURES):
        if values := [value for row in rows if (value := row.get(measure)) is not None]:
            sums[measure] = sum(values)
            if COSTED + measure in present:
                sums[COSTED + measure] = sum(beside_spend(row, measure) or 0.0 for row in rows)
    return sums


def with_ratios(sums: Row) -> dict[str, Any]:
    """`sums`, and every metric whose columns it has."""
    present = [name for name in MEASURES if sums.get(name) is not None]
    shown = {key: value for key, value in sums.items() if not key.startswith(COSTED)}
    return shown | {key: m.of(sums) for key, m in METRICS.items() if not m.missing_from(present)}


def sums_in(row: Row) -> Sums:
    """The measures that a row has, without its labels."""
    return {key: value for key, value in row.items() if value is not None and key in _SUMMED}


def events_scale(metric: Metric, whole: Row) -> float:
    """Money is not a count, so conversion value is tested as the conversions behind it."""
    value = whole.get("conversion_value")
    return float(whole.get("conversions") or value) / value if metric.key == "roas" and value else 1.0


def change(now: float | None, before: float | None) -> float | None:
    """The relative change: 0.1 is a rise of a tenth."""
    return None if now is None or not before else now / before - 1


def weight(sums: Row) -> float:
    """How much delivery `sums` stand for: spend, or where the data has none, impressions or clicks."""
    return float(next((sums[name] for name in _SIZES if sums.get(name) is not None), 0))


def has_delivered(sums: Row) -> bool:
    return any(sums.get(name) for name in _SIZES)
