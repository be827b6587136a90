"""A draft with what is needed to build on it: the data, and its days."""

from dataclasses import dataclass
from datetime import date

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.language.draft import Draft
from plait.campaigns.language.rules.sides import merged
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.steps import Filter


class CannotCombineError(Exception):
    """Each part of the ask was read, but no step holds them all. The message names the two that clash."""


@dataclass(frozen=True, slots=True)
class Asked:
    draft: Draft
    catalogue: Catalogue
    days: Period | None
    """From the first day of data to the as-of date."""

    @property
    def together(self) -> Filter | None:
        """The listed items as one filter, if they are all of one column."""
        return merged(self.draft.sides, self.catalogue.matching) if self.draft.sides else None

    @property
    def filters(self) -> tuple[Filter, ...]:
        if not self.draft.sides:
            return tuple(self.draft.filters)
        if self.together is None:
            raise CannotCombineError("items of different kinds side by side, and the rest of the question")
        return (*self.draft.filters, self.together)

    def ends(self, when: When) -> Period:
        days = self.days or Period(date.max, date.max)
        return when.ends(days.start, days.end)

    @property
    def later_and_earlier(self) -> tuple[When, When]:
        """The period asked about, and the one that it is compared with."""
        periods = sorted(self.draft.periods, key=lambda when: (self.ends(when).end, self.ends(when).start))
        if len(periods) > 2:
            raise CannotCombineError("more than two periods, and a change or a verdict")
        later, earlier, *_ = (*reversed(periods), When(), When())
        return later, earlier
