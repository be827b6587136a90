"""Student's t, and the bar that a finding has to pass when many things are tested at once."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal

Family = Literal["audiences", "creatives", "fatigue", "declines", "anomalies"]

FALSE_FINDINGS: dict[Family, float] = {
    "audiences": 0.015,
    "creatives": 0.01,
    "fatigue": 0.02,
    "declines": 0.0075,
    "anomalies": 0.0075,
}
"""The chance that each kind of check finds something in an account where nothing is going on.

A brief runs them all, so they share 6% between them. The shares are fixed, so that an item gets the same
verdict in the brief as from a question.
"""


def two_sided_p(t: float, freedom: int | None) -> float:
    """The chance of a Student's t this far from zero. With no degrees of freedom given, t is normal."""
    if freedom is None or freedom > 400:
        return 2 * NormalDist().cdf(-abs(t))
    # For whole degrees of freedom the distribution is a finite series in this angle.
    angle = math.atan(abs(t) / math.sqrt(freedom))
    odd, cosine = freedom % 2, math.cos(angle)
    series, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    inside = math.sin(angle) * series
    return max(0.0, 1 - ((angle + inside) * 2 / math.pi if odd else inside))


def critical_t(freedom: int | None) -> float:
    """The half-width of a 95% interval in standard errors, within 1% from two degrees of freedom up."""
    return 1.96 if freedom is None else 1.96 + 2.37 / freedom + 2.82 / freedom**2 + 3.6 / freedom**3


def discovery_threshold(p_values: Sequence[float], family: Family) -> float:
    """The Benjamini-Hochberg cut: p-values at or below it are findings. Negative when there are none."""
    step = FALSE_FINDINGS[family] / max(1, len(p_values))
    return max((p for rank, p in enumerate(sorted(p_values), 1) if p <= rank * step), default=-1.0)
