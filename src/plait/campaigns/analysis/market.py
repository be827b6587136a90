"""Taking out what all items did together. A dear day for everyone says nothing about any one of them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from plait.campaigns.analysis.noise import Counts, Swings, swings_around, total_of

Days = Mapping[int, Counts]
"""By day number, in order."""

_FEWEST_DAYS = 3
_SIDE_BY_SIDE = 0.8
_ALONE = 0.999


@dataclass(frozen=True, slots=True)
class Paired:
    """An item, day by day against the others."""

    swings: Swings
    """Of its gap from the others, so their noise is in it too."""
    timing: float
    """The part of its gap, as a logarithm, that comes from running on better or worse days than they did."""


def usual_rate(days: Days) -> float:
    events, exposure = total_of(days.values())
    return events / exposure if exposure > 0 else 0.0


class Market:
    """Each day's events, and what the items would have had at their own usual rates.

    A change in the mix of items moves both alike, so it is not taken for a move of the market.
    """

    def __init__(self, items: Iterable[Days]) -> None:
        self.events: dict[int, float] = {}
        self.usual: dict[int, float] = {}
        for days in items:
            rate = usual_rate(days)
            for day, (events, exposure) in days.items():
                if exposure > 0:
                    self.events[day] = self.events.get(day, 0.0) + events
                    self.usual[day] = self.usual.get(day, 0.0) + exposure * rate

    def pair(self, days: Days, since: int = 0) -> Paired | None:
        """For one of the market's items; None if it mostly ran alone. Its timing counts from `since` on."""
        rate = usual_rate(days)
        own = {day: exposure * rate for day, (_, exposure) in days.items() if exposure > 0}
        beside = [day for day, usual in own.items() if 0 < usual < _ALONE * self.usual[day]]
        if sum(own[day] for day in beside) < _SIDE_BY_SIDE * sum(own.values()):
            return None
        beside = [day for day in beside if self.events[day] > 0]
        if len(beside) < _FEWEST_DAYS:
            return None
        expected = {day: own[day] * self.events[day] / self.usual[day] for day in beside}
        # The item is part of the market, which takes up its own share of each of its swings.
        counts = [
            mean + (days[day][0] - mean) / math.sqrt(1 - own[day] / self.usual[day])
            for day, mean in expected.items()
        ]
        judged = [day for day in self.events if day >= since]
        mine = sum(expected.get(day, 0.0) for day in judged), sum(own.get(day, 0.0) for day in judged)
        theirs = (
            sum(map(self.events.__getitem__, judged)) - mine[0],
            sum(map(self.usual.__getitem__, judged)) - mine[1],
        )
        timing = math.log(mine[0] / mine[1] * theirs[1] / theirs[0]) if min(*mine, *theirs) > 0 else 0.0
        return Paired(swings_around(counts, list(expected.values()), 1), timing)
