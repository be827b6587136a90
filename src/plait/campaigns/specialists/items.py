"""Fetching the items of one column, such as line items or creatives, sorted into peer groups."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from plait.campaigns.analysis.comparison import MIN_GAP
from plait.campaigns.analysis.fatigue import MIN_CLICKS
from plait.campaigns.analysis.metrics import METRICS, Row, Series, Sums, add_up, sums_in, weight
from plait.campaigns.plan.days import Period, last_days
from plait.campaigns.reader import Reader, Where
from plait.campaigns.specialists.spec import CannotAnswerError
from plait.campaigns.voice import capital, no_column, noun

USUAL_ITEM_DAYS = 12_000
"""Up to this many items times days, every item is read by day. Beyond it, totals pick those worth reading."""
MOST_ITEM_DAYS = 120_000
_NOISE_DAYS, _FATIGUE_DAYS = 56, 120
_SUSPECT_FALL = 0.05
_MEASURE_METRICS = {"conversion_value": "roas", "conversions": "cpa", "clicks": "ctr"}
_OUTCOMES = ("cpa", "roas", "cvr")


@dataclass(frozen=True, slots=True)
class Yardstick:
    """The metrics of the items under one goal."""

    main: str
    """What they are judged on: the metric asked for, or else the goal's."""
    goal: str
    """No verdict may go against this one."""
    backup: str | None = None
    """May settle a gap that `main` shows and cannot confirm."""

    @property
    def keys(self) -> set[str]:
        return {self.main, self.goal, self.backup or self.main}


@dataclass(frozen=True, slots=True)
class Membership:
    """An item's delivery in one campaign and channel."""

    owner: str | None
    channel: str | None
    goal: str
    group: int
    sums: Sums


@dataclass(frozen=True, slots=True)
class Items:
    dimension: str
    memberships: dict[str, list[Membership]]
    totals: Sums
    yardsticks: dict[str, Yardstick]
    """By the goal metric of the campaign, which is "" if it has none."""
    focus: list[str] | None
    """The items asked about, if not all are."""
    period: Period | None = None
    """The days of the totals. None without daily rows."""
    days: dict[str, Series] = field(default_factory=dict)
    cleared: list[str] = field(default_factory=list)
    """Not read by day, because their totals already rule out a finding."""
    unread: list[str] = field(default_factory=list)
    """Not read by day, because there are too many."""

    def main_membership(self, name: str) -> Membership:
        return max(self.memberships[name], key=lambda membership: weight(membership.sums))


def fetch_items(reader: Reader, dimension: str, asked_metrics: Sequence[str]) -> Items:
    """The totals of each item in each peer group, and its sums by day."""
    if not reader.has(dimension):
        raise CannotAnswerError(no_column([dimension]) + (" for this campaign" if reader.where else ""))
    # An item that is asked about by name is judged against the others under its campaign.
    where = dict(reader.where)
    focus = where.pop(dimension, None)
    unit = reader.unit(dimension)
    if focus and unit and not where:
        entities = [
            reader.entities[dimension, name] for name in focus if (dimension, name) in reader.entities
        ]
        owners = {owner for entity in entities for owner in entity.parents.get(unit, ())}
        where = {unit: sorted(owners)} if owners else {}
    channel = "channel" if reader.has(dimension, "channel", *filter(None, [unit])) else None

    goals = _goal_metrics(reader, unit)
    usable = _usable_metrics(reader, dimension, where)
    asked = _asked_metric(reader, dimension, asked_metrics, usable)
    yardsticks = {goal: _yardstick(dimension, goal, asked, usable) for goal in ("", *goals.values())}
    keys = {key for yardstick in yardsticks.values() for key in yardstick.keys}
    needed = sorted({"spend", "impressions", "clicks"}.union(*map(_columns, keys)))
    along = "size" if dimension == "creative" else None
    rows = reader.rows([unit, channel, dimension], None, where, sorted({*needed, "conversions"}), along)
    if not rows:
        raise CannotAnswerError(reader.why_empty())
    memberships = _memberships(rows, dimension, unit, goals)
    if not memberships:
        raise CannotAnswerError(f"the {noun(dimension)} column is blank")
    chosen = None if focus is None else list(focus)
    period = reader.period()
    if not (period and reader.has(dimension, "date")):
        return Items(dimension, memberships, add_up(rows), yardsticks, chosen)

    # Eight weeks measure daily noise, even for a shorter period. Fatigue may take longer to show.
    longest = min(period.days, _FATIGUE_DAYS, USUAL_ITEM_DAYS // len(memberships))
    window = last_days(max(_NOISE_DAYS, longest if dimension in ("creative", "size") else 0), period.end)
    window = Period(max(window.start, min(r.first_date or window.start for r in reader.used)), window.end)
    names = sorted(memberships, key=lambda name: -sum(weight(each.sums) for each in memberships[name]))
    cleared: list[str] = []
    unread: list[str] = []
    if len(names) * window.days > USUAL_ITEM_DAYS:
        suspects = _far_from_peers(memberships, yardsticks).union(focus or ())
        if dimension == "creative":
            suspects |= _falling(reader, window, where)
        names.sort(key=lambda name: name not in suspects)
        count = min(max(len(suspects), USUAL_ITEM_DAYS // window.days), MOST_ITEM_DAYS // window.days)
        cleared = [name for name in names[count:] if name not in suspects]
        unread = [name for name in names[count:] if name in suspects]
        where = {**where, dimension: names[:count]}
    if len(names) * window.days > USUAL_ITEM_DAYS // 3:
        along = None
    days = series_of(reader.rows([dimension, "date"], window, where, needed, along), dimension)
    return Items(dimension, memberships, add_up(rows), yardsticks, chosen, period, days, cleared, unread)


def series_of(rows: Iterable[Row], column: str | None) -> dict[str, Series]:
    """Daily rows by the name in `column`. With no column, or a blank in it, the name is ""."""
    series: dict[str, Series] = defaultdict(dict)
    for row in sorted((row for row in rows if row["date"]), key=lambda row: row["date"]):
        series[(row[column] if column else None) or ""][date.fromisoformat(str(row["date"]))] = sums_in(row)
    return dict(series)


def _goal_metrics(reader: Reader, unit: str | None) -> dict[str | None, str]:
    """Each campaign's goal metric. Of several, an outcome counts before a price or a rate."""
    goals = sorted(reader.goals(), key=lambda goal: goal.metric in _OUTCOMES)
    metrics: dict[str | None, str] = {}
    for goal in goals:
        if goal.level == (unit or ""):
            metrics[goal.name or None] = goal.metric
    for goal in (goal for goal in goals if unit and goal.level != unit):
        for (level, name), entity in reader.entities.items():
            if level == unit and goal.name in entity.parents.get(goal.level, ()):
                metrics.setdefault(name, goal.metric)
    return metrics


def _usable_metrics(reader: Reader, dimension: str, where: Where) -> list[str]:
    usable = [key for key, each in METRICS.items() if reader.has(dimension, each.numerator, each.denominator)]
    if any("result_type" in report.dimensions for report in reader.reports):
        whole = reader.rows([], None, where, ["conversions"])
        if "conversions" not in add_up(whole):  # Unlike kinds of result cannot be compared.
            usable = [key for key in usable if key not in ("cpa", "cvr")]
    return usable


def _columns(key: str) -> set[str]:
    # Revenue is tested as the conversions behind it, since money is not a count.
    return {METRICS[key].numerator, METRICS[key].denominator, *(["conversions"] if key == "roas" else [])}


def _asked_metric(reader: Reader, dimension: str, words: Sequence[str], usable: Sequence[str]) -> str | None:
    asked = [key for word in words if (key := _MEASURE_METRICS.get(word, word)) in METRICS]
    for key in (key for key in asked if key not in usable):
        missing = [name for name in sorted(_columns(key)) if not reader.has(dimension, name)]
        why = no_column(missing) if missing else "the results are of unlike kinds"
        reader.shortfalls.append(f"{capital(noun(key))} cannot be given: {why}.")
    return next((key for key in asked if key in usable), None)


def _yardstick(dimension: str, goal: str, asked: str | None, usable: Sequence[str]) -> Yardstick:
    aim = next((key for key in (goal, "cpa", "ctr", "cpm", *usable) if key in usable), None)
    if aim is None:
        raise CannotAnswerError(f"the data has no two measures by {noun(dimension)} that make a rate")
    if asked:
        return Yardstick(asked, aim if goal or aim in _OUTCOMES else asked)
    if aim == "cpm" and dimension in ("creative", "size") and "ctr" in usable:
        return Yardstick("ctr", aim)  # The auction sets the price; a creative answers for the response.
    # Clicks say something about conversions, and nothing about a reach or video buy.
    return Yardstick(aim, aim, "ctr" if aim in _OUTCOMES and "ctr" in usable else None)


def _memberships(
    rows: Sequence[Row], dimension: str, unit: str | None, goals: Mapping[str | None, str]
) -> dict[str, list[Membership]]:
    """A peer group is a campaign and channel, or for an item that is alone there, its channel and goal."""
    named = [(row, row[unit] if unit else None, row.get("channel")) for row in rows if row[dimension]]
    sizes = Counter((owner, channel) for _, owner, channel in named)
    numbers: dict[object, int] = {}
    memberships = defaultdict(list)
    for row, owner, channel in named:
        goal = goals.get(owner, "")
        key = (owner, channel) if sizes[owner, channel] > 1 else (None, channel, goal)
        group = numbers.setdefault(key, len(numbers))
        memberships[row[dimension]].append(Membership(owner, channel, goal, group, sums_in(row)))
    return dict(memberships)


def _far_from_peers(
    memberships: Mapping[str, list[Membership]], yardsticks: Mapping[str, Yardstick]
) -> set[str]:
    """An item that chance alone explains cannot become a finding once daily noise is allowed for too."""
    members: dict[int, list[Sums]] = defaultdict(list)
    for membership in (each for own in memberships.values() for each in own):
        members[membership.group].append(membership.sums)
    totals = {group: add_up(sums) for group, sums in members.items()}
    suspects = set()
    for name, own in memberships.items():
        for key in set().union(*(yardsticks[each.goal].keys for each in own)):
            observed = expected = 0.0
            for membership in own:
                events, exposure = METRICS[key].counts(membership.sums)
                all_events, all_exposure = METRICS[key].counts(totals[membership.group])
                if all_exposure > exposure:
                    observed += events
                    expected += max(0.0, exposure * (all_events - events) / (all_exposure - exposure))
            if abs(observed - expected) > max(
                2.5 * min(observed, expected) ** 0.5, 0.9 * MIN_GAP * expected, 4
            ):
                suspects.add(name)
    return suspects


def _falling(reader: Reader, window: Period, where: Where) -> set[str]:
    """The creatives whose CTR in the last quarter or half of `window` may be below what it was before."""
    if window.days < 4:
        return set()
    starts = [window.start, *(window.end - timedelta(window.days // parts - 1) for parts in (2, 4))]
    ctr = METRICS["ctr"]
    whole, *tails = (
        {
            row["creative"]: ctr.counts(row)
            for row in reader.rows(["creative"], Period(start, window.end), where, ["clicks", "impressions"])
        }
        for start in starts
    )
    falling = set()
    for name, (clicks, impressions) in whole.items():
        # One that ran only on one side of both cuts has not been compared with itself.
        splits = [tail[name] for tail in tails if name in tail and 0 < tail[name][1] < impressions]
        has_fallen = any(
            late / shown < (1 - _SUSPECT_FALL) * (clicks - late) / (impressions - shown)
            for late, shown in splits
        )
        if clicks >= MIN_CLICKS and (has_fallen or not splits):
            falling.add(name)
    return falling
