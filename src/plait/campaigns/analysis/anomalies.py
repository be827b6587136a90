"""Days that are out of line with the same weekday in the weeks before."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from plait.campaigns.analysis.significance import FALSE_FINDINGS, two_sided_p

MIN_WEEKS, MAX_WEEKS = 4, 8
_MIN_Z = 3.5
_MIN_CHANGE = 0.25
_MAD_TO_SIGMA = 1.4826
_MIN_SCALE = 0.01
_WORTH_OF_A_DAY = 0.5
"""What each day adds to the degrees of freedom. Swings last, and outliers are clipped, so it is under 1."""
_STEADY_EVENTS = 30


@dataclass(frozen=True, slots=True)
class Anomaly:
    index: int
    value: float
    baseline: float
    z: float


def find_anomalies(
    values: Sequence[float | None], first: int, counts: Sequence[float] | None = None, tests: int = 1
) -> list[Anomaly]:
    """Anomalies among consecutive daily `values`, from index `first` on.

    `counts` are the events behind each value, which set the least noise that it can have. `tests` is
    how many days and series the caller looks at in all: the more it looks at, the higher the bar.
    """
    logs = [math.log(value) if value and value > 0 else None for value in values]
    noise: tuple[float, int] | None = None
    found = []
    for index in range(max(first, 7 * MIN_WEEKS), len(values)):
        earlier = range(index - 7, -1, -7)[:MAX_WEEKS]
        history = [log for day in earlier if (log := logs[day]) is not None]
        value, today = values[index], logs[index]
        if value is None or today is None or len(history) < MIN_WEEKS:
            continue
        baseline = median(history)
        if abs(math.expm1(today - baseline)) < _MIN_CHANGE:
            continue
        noise = noise or _scale(logs[max(0, first - 7 * MAX_WEEKS) :])
        scale, freedom = noise
        events = min(counts[index], median(counts[day] for day in earlier)) if counts else math.inf
        z = (today - baseline) / max(scale, _MIN_SCALE, 1 / math.sqrt(max(events, 1)))
        if abs(z) > _MIN_Z and two_sided_p(z, freedom) * tests <= FALSE_FINDINGS["anomalies"]:
            found.append(Anomaly(index, value, math.exp(baseline), z))
    return found


def find_blank_days(counts: Sequence[float], first: int) -> list[int]:
    """The days from `first` on without any delivery, between steady weeks and a day when it was back."""
    blank = []
    for index in range(max(first, 7 * MIN_WEEKS), len(counts) - trailing_zeros(counts)):
        if not counts[index] and min(counts[index - 7 * MIN_WEEKS : index]) >= _STEADY_EVENTS:
            blank.append(index)
    return blank


def _scale(logs: Sequence[float | None]) -> tuple[float, int]:
    """How far a day usually is from the others of its weekday, and the degrees of freedom of that."""
    residuals = []
    for weekday in range(7):
        same = [log for log in logs[weekday::7] if log is not None]
        if len(same) > 2:
            residuals += [abs(log - median(same[:i] + same[i + 1 :])) for i, log in enumerate(same)]
    if not residuals:
        return math.inf, 1
    # The median alone shrugs off the anomalies, but is too rough for so high a bar.
    most = _MIN_Z * _MAD_TO_SIGMA * median(residuals)
    scale = math.sqrt(sum(min(each, most) ** 2 for each in residuals) / len(residuals))
    return scale, max(2, round(_WORTH_OF_A_DAY * len(residuals)))


def trailing_zeros(values: Sequence[float]) -> int:
    return next((count for count, value in enumerate(reversed(values)) if value), len(values))
