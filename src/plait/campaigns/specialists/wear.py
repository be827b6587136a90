"""Checking each creative for fatigue, and each group of them for a decline that they share."""

from dataclasses import dataclass, field
from datetime import timedelta

from plait.campaigns.analysis.fatigue import Trend, find_trends, own_trend
from plait.campaigns.analysis.market import Days
from plait.campaigns.analysis.metrics import METRICS, Series, add_up, has_delivered
from plait.campaigns.analysis.significance import discovery_threshold
from plait.campaigns.plan.days import Period
from plait.campaigns.specialists.items import Items
from plait.campaigns.voice import no_column

_OWN_FALL = -0.10
_CTR = METRICS["ctr"]


@dataclass(frozen=True, slots=True)
class Tired:
    name: str
    campaign: str | None
    trend: Trend
    period: Period
    first_week_ctr: float | None
    last_week_ctr: float | None
    active: bool
    money_at_stake: float
    """What four more weeks like the last one would lose to the fall."""


@dataclass(frozen=True, slots=True)
class SharedDecline:
    names: list[str]
    campaign: str | None
    trend: Trend


@dataclass(frozen=True, slots=True)
class FatigueCheck:
    obstacle: str | None = None
    tested: int = 0
    """How many creatives were tested, each against the others or, if it has none, on its own."""
    too_new: list[str] = field(default_factory=list)
    """Those with too few days or clicks."""
    unread: list[str] = field(default_factory=list)
    tired: list[Tired] = field(default_factory=list)
    shared: list[SharedDecline] = field(default_factory=list)


def check_fatigue(items: Items | None) -> FatigueCheck:
    if items is None:
        return FatigueCheck(no_column(["creative"]))
    if items.period is None:
        return FatigueCheck(no_column(["date"]) + " with one row a day")
    if missing := _CTR.missing_from(items.totals):
        return FatigueCheck(no_column(missing))

    by_group: dict[int, dict[str, Days]] = {}
    for name in (name for name in items.memberships if name in items.days):
        days = {day.toordinal(): _CTR.counts(sums) for day, sums in items.days[name].items()}
        by_group.setdefault(items.main_membership(name).group, {})[name] = days
    groups = list(by_group.values())
    trends, together = find_trends(groups)
    p_values = [trend.p_value for trend in (*trends.values(), *together) if trend]
    threshold = discovery_threshold(p_values + [1.0] * len(items.cleared), "fatigue")

    def is_real(trend: Trend | None) -> bool:
        return trend is not None and trend.falls and trend.p_value <= threshold

    wanted = set(items.focus or items.memberships)
    tested = wanted.intersection([*trends, *items.cleared])
    tired, shared = [], []
    for group, whole in zip(groups, together, strict=True):
        # A creative that holds steady while the others improve is not tired.
        falling = [name for name in group if is_real(trends.get(name)) and _own_ctr_falls(group[name])]
        tired += [_tired(items, name, trends[name]) for name in falling if name in wanted]
        if whole and is_real(whole) and not falling and not wanted.isdisjoint(group):
            shared.append(SharedDecline(list(group), _campaign_of(items, list(group)), whole))
        if whole and len(group) == 1:
            tested |= wanted.intersection(group)
    unread = sorted(wanted.intersection(items.unread))
    too_new = [name for name in items.memberships if name in wanted and name not in tested]
    tired.sort(key=lambda each: -each.money_at_stake)
    return FatigueCheck(None, len(tested), sorted(set(too_new) - set(unread)), unread, tired, shared)


def _own_ctr_falls(days: Days) -> bool:
    own = own_trend(days)
    return own is not None and own.change <= _OWN_FALL


def _campaign_of(items: Items, names: list[str]) -> str | None:
    owners = {membership.owner for name in names for membership in items.memberships[name]}
    return owners.pop() if len(owners) == 1 else None


def _tired(items: Items, name: str, trend: Trend) -> Tired:
    series: Series = {day: sums for day, sums in items.days[name].items() if has_delivered(sums)}
    sums = list(series.values())
    first, last = add_up(sums[:7]), add_up(sums[-7:])
    period = Period(min(series), max(series))
    active = period.end >= (items.period or period).end - timedelta(6)
    money = round(4 * last.get("spend", 0.0) * -trend.change, 2)
    return Tired(
        name, _campaign_of(items, [name]), trend, period, _CTR.of(first), _CTR.of(last), active, money
    )
