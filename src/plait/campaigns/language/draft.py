"""What the rules have understood of one ask, before it is made into steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.days import Period, When, current
from plait.campaigns.plan.steps import End, Filter, Forecast, Show, Side, Threshold, Unread, WhatIf

Direction = Literal["up", "down", "better", "worse", "any"]


@dataclass(frozen=True, slots=True)
class Mention:
    """Words that name values of one column."""

    token: Token
    filter: Filter
    is_unclear: bool = False
    """It reads as one campaign's name, and fits several."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """Words that name days."""

    token: Token
    when: When


@dataclass(frozen=True, slots=True)
class Ranking:
    end: End
    metric: str | None = None
    limit: int | None = None
    is_counted: bool = False
    """The limit was said, and is not just the usual one."""
    skip: int = 0


@dataclass(slots=True)
class Draft:
    metrics: list[str] = field(default_factory=list)
    by: list[str] = field(default_factory=list)
    filters: list[Filter] = field(default_factory=list)
    sides: list[Side] = field(default_factory=list)
    """Items that are listed or compared."""
    periods: list[When] = field(default_factory=list)
    """More than one if they are listed or compared."""
    compares: bool = False
    is_paired: bool = False
    """Each of `sides` has its own period: "mobile in March vs desktop in April"."""
    against_usual: bool = False
    """The second period is the usual day, so the two are set side by side as daily averages."""
    looks_back: bool = False
    is_of_all_days: bool = False
    """It says so, as in "since the start", where most asks just name no period."""
    having: list[Threshold] = field(default_factory=list)
    either: bool = False
    covering: float | None = None
    place_of: list[Filter] = field(default_factory=list)
    as_ratio: bool = False
    within_each: bool = False
    rankings: list[Ranking] = field(default_factory=list)
    then: Ranking | None = None
    limit_within: str | None = None
    show: Show = "figures"
    within: list[Filter] = field(default_factory=list)
    within_when: When = field(default_factory=When)
    average_per: str | None = None
    cumulative: bool = False
    moving_days: int | None = None
    move: Direction | None = None
    relative: bool = False
    at_least: float | None = None
    topics: list[str] = field(default_factory=list)
    about: list[str] = field(default_factory=list)
    """Columns that are spoken of, and need not be broken down."""
    scenario: WhatIf | Forecast | None = None

    @property
    def when(self) -> When:
        return self.periods[0] if self.periods else When()

    @property
    def asks_something(self) -> bool:
        shaped = self.by or self.having or self.rankings or self.move or self.show != "figures"
        return bool(self.metrics or self.topics or self.scenario or self.about or shaped or self.has_a_window)

    @property
    def has_a_window(self) -> bool:
        return self.cumulative or self.moving_days is not None


@dataclass(slots=True)
class Reading:
    """The work of reading one ask. Rules move what they understand from `sentence` to `draft`."""

    sentence: Sentence
    catalogue: Catalogue
    earlier: Draft | None = None
    """The ask before this one, which it may lean on."""
    shown: Sequence[Filter] = ()
    """The items, or the days, that the answer to `earlier` picked out."""
    as_of: date | None = None
    within: Sequence[Filter] = ()
    goal_metrics: Callable[[], Sequence[str]] | None = None
    draft: Draft = field(default_factory=Draft)
    names: list[Token] = field(default_factory=list)
    """Every token that was taken for a name."""
    metrics: list[Token] = field(default_factory=list)
    """Every metric that was said, under the data's own key."""
    mentions: list[Mention] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def refuse(self, message: str, *tokens: Token) -> None:
        """Take `tokens` out as unread. "{}" in `message` stands for their words."""
        self.unread.append(self.sentence.unread(message, *tokens))
        self.sentence.drop(*tokens)

    def had(self, *tags: str) -> bool:
        """Whether the ask held a token with one of `tags`, such as "ASK:which", before any rule ran."""
        return any(
            token.tag in tags or f"{token.tag}:{token.value}" in tags for token in self.sentence.original
        )

    @property
    def shown_days(self) -> Period | None:
        picked = next((each for each in self.shown if each.column in ("date", "week", "month")), None)
        return current(picked.column, date.fromisoformat(picked.values[0])) if picked else None

    def opens_with(self, pattern: str) -> bool:
        """Whether the ask began so, before any rule ran."""
        return Sentence(self.sentence.text, self.sentence.original).has(f"^ (AND | FILLER)* {pattern}")

    def distinct_mentions(self) -> list[Mention]:
        """In the order said, without a name that only comes up again: "move 10k to BLR. What does BLR need?" """
        stops = [
            token.start for token in self.sentence.original if (token.tag, token.value) == ("AND", "stop")
        ]
        is_supposed = self.had("IF", "SHIFT") and not self.had("VS")
        kept: list[Mention] = []
        for mention in sorted(self.mentions, key=lambda mention: mention.token.start):
            earlier = [each.token.start for each in kept if each.filter == mention.filter]
            if not (
                earlier and (is_supposed or any(earlier[0] < stop < mention.token.start for stop in stops))
            ):
                kept.append(mention)
        return kept

    def is_ratio(self, metric: str) -> bool:
        formula = self.catalogue.formula(metric)
        return formula is not None and formula.is_ratio
