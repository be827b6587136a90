"""How much of a gap could be noise, when a good or a bad spell lasts for days.

Daily counts vary more than chance allows, and today's swing carries into tomorrow. Fifty such days may
say no more than fifteen independent ones, and one short series cannot tell how many. So:

1. Noise is taken to have a `Shape`: a share of it lasts, fading by a fixed factor each day, and the rest
   is new every day. Each item has its own amount of noise, but the items of an account share the shape.
2. A series is split into cosine waves. Lasting noise puts more into the slow waves than into the fast
   ones, so the series together make some shapes likelier than others.
3. A p-value is worked out under each shape, and averaged by those likelihoods. With little data the
   long-lasting shapes cannot be ruled out, and the test is stricter of its own accord.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import itemgetter, mul
from statistics import fmean
from typing import NamedTuple

from plait.campaigns.analysis.significance import critical_t, two_sided_p

Counts = tuple[float, float]
"""Events and exposure: clicks on impressions, or conversions on spend."""

ASSUMED_DISPERSION = 2.0
"""Used when there are too few days to measure it."""
_SLOW_WAVES = 8
_MOST_SERIES = 40
_FEWEST_DAYS_FOR_SHAPE = 7
_NEGLIGIBLE = 1e-4
_NEIGHBOURS, _FEWEST_NEIGHBOURS = 16, 7
_MOST_BORROWED = 20


class Shape(NamedTuple):
    carry: float
    """The part of a lasting swing that is left a day later."""
    share: float
    """The part of the noise that lasts."""

    def variance(self, if_all_lasted: float) -> float:
        return 1 - self.share + self.share * if_all_lasted


_INDEPENDENT = Shape(0.0, 0.0)
_PRIOR = {_INDEPENDENT: 0.3} | {
    Shape(carry, share): weight / 3
    for carry, weight in ((0.3, 0.2), (0.5, 0.2), (0.65, 0.15), (0.8, 0.1), (0.9, 0.05))
    for share in (0.35, 0.7, 1.0)
}

Contrast = Callable[[float], float]
"""A weighted sum of days. Given a carry, its variance as a multiple of that for independent days."""


def level(days: int) -> Contrast:
    """The mean of so many days."""
    return lambda carry: _wave_variances(days, carry)[0]


def slope(days: int) -> Contrast:
    """A straight line through so many days. The slowest wave is all but straight."""
    return lambda carry: _wave_variances(days, carry)[1]


def step(before: int, after: int) -> Contrast:
    """The difference between the means of two runs of days, one straight after the other."""
    return lambda carry: _step_variance(before, after, carry)


@dataclass(frozen=True, slots=True)
class Swings:
    """What is left of one series after a fit, in units of counting noise."""

    days: int
    fitted: int
    """The waves that the fit took: 1 for a mean, 2 for a line."""
    slow: tuple[float, ...]
    """The squared size of each slow wave, from the slowest."""
    total: float
    unevenness: float = 1.0
    """How much the large days outweigh the small ones in a sum."""
    daily_events: float = 0.0
    borrowed: float = 0.0
    """The degrees of freedom that `steadied` took from other series."""

    @property
    def freedom(self) -> int:
        return self.days - self.fitted

    @property
    def dispersion(self) -> float:
        """The variance of a sum of these days as a multiple of chance, were the days independent."""
        return 1 + max(0.0, self.total / self.freedom - 1) * self.unevenness

    @property
    def most_that_lasts(self) -> float:
        """Counting noise never lasts, so only what there may be on top of it can."""
        at_most = self.total / self.freedom * (1 + 2 * math.sqrt(2 / self.freedom))
        return max(0.0, 1 - 1 / at_most) if at_most else 0.0


def total_of(days: Collection[Counts]) -> Counts:
    return sum(map(itemgetter(0), days)), sum(map(itemgetter(1), days))


def swings_around(counts: Sequence[float], expected: Sequence[float], fitted: int) -> Swings:
    """The swings of daily `counts` around a fit. Every expected count must be above zero."""
    residuals = [(count - mean) / math.sqrt(mean) for count, mean in zip(counts, expected, strict=True)]
    slow = tuple(sum(map(mul, wave, residuals)) ** 2 for wave in _waves(len(residuals))[1:])
    total = sum(map(mul, residuals, residuals))
    unevenness = len(expected) * sum(map(mul, expected, expected)) / sum(expected) ** 2
    return Swings(len(residuals), fitted, slow, total, unevenness, fmean(expected))


def swings_of(*runs: Iterable[Counts]) -> Swings | None:
    """The swings of runs of days, each around its own rate. None with too little to measure."""
    counts: list[float] = []
    expected: list[float] = []
    fitted = 0
    for run in runs:
        days = [(events, exposure) for events, exposure in run if exposure > 0]
        all_events, all_exposure = total_of(days)
        if all_events > 0:
            rate = all_events / all_exposure
            counts += [events for events, _ in days]
            expected += [exposure * rate for _, exposure in days]
            fitted += 1
    return swings_around(counts, expected, fitted) if len(counts) - fitted >= 2 else None


def steadied(series: Sequence[Swings | None]) -> list[Swings | None]:
    """Each series' amount of noise, pulled toward that of the series nearest to it in size.

    A week says little about an item's noise, and a test that trusts so little finds nothing. The more alike
    the neighbours' amounts are, beyond what so few days explain, the more is borrowed from them.
    """
    by_size = sorted(
        (each.daily_events, at, each) for at, each in enumerate(series) if each and each.total > 0
    )
    result = list(series)
    for rank, (_, at, own) in enumerate(by_size):
        first = max(0, min(rank - _NEIGHBOURS // 2, len(by_size) - _NEIGHBOURS - 1))
        others = [each for _, _, each in by_size[first : first + _NEIGHBOURS + 1] if each is not own]
        if len(others) < _FEWEST_NEIGHBOURS:
            break
        amounts = [max(1.0, each.total / each.freedom) for each in others]
        logs = list(map(math.log, amounts))
        middle = fmean(logs)
        spread = sum((log - middle) ** 2 for log in logs) / (len(logs) - 1)
        unexplained = spread - fmean(2 / each.freedom for each in others)
        borrowed = 2 / max(unexplained, 2 / _MOST_BORROWED)
        amount = (own.total + borrowed * fmean(amounts)) / (own.freedom + borrowed)
        result[at] = replace(own, total=amount * own.freedom, borrowed=borrowed)
    return result


class Noise:
    """What a set of series says about how long swings last."""

    def __init__(self, series: Iterable[Swings | None]) -> None:
        telling = [each for each in series if each and each.days >= _FEWEST_DAYS_FOR_SHAPE and each.total > 0]
        # In a small series counting noise hides the rest, so the noisiest say the most.
        telling = sorted(telling, key=lambda each: -each.dispersion)[:_MOST_SERIES]
        scores = {shape: sum(_log_likelihood(each, shape) for each in telling) for shape in _PRIOR}
        best = max(scores.values())
        weights = {shape: _PRIOR[shape] * math.exp(score - best) for shape, score in scores.items()}
        total = sum(weights.values())
        self._weights = {shape: w / total for shape, w in weights.items() if w > _NEGLIGIBLE * total}

    def p_value(self, t: float, swings: Swings | None, contrast: Contrast) -> float:
        """The two-sided p-value of a `t` that was worked out as if the days were independent."""
        if swings is None:
            return two_sided_p(t, None)
        if abs(t) < 1:  # Far from any bar, so not worth the sum.
            return two_sided_p(t / math.sqrt(self.inflation(swings, contrast)), None)
        return sum(
            weight * two_sided_p(t / math.sqrt(factor), freedom)
            for weight, factor, freedom in self._cases(swings, contrast)
        )

    def inflation(self, swings: Swings | None, contrast: Contrast) -> float:
        """How many days count as one."""
        if swings is None:
            return 1.0
        return sum(weight * factor for weight, factor, _ in self._cases(swings, contrast))

    def margin(self, swings: Swings | None, contrast: Contrast) -> float:
        """Half the width of a 95% interval, in the standard errors of independent days."""
        if swings is None:
            return critical_t(None)
        cases = self._cases(swings, contrast)
        return sum(weight * critical_t(freedom) * math.sqrt(factor) for weight, factor, freedom in cases)

    def _cases(self, swings: Swings, contrast: Contrast) -> Iterable[tuple[float, float, int]]:
        """Each shape's weight, the factor on the variance, and the degrees of freedom."""
        most = swings.most_that_lasts
        for (carry, share), weight in self._weights.items():
            shape = Shape(carry, min(share, most))
            mean, spread = _residual_moments(swings.days, swings.fitted, carry)
            seen = shape.variance(mean)
            # Waves of unequal size say less about the amount of noise than as many equal ones.
            freedom = (swings.freedom + swings.borrowed) / (1 + spread * (shape.share / seen) ** 2)
            yield weight, shape.variance(contrast(carry)) / seen, max(2, round(freedom))


def _log_likelihood(swings: Swings, shape: Shape) -> float:
    """How well `shape` explains the waves, whatever the amount of noise.

    The slowest wave is left out, so that a real trend in an item does not pass for noise.
    """
    shape = Shape(shape.carry, min(shape.share, swings.most_that_lasts))
    lasting = _wave_variances(swings.days, shape.carry)
    fast_waves = swings.days - len(lasting)
    fast = shape.variance((swings.days - sum(lasting)) / fast_waves)
    slow = [shape.variance(each) for each in lasting[2:]]
    scaled = max(0.0, swings.total - sum(swings.slow)) / fast
    scaled += sum(size / variance for size, variance in zip(swings.slow[1:], slow, strict=True))
    log_size = fast_waves * math.log(fast) + sum(map(math.log, slow))
    return -(log_size + (swings.days - 2) * math.log(max(scaled, 1e-12))) / 2


@lru_cache(maxsize=512)
def _waves(days: int) -> list[list[float]]:
    """The level and the slow cosine waves over so many days, each of length 1."""
    count = max(1, min(_SLOW_WAVES, days // 3))
    return [
        [
            math.sqrt((2 if k else 1) / days) * math.cos(math.pi * k * (day + 0.5) / days)
            for day in range(days)
        ]
        for k in range(count + 1)
    ]


@lru_cache(maxsize=4096)
def _wave_variances(days: int, carry: float) -> list[float]:
    return [_variance(wave, carry) for wave in _waves(days)]


@lru_cache(maxsize=1024)
def _step_variance(before: int, after: int, carry: float) -> float:
    return _variance([-1 / before] * before + [1 / after] * after, carry)


def _variance(weights: Sequence[float], carry: float) -> float:
    """The variance of a weighted sum of lasting noise, over that of independent noise."""
    carried = products = 0.0
    for weight in weights:
        products += weight * carried
        carried = carry * (carried + weight)
    return 1 + 2 * products / sum(map(mul, weights, weights))


@lru_cache(maxsize=4096)
def _residual_moments(days: int, fitted: int, carry: float) -> tuple[float, float]:
    """The mean and the variance of the sizes of the waves that a fit leaves, in lasting noise."""
    taken = _wave_variances(days, carry)[:fitted]
    squares = days + 2 * sum((days - lag) * carry ** (2 * lag) for lag in range(1, days))
    mean = (days - sum(taken)) / (days - len(taken))
    return mean, max(0.0, (squares - sum(map(mul, taken, taken))) / (days - len(taken)) - mean**2)
