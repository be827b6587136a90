"""What the analyst sees of its data, wherever that data lives."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, Protocol

from plait.errors import PlaitError

LEVELS = ("advertiser", "campaign", "order", "line_item", "creative")
"""Things with a name or an id, widest first. Ad sets and ad groups are line items; ads are creatives."""

DIMENSIONS = (
    *LEVELS,
    "audience",
    "age",
    "gender",
    "size",  # normalised, as in 300x250
    "channel",  # line item type or campaign type: only items of one channel are peers
    "network",
    "placement",
    "site",
    "device",
    "region",
    "keyword",
    "result_type",  # what Meta's Results column counts
)
"""The columns by which figures can be split, under the names that they have on every platform."""

MEASURES = (
    "impressions",
    "clicks",
    "spend",
    "conversions",
    "conversion_value",
    "viewable_impressions",
    "measurable_impressions",
    "video_starts",
    "video_completes",
    "reach",
)
"""The figures that can be summed, under the names that they have on every platform."""

PLATFORMS = {
    "dv360": "DV360",
    "google_ads": "Google Ads",
    "meta": "Meta",
    "cm360": "Campaign Manager 360",
    "microsoft": "Microsoft Ads",
    "amazon": "Amazon Ads",
    "linkedin": "LinkedIn",
    "tiktok": "TikTok",
    "snapchat": "Snapchat",
    "pinterest": "Pinterest",
    "reddit": "Reddit",
    "ttd": "The Trade Desk",
    "table": "Plain table",
}
"""The platforms whose reports are recognised. An import may name any other."""

BY_HAND = "set by hand"
"""The source of a budget or goal that no file gave."""

COSTED = "costed_"
"""Begins the key of a measure summed over only the rows whose cost is known. See `beside_spend`."""

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal[".", ","]
ColumnKind = Literal["text", "count", "money", "rate"]
DoubtKind = Literal[
    "part_of_account",
    "stale",
    "part_day",
    "late_conversions",
    "attribution",
    "shared_conversions",
    "blank_cells",
    "unlike_results",
    "missing_column",
    "periods",
    "disputed",
    "recounted",
    "unnamed_currency",
]

RATE_METRICS = ("ctr", "cvr", "viewability", "completion_rate")
GOAL_METRICS = ("cpm", "cpc", "cpa", "cpv", "roas", *RATE_METRICS)
"""The metrics for which a goal can be set."""


class DataError(PlaitError):
    """A file, a mapping or a request for data that cannot be used as it is."""


@dataclass(frozen=True, slots=True)
class Choice:
    """One answer to an `ImportQuestion`."""

    label: str
    options: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The fields of `ImportOptions` that it sets."""
    needs: Literal["client", "platform", "period"] | None = None
    """A further field, whose value only the user can give."""

    @property
    def flags(self) -> str:
        """This answer as the flags of `plait campaigns import`, quoted for a shell."""
        flags = [f"--{name.replace('_', '-')} {shlex.quote(value)}" for name, value in self.options.items()]
        if self.needs:
            flags.append(f"--{self.needs} {'START..END' if self.needs == 'period' else 'NAME'}")
        return " ".join(flags)


class ImportQuestion(DataError):
    """A file can be taken in more than one way. Nothing was imported; import it again with an answer."""

    def __init__(self, file: str, question: str, choices: Sequence[Choice]) -> None:
        super().__init__(file, question, choices)
        self.file, self.question, self.choices = file, question, tuple(choices)

    def __str__(self) -> str:
        answers = "".join(f"\n  {choice.flags}: {choice.label}" for choice in self.choices)
        return f"{self.file}: {self.question} Nothing was imported. Import it again with one of:{answers}"


def platform_name(platform: str) -> str:
    """The name to show for a key of `PLATFORMS`. Any other name is returned as it is."""
    return PLATFORMS.get(platform, platform)


def in_words(key: str) -> str:
    """A field's key as it reads in a sentence."""
    return key.replace("_", " ")


def beside_spend(row: Mapping[str, Any], measure: str) -> float | None:
    """The figure to divide by spend, or to divide spend by: it leaves out the rows whose cost is blank."""
    value: float | None = row.get(COSTED + measure, row.get(measure))
    return value


@dataclass(frozen=True, slots=True)
class Account:
    """One client's delivery on one platform, in one currency. `combine` adds up several accounts."""

    platform: str
    """A key of `PLATFORMS`, or the name that an import gave."""
    currency: str | None
    client: str | None = None

    def __str__(self) -> str:
        client = f"{self.client}, " if self.client else ""
        return client + platform_name(self.platform) + (f" ({self.currency})" if self.currency else "")


@dataclass(frozen=True, slots=True)
class Column:
    """A column of a file that no field took. A `Query` uses its key as it would a dimension or a measure."""

    key: str
    header: str
    kind: ColumnKind
    """Counts and money add up. A rate, which may also be a bid, a score or a unique count, does not."""
    means: str | None = None
    """The field that it could have been: Leads beside Conversions means "conversions"."""


@dataclass(frozen=True, slots=True)
class Doubt:
    """Something about the data that a reader must know to trust a figure."""

    kind: DoubtKind
    text: str
    measures: tuple[str, ...] = ()
    """Those that it bears on; all of them, if empty."""

    def bears_on(self, measures: Iterable[str]) -> bool:
        """Whether a figure made of `measures` should be shown with this doubt."""
        return not self.measures or not set(self.measures).isdisjoint(measures)


@dataclass(frozen=True, slots=True)
class Rename:
    """An item that goes on under another name."""

    account: Account
    level: str
    old: str
    new: str
    status: Literal["found", "confirmed", "suggested"]
    """Found in the figures, or confirmed or made by hand. One that is only suggested has no effect."""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Report:
    """The rows of one imported file or warehouse table that belong to one account."""

    name: str
    """The file or table, as an answer should cite it."""
    account: Account
    dimensions: frozenset[str]
    measures: frozenset[str]
    daily: bool
    """Each row is one day. Otherwise rows cover longer periods and cannot be cut by day."""
    first_date: date | None
    last_date: date | None
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Which column was taken for what: {"clicks": "Link clicks"}."""
    partial_last_day: bool = False
    """The export was made on its last day, so that day is incomplete."""
    warnings: tuple[str, ...] = ()
    extras: tuple[Column, ...] = ()
    all_columns: bool = True
    """False if it was imported before every column was kept. Importing its file again brings the rest."""
    former_accounts: tuple[Account, ...] = ()
    """Where it counted before it was given its client, or before that was renamed."""
    items: Mapping[str, frozenset[str]] = field(default_factory=dict, hash=False, compare=False, repr=False)
    """For each of its levels, the current names of what it lists."""
    import_id: str = ""
    """The `Imported.id` of its file. Two clients' files may have one name. A warehouse table has none."""


@dataclass(frozen=True, slots=True)
class Entity:
    """An advertiser, campaign, order, line item or creative."""

    account: Account
    level: str
    name: str
    """Its latest name, unique within its account and level. Rows, filters, budgets and goals all use it."""
    id: str | None = None
    aliases: tuple[str, ...] = ()
    """Earlier names and other spellings."""
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The names of the wider entities that it delivered under, by level."""


@dataclass(frozen=True, slots=True)
class Member:
    """An item whose delivery counts against a shared budget. With no level and name, the whole account."""

    account: Account
    level: str = ""
    name: str = ""


@dataclass(frozen=True, slots=True)
class Budget:
    """One budget segment. An entity may have several, one after another. Without an `end` it is open-ended."""

    account: Account
    level: str
    name: str
    amount: float
    start: date | None
    end: date | None
    unit: Literal["spend", "impressions"] = "spend"
    """The measure that uses the budget up."""
    per_day: bool = False
    """The amount is for each day, as in Google Ads, and not for the whole of start to end."""
    pacing: str | None = None
    """"even", "ahead" or "asap", when the source says."""
    source: str = ""
    members: tuple[Member, ...] = ()
    """What shares it, if it is not one entity's. Its level is then "shared", and its name is a label."""
    weekdays: tuple[float, ...] = ()
    """How the plan weighs each day of the week, from Monday. Without them, all days weigh the same."""


@dataclass(frozen=True, slots=True)
class Goal:
    """The target that an entity is judged on. Rates are fractions: a CTR goal of 0.5% is 0.005."""

    account: Account
    level: str
    name: str
    metric: str
    """One of `GOAL_METRICS`."""
    value: float
    source: str = ""


@dataclass(frozen=True, slots=True)
class Query:
    """Sums of `measures` in one account, for each combination of `by`."""

    account: Account
    by: Sequence[str] = ()
    """Dimensions, and "date" for one row a day."""
    where: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """The values to keep, by dimension. Entities go by `Entity.name`, and None is a blank."""
    start: date | None = None
    end: date | None = None
    """Inclusive. With either bound, reports without dates are left out."""
    measures: Sequence[str] = MEASURES
    without: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    """The values to leave out, by dimension."""


@dataclass(frozen=True, slots=True)
class Result:
    """The answer to a `Query`. Each piece of delivery is counted once, however many reports hold it."""

    rows: list[dict[str, Any]]
    """Each holds the `by` keys and every measure asked for, in key order. Days without rows are absent.

    A dimension is None where the report left it blank. A measure is None where it cannot be known: its
    column is missing, reach would have to be added up, or conversions of unlike result types would.
    """
    reports: tuple[Report, ...] = ()
    """The reports that the rows came from."""
    missing: tuple[str, ...] = ()
    """What was asked for and no usable report has. With a dimension or "date" here, there are no rows."""
    notes: tuple[str, ...] = ()
    """The text of each doubt."""
    doubts: tuple[Doubt, ...] = ()


class Source(Protocol):
    """Campaign data to ask about: the local workspace or a warehouse. Safe to share between threads."""

    def accounts(self) -> list[Account]:
        """Every account with delivery."""

    def reports(self) -> list[Report]:
        """Every report, those whose data ends first first."""

    def entities(self) -> list[Entity]:
        """Every entity that a report lists."""

    def budgets(self) -> list[Budget]:
        """The segments in force. One set by hand beats a file's, and a newer file beats an older."""

    def goals(self) -> list[Goal]:
        """The goals in force, at most one for each entity and metric."""

    def aggregate(self, query: Query) -> Result:
        """Sum in the database."""


@dataclass(frozen=True, slots=True)
class ImportOptions:
    """What files do not say about themselves. Each field is a flag of `import`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """Field to header, as in {"spend": "Media Cost"}. An empty header leaves the field out."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    currency: str | None = None
    platform: str | None = None
    advertiser: str | None = None
    year: int | None = None
    period: tuple[date, date] | None = None
    sheet: str | None = None
    encoding: str | None = None
    money: Literal["units", "micros"] | None = None
    client: str | None = None
    overlap: Literal["replace", "keep", "add"] | None = None
    """Where its figures differ from an earlier import's: they replace those, give way, or add to them."""
    renamed: Literal["yes", "no"] | None = None
    """Whether the names that its figures leave in doubt are renames."""
    replaces: str | None = None
    """The id or file name of the import that it corrects, which is removed."""


@dataclass(frozen=True, slots=True)
class Imported:
    """What was read from one file. None stands for what the file does not have."""

    id: str
    file: str
    platform: str
    rows: int
    impressions: float | None
    clicks: float | None
    spend: float | None
    conversions: float | None
    first_date: date | None
    last_date: date | None
    """These two are set only when each row is one day."""
    currency: str | None
    warnings: tuple[str, ...]
    columns: Mapping[str, str]
    reconciled: bool | None
    """Whether the rows add up to the file's own total row; None without one."""
    budgets: int
    """How many budget segments it gave."""
    clients: tuple[str, ...] = ()
    """Whose delivery it holds. Empty if no client is named."""
    renames: tuple[Rename, ...] = ()
    """Those that importing it brought to light."""
    digest: str = ""
    """The SHA-256 of the file as it was given, the same for each table in it. Format 1 did not keep it."""
    notes: tuple[str, ...] = ()
    """How it was matched with other imports. Unlike `warnings`, these ask for nothing to be checked."""
