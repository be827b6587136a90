"""The plan: everything that a question asks for, and the words of it that could not be read.

Nothing after the parser sees the question's text. A model writes the same steps as tool calls.

A *column* is a dimension of the data, `platform`, `client`, or in `by` one of `TIME_COLUMNS`.
A *metric* is a measure (`spend`), a ratio (`cpa`), a budget figure (`budget_left`), two measures joined by
" / ", " - " or " + " (`spend / leads`), or "number of" and a column (`number of creative`).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal, get_args

from plait.campaigns.plan.days import When

QUARTER = "quarter_of_year"
"""That of the calendar. It is named so because a report may have a `quarter` column of its own, for a fiscal year."""
SERIES_COLUMNS = ("date", "week", "month", QUARTER)
TIME_COLUMNS = (*SERIES_COLUMNS, "weekday", "day_type")
"""`day_type` is weekday or weekend."""
ALL_DAYS = When()

End = Literal["best", "worst", "highest", "lowest"]
OTHER_END: dict[End, End] = {"best": "worst", "worst": "best", "highest": "lowest", "lowest": "highest"}
Show = Literal["figures", "count", "total", "share", "median", "mean", "rest", "gap"]
MIDDLES = ("median", "mean")
Operator = Literal[">", ">=", "<", "<=", "=", "!=", "better", "worse"]


@dataclass(frozen=True, slots=True)
class Filter:
    """Keeps the rows whose `column` is one of `values`, or has one of `contains` in its name."""

    column: str
    values: tuple[str, ...] = ()
    contains: tuple[str, ...] = ()
    """Each is matched word by word, whatever the case: "image 83" is in "FB Image 83 - V18"."""
    exclude: bool = False
    """Keep all the other rows instead."""


@dataclass(frozen=True, slots=True)
class Threshold:
    """Keeps the groups whose `metric` compares so with `value`. Rates are fractions: 2% is 0.02."""

    metric: str
    operator: Operator
    value: float = 1.0
    of: str | None = None
    """Makes `value` a multiple: of the group's `goal`, of all groups' `average` or `total`, or of a metric."""
    like: tuple[Filter, ...] = ()
    """Makes `value` a multiple of the same metric for these items: a CPM above that of one order."""
    when: When = ALL_DAYS
    """Tests the metric on these days, in place of the step's: some spend on Monday, and none on Tuesday."""


@dataclass(frozen=True, slots=True)
class Order:
    """Sorts the groups by `metric`."""

    metric: str
    end: End = "highest"
    """The end to start from. The best cost is the lowest."""


@dataclass(frozen=True, slots=True)
class Figures:
    """Metrics in total, or for each group of `by`, which `having`, `order` and `limit` then narrow."""

    metrics: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    having: tuple[Threshold, ...] = ()
    order: Order | None = None
    limit: int | None = None
    show: Show = "figures"
    """Of the groups kept: each one's figures, how many they are, their sum, their share of the whole, or their
    median or plain mean. `rest` is the sum of all the other groups. `gap` is between the first two in
    `order` if `limit` is 2, and else between its two ends."""
    within: tuple[Filter, ...] = ()
    """For a share, what the whole is. The part is narrowed by these and by `filters`."""
    average_per: str | None = None
    """Divides amounts by the number of days, weeks, months, or values of another column."""
    limit_within: str | None = None
    """A column of `by`. `limit` then counts for each of its values: the best ad of each campaign."""
    then: Order | None = None
    """Sorts again what `order` and `limit` kept: of the ten largest, the one with the best ROAS."""
    skip: int = 0
    """How many to leave out from the top, before `limit`: 1 for the second best."""
    within_each: bool = False
    """For a share, each group is its own whole: the part of each campaign's spend that `filters` keep."""
    either: bool = False
    """A group is kept if it passes any of `having`, not only if it passes all."""
    covering: float | None = None
    """Keeps the fewest groups, in `order`, that make up this share of its metric."""
    place_of: tuple[Filter, ...] = ()
    """The items whose place in `order` is asked for."""
    within_when: When = ALL_DAYS
    """For a share, the days of the whole, where `when` is a part of them: last week's share of this month."""
    cumulative: bool = False
    """With `by` one of date, week or month: each figure counts from the start of `when`, as a running total."""
    moving_days: int | None = None
    """With `by` date: each figure is the daily average of this many days, up to that one."""
    kind: Literal["figures"] = "figures"


@dataclass(frozen=True, slots=True)
class Side:
    """One side of a comparison: the rows that `filters` keep, on the days of `when`."""

    label: str
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS


@dataclass(frozen=True, slots=True)
class Compare:
    """The same metrics for each side. A side's own filters add to the shared ones, and its days replace them."""

    metrics: tuple[str, ...] = ()
    sides: tuple[Side, ...] = ()
    by: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    end: End | None = None
    """Which side is asked for, if one is."""
    average_per: str | None = None
    as_ratio: bool = False
    """Also says how many times the second side's figure the first is."""
    kind: Literal["compare"] = "compare"


@dataclass(frozen=True, slots=True)
class Change:
    """Metrics in `when` against `baseline`. By default, the last 7 days against the equal period before."""

    metrics: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    baseline: When = ALL_DAYS
    direction: Literal["up", "down", "better", "worse", "any"] | None = None
    """Keeps the groups whose first metric moved this way, the largest move first."""
    relative: bool = False
    """Moves are sized in percent, not in the metric's own unit."""
    at_least: float | None = None
    """The smallest move to keep: a fraction if `relative`."""
    having: tuple[Threshold, ...] = ()
    limit: int | None = None
    average_per: str | None = None
    smallest_first: bool = False
    kind: Literal["change"] = "change"


@dataclass(frozen=True, slots=True)
class WhatIf:
    """Changed budgets, flights or daily rates, and what each budget then needs or reaches."""

    filters: tuple[Filter, ...] = ()
    add: float | None = None
    """Added to the budget; negative for a cut. With `move_to`, the amount moved."""
    scale: float | None = None
    """Multiplies the budget: 1.2 is a fifth more. With `move_to`, the share moved."""
    budget: float | None = None
    move_to: tuple[Filter, ...] = ()
    extend_days: int | None = None
    end: date | None = None
    daily_rate: float | None = None
    rate_scale: float | None = None
    """Multiplies the recent daily rate."""
    rate_add: float | None = None
    spread: Literal["together", "each", "evenly"] = "together"
    """With several budgets, an amount is for all as one, for each in full, or shared evenly among them."""
    of_left: bool = False
    """`scale` is of what is left of the budget, not of all of it."""
    kind: Literal["what_if"] = "what_if"


@dataclass(frozen=True, slots=True)
class Forecast:
    """What `metrics` come to if the rates of the days in `when` hold: for an amount, or over days to come."""

    metrics: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    amount: float | None = None
    is_target: bool = False
    """`amount` is a total to reach, so what is delivered so far counts towards it."""
    amount_of: str = "spend"
    """The measure that `amount` and `scale` are of: 500 conversions asks what they would cost. Or `budget_left`."""
    scale: float | None = None
    """In place of `amount`, a share of that measure so far. Over days to come, 0.2 is a fifth more a day."""
    move_to: tuple[Filter, ...] = ()
    """The amount is taken from `filters` and spent here."""
    assume: Threshold | None = None
    """A ratio to use in place of the measured one, such as a CPA of 20."""
    days: int | None = None
    until: date | None = None
    daily_rate: float | None = None
    rate_add: float | None = None
    since: date | None = None
    """Also gives the total with what was delivered from this day on."""
    kind: Literal["forecast"] = "forecast"


@dataclass(frozen=True, slots=True)
class Pace:
    """Each budget against its plan."""

    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    """Picks the budget segments."""
    looks_back: bool = False
    """Pace as of the end of `when`, not as of the last day of data."""
    statuses: tuple[str, ...] = ()
    """The statuses asked for, such as `under_pacing`."""
    kind: Literal["pace"] = "pace"


@dataclass(frozen=True, slots=True)
class Diagnose:
    """How performance stands: in all, against goals, as a trend, why a metric moved, or its unusual days."""

    focus: Literal["overview", "goals", "trend", "why", "anomalies"] = "overview"
    metrics: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    baseline: When = ALL_DAYS
    kind: Literal["diagnose"] = "diagnose"


@dataclass(frozen=True, slots=True)
class Peers:
    """Which audiences or creatives do better or worse than their peers, by a statistical test."""

    of: Literal["audiences", "creatives"] = "audiences"
    columns: tuple[str, ...] = ()
    """Among `audience`, `age`, `gender` and `line_item`, or `creative` and `size`. By default, all there are."""
    metrics: tuple[str, ...] = ()
    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    end: Literal["best", "worst"] | None = None
    kind: Literal["peers"] = "peers"


@dataclass(frozen=True, slots=True)
class Fatigue:
    """Which creatives are wearing out."""

    filters: tuple[Filter, ...] = ()
    when: When = ALL_DAYS
    kind: Literal["fatigue"] = "fatigue"


@dataclass(frozen=True, slots=True)
class Remember:
    """A message about memory or alerts. `text` is the user's own words, which are what is kept."""

    text: str = ""
    kind: Literal["remember"] = "remember"


Query = Figures | Compare | Change | WhatIf | Forecast
"""The steps that give a table of figures."""
Analysis = Pace | Diagnose | Peers | Fatigue
"""The steps that give a specialist's verdicts."""
Step = Query | Analysis | Remember
STEP_TYPES: dict[str, type[Step]] = {step().kind: step for step in get_args(Step)}


@dataclass(frozen=True, slots=True)
class Unread:
    """Words that could change the answer, and that were not understood or name nothing in the data."""

    words: str
    message: str
    """The question back, or the refusal, as whole sentences."""
    options: tuple[str, ...] = ()
    """What the words may mean. A reply picks one, and the question is read again with it in their place."""
    question: str = ""
    """The question that holds the words, where there are options."""


@dataclass(frozen=True, slots=True)
class Plan:
    """With anything `unread`, no step is run."""

    steps: tuple[Step, ...] = ()
    unread: tuple[Unread, ...] = ()
    as_of: date | None = None
    """The last day to count. By default, the last complete day of data."""
    assumptions: tuple[str, ...] = ()
    """Readings that the user should know of, such as a misspelling that was put right."""
    shown: tuple[Filter, ...] = ()
    """Once the plan has run, the items that its answer picked out. They are what "it" and "them" mean next."""
    beyond_view: tuple[str, ...] = ()
    """Columns that are not narrowed to what is in view, because the question says "for all clients" or the like."""

    def in_view(self, within: Iterable[Filter]) -> list[Filter]:
        """The filters of `within` that the question does not lift."""
        return [each for each in within if each.column not in self.beyond_view]
