"""One ask beside the steps that were built for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.formulas import Formula
from plait.campaigns.catalogue.words import fold
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.agents import BUDGET_METRICS, metrics_of
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.steps import (
    TIME_COLUMNS,
    Change,
    Compare,
    Diagnose,
    Figures,
    Filter,
    Forecast,
    Pace,
    Step,
    Threshold,
    Unread,
    WhatIf,
)

_Kind = TypeVar("_Kind", bound=Step)


@dataclass(frozen=True)
class Built:
    sentence: Sentence
    """The tokens as they were scanned, without filler. Those that were taken for names are tagged so."""
    filler: Sequence[Token]
    said_metrics: Sequence[Token]
    """Under the data's own keys, and with "cost per lead" as one."""
    steps: Sequence[Step]
    catalogue: Catalogue
    days: Period | None
    """From the first day of data to the as-of date."""
    follows: bool
    """The steps also hold parts of the ask before."""

    def unread(self, message: str, *tokens: Token) -> Unread:
        return self.sentence.unread(message, *tokens)

    def said(self, *tokens: Token) -> str:
        return fold(self.sentence.said(*tokens))

    def tagged(self, pattern: str) -> list[Token]:
        return [token for found in self.sentence.each(pattern) for token in found.tokens]

    def comes_after(self, words: str, token: Token) -> bool:
        """Whether what is typed just before `token` matches the regular expression `words`."""
        return re.search(rf"\b(?:{words}) $", fold(self.sentence.text[: token.start])) is not None

    def comes_before(self, words: str, token: Token) -> bool:
        return re.match(rf" (?:{words})\b", fold(self.sentence.text[token.end :])) is not None

    def of_kind(self, kind: type[_Kind]) -> list[_Kind]:
        return [step for step in self.steps if isinstance(step, kind)]

    def has(self, *kinds: type[Step]) -> bool:
        return any(isinstance(step, kinds) for step in self.steps)

    @cached_property
    def tables(self) -> list[Figures | Compare | Change]:
        """The steps that give figures of the past."""
        return [step for step in self.steps if isinstance(step, Figures | Compare | Change)]

    @property
    def is_only_figures(self) -> bool:
        return len(self.tables) == len(self.steps)

    @property
    def is_an_overview(self) -> bool:
        """What an ask gets when nothing in it picks a figure or a verdict."""
        return any(step.focus == "overview" for step in self.of_kind(Diagnose)) and not self.tables

    @property
    def is_of_budgets(self) -> bool:
        is_paced = any(isinstance(step, Pace | WhatIf) for step in self.steps)
        return is_paced or not set(self.metrics).isdisjoint(BUDGET_METRICS)

    @cached_property
    def groups(self) -> list[str]:
        return [column for step in self.tables for column in step.by]

    @property
    def is_by_time(self) -> bool:
        return not set(self.groups).isdisjoint(TIME_COLUMNS)

    @cached_property
    def thresholds(self) -> list[Threshold]:
        return [test for step in self.tables if not isinstance(step, Compare) for test in step.having]

    @property
    def is_ranked(self) -> bool:
        return any(step.order for step in self.of_kind(Figures)) or any(
            step.end for step in self.of_kind(Compare)
        )

    @cached_property
    def filters(self) -> list[Filter]:
        return [each for step in self.steps for each in getattr(step, "filters", ())]

    @cached_property
    def named(self) -> list[Filter]:
        """Every filter, whatever it is for: a side, a bar, the whole of a share."""
        roles = ("filters", "within", "place_of", "move_to")
        own = [each for step in self.steps for role in roles for each in getattr(step, role, ())]
        of_sides = [each for step in self.of_kind(Compare) for side in step.sides for each in side.filters]
        return [*own, *of_sides, *(each for test in self.thresholds for each in test.like)]

    @cached_property
    def periods(self) -> list[When]:
        own = [getattr(step, name, None) for step in self.steps for name in ("when", "baseline")]
        of_sides = [side.when for step in self.of_kind(Compare) for side in step.sides]
        return [when for when in (*own, *of_sides, *(test.when for test in self.thresholds)) if when]

    @cached_property
    def metrics(self) -> list[str]:
        """Every metric that is shown, tested, sorted on or assumed."""
        keys = [key for step in self.steps for key in getattr(step, "metrics", ())]
        keys += [key for step in self.of_kind(Figures) for key in metrics_of(step)]
        keys += [step.assume.metric for step in self.of_kind(Forecast) if step.assume]
        return list(dict.fromkeys([*keys, *(test.metric for test in self.thresholds)]))

    @cached_property
    def formulas(self) -> list[Formula]:
        return list(filter(None, map(self.catalogue.formula, self.metrics)))

    @property
    def has_a_ratio(self) -> bool:
        return any(formula.is_ratio for formula in self.formulas)


def built_from(
    reading: Reading, tokens: Sequence[Token], steps: Sequence[Step], days: Period | None, follows: bool
) -> Built:
    text, own = reading.sentence.text, reading.sentence.original
    names = {token.start: token for token in reading.names}
    words = [names.get(token.start, token) for token in own]
    # An ask keeps little of its filler, so that is taken from the whole message, as far as the next ask.
    others = [
        token
        for token in tokens
        if token.tag != "FILLER" and not own[0].start <= token.start <= own[-1].start
    ]
    start = max((token.end for token in others if token.start < own[0].start), default=0)
    end = min((token.start for token in others if token.start > own[-1].start), default=len(text))
    filler = [t for t in tokens if t.tag == "FILLER" and start <= t.start < end and t.start not in names]
    sentence = Sentence(text, [token for token in words if token.tag != "FILLER"])
    return Built(sentence, filler, reading.metrics, steps, reading.catalogue, days, follows)
