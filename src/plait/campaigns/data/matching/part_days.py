"""Whether two reports that share a single day differ because one was made before that day was over.

With more days in common, the others show whether the reports are of one account. With one, a part day looks
just like another client's campaign of the same name, so something else has to speak for it.
"""

import statistics
from collections.abc import Collection
from dataclasses import dataclass

from plait.campaigns.data.matching.evidence import Rows
from plait.campaigns.data.matching.likeness import Likeness, Terms, likeness, size, summed
from plait.campaigns.data.querying.tables import Key

_SHORT_DAY = 0.75
_BUSY_DAY, _BUSIEST_DAY = 1.5, 2.5


@dataclass(frozen=True)
class Version:
    """What one report says of the shared day."""

    day: Rows
    week_before: Rows
    made_that_day: bool


def may_be_a_part_day(one: Version, other: Version, terms: Terms) -> bool:
    shared = one.day.keys() & other.day.keys()
    if any(likeness(one.day[key][0], other.day[key][0], terms) == Likeness.EXACT for key in shared):
        return True
    less, more = sorted((one, other), key=lambda version: sum(_daily(version.day, shared, terms)))
    if usual := _daily(less.week_before, shared, terms):
        is_short = sum(_daily(less.day, shared, terms)) < _SHORT_DAY * statistics.median(usual)
        reach = _BUSIEST_DAY if less.made_that_day else _BUSY_DAY
        is_in_reach = sum(_daily(more.day, shared, terms)) <= reach * max(usual)
        return (less.made_that_day or is_short) and is_in_reach
    return less.made_that_day and less.day.keys() <= more.day.keys() and len(less.day) > 1


def _daily(rows: Rows, keys: Collection[Key], terms: Terms) -> list[float]:
    """The size of each day, of `keys` or, if there are none, of everything."""
    series = summed([each for key, each in rows.items() if key in keys or not keys])
    return [size(figures, terms) for figures in series.values()]
