"""Judging each item of a column against its peers, for audiences and creatives."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from datetime import timedelta

from plait.campaigns.analysis.comparison import Item, compare
from plait.campaigns.analysis.metrics import (
    METRICS,
    Metric,
    add_up,
    events_scale,
    has_delivered,
    weight,
    with_ratios,
)
from plait.campaigns.analysis.noise import Counts
from plait.campaigns.analysis.significance import Family, discovery_threshold
from plait.campaigns.analysis.verdicts import Gap, Kind, Verdict, decide
from plait.campaigns.specialists.items import Items, Yardstick
from plait.campaigns.specialists.spec import confidence
from plait.campaigns.state import Record
from plait.campaigns.voice import Voice
from plait.campaigns.wording import peers as wording
from plait.campaigns.wording.advice import Issue

_RECENT = timedelta(6)


class _Contest:
    """The items of one column, tested. Verdicts wait until the bar for all tests is known."""

    def __init__(self, items: Items) -> None:
        self.items = items
        self.yardsticks: dict[str, Yardstick] = {
            name: items.yardsticks[items.main_membership(name).goal] for name in items.memberships
        }
        keys = set().union(*(yardstick.keys for yardstick in self.yardsticks.values()))
        self.gaps = {key: dict(self._gaps(METRICS[key])) for key in keys}
        self.group_sizes = Counter(
            group for own in items.memberships.values() for group in {each.group for each in own}
        )
        self.without_days = {*items.cleared, *items.unread}

    def _gaps(self, metric: Metric) -> Iterator[tuple[str, Gap]]:
        scale = events_scale(metric, self.items.totals)
        entrants = []
        for name, memberships in self.items.memberships.items():
            groups: dict[Hashable, Counts] = {}
            for membership in (each for each in memberships if metric.events in each.sums):
                (events, exposure), (x, n) = (
                    metric.counts(membership.sums),
                    groups.get(membership.group, (0, 0)),
                )
                groups[membership.group] = (x + events * scale, n + exposure)
            counts = {
                day.toordinal(): metric.counts(sums) for day, sums in self.items.days.get(name, {}).items()
            }
            entrants.append(Item(groups, {day: (x * scale, n) for day, (x, n) in counts.items()}))
        since = self.items.period.start.toordinal() if self.items.period else 0
        all_events, all_exposure = metric.counts(self.items.totals)
        for name, test in zip(self.items.memberships, compare(entrants, since), strict=True):
            if test:
                value, peers, low, high = (
                    metric.from_rate(rate / scale) if rate < math.inf else None
                    for rate in (test.rate, test.peer_rate, *test.interval)
                )
                interval = (high, low) if metric.is_cost else (low, high)
                against_all = test.rate * all_exposure / (all_events * scale) if all_events else 1.0
                yield name, Gap(metric.key, test, value, peers, interval, against_all)

    def p_values(self) -> Iterator[float]:
        for name, yardstick in self.yardsticks.items():
            for key in filter(None, (yardstick.main, yardstick.backup)):
                if (gap := self.gaps[key].get(name)) and gap.test.p_value is not None:
                    yield 1.0 if name in self.without_days else gap.test.p_value

    def verdicts(self, threshold: float) -> list[Verdict]:
        """Largest first."""
        wanted = set(self.items.focus or self.items.memberships)
        verdicts = [self._verdict(name, threshold) for name in self.items.memberships if name in wanted]
        return sorted(verdicts, key=lambda verdict: weight(verdict.sums), reverse=True)

    def _verdict(self, name: str, threshold: float) -> Verdict:
        items, yardstick = self.items, self.yardsticks[name]
        main, goal = self.gaps[yardstick.main].get(name), self.gaps[yardstick.goal].get(name)
        backup = self.gaps[yardstick.backup].get(name) if yardstick.backup else None
        memberships = items.memberships[name]
        kind: Kind = (
            "too_little_data" if any(self.group_sizes[p.group] > 1 for p in memberships) else "no_peers"
        )
        deciding = None
        if main:
            # Without its days, an item's own noise might explain any gap.
            kind, deciding = decide(main, backup, goal, -1 if name in self.without_days else threshold)
        if name in self.without_days and name in items.unread:
            kind = "not_tested"
        active = True
        if items.period and name not in self.without_days:
            since = items.period.end - _RECENT
            active = any(
                has_delivered(sums) for day, sums in items.days.get(name, {}).items() if day >= since
            )
        owners = {membership.owner for membership in memberships}
        return Verdict(
            name,
            items.dimension,
            kind,
            add_up(membership.sums for membership in memberships),
            yardstick.main,
            main,
            deciding,
            goal,
            campaign=next(iter(owners)) if len(owners) == 1 else None,
            campaigns=len(owners - {None}),
            channel=items.main_membership(name).channel,
            active=active,
        )


def judge(columns: Sequence[Items], family: Family) -> list[Verdict]:
    """Every item's verdict, all held to one bar."""
    contests = [_Contest(items) for items in columns]
    threshold = discovery_threshold([p for contest in contests for p in contest.p_values()], family)
    return [verdict for contest in contests for verdict in contest.verdicts(threshold)]


def performers(verdicts: Sequence[Verdict], kind: Kind) -> list[Verdict]:
    """The strongest or the weakest first."""
    found = [verdict for verdict in verdicts if verdict.kind == kind]
    return sorted(found, key=lambda verdict: verdict.score, reverse=kind == "top")


def weak_performers(verdicts: Sequence[Verdict], voice: Voice) -> list[Issue]:
    def place(verdict: Verdict) -> tuple[str | None, ...]:
        return verdict.dimension, verdict.campaign, verdict.channel, verdict.metric

    rivals = {place(each): each.name for each in reversed(performers(verdicts, "top")) if each.active}
    return [
        wording.advise(verdict, rivals.get(place(verdict)), voice)
        for verdict in performers(verdicts, "bottom")
        if verdict.active
    ]


def shared_fields(columns: Sequence[Items], verdicts: Sequence[Verdict]) -> Record:
    """The documented fields that audiences and creatives share."""
    return {
        "top_performers": [record_of(verdict) for verdict in performers(verdicts, "top")],
        "bottom_performers": [record_of(verdict) for verdict in performers(verdicts, "bottom")],
        "summary_metrics": with_ratios(columns[0].totals),
    }


def confidence_in(columns: Sequence[Items], verdicts: Sequence[Verdict]) -> float:
    tested = [each for each in verdicts if each.deciding and each.deciding.test.p_value is not None]
    share = sum(weight(each.sums) for each in tested) / (sum(weight(each.sums) for each in verdicts) or 1)
    return confidence(len({day for series in columns[0].days.values() for day in series}), 14, share)


def caveats_on(columns: Sequence[Items], verdicts: Sequence[Verdict]) -> list[str]:
    return wording.caveats(verdicts, has_days=all(items.period for items in columns))


def record_of(verdict: Verdict) -> Record:
    """An item as the state's fields hold it."""
    record = with_ratios(verdict.sums) | {
        "name": verdict.name,
        "dimension": verdict.dimension,
        "campaign": verdict.campaign,
        "campaigns": verdict.campaigns,
        "channel": verdict.channel,
        "active": verdict.active,
        "metric": verdict.metric,
        "main_metric": verdict.main_metric,
        "verdict": verdict.kind,
    }
    gap = verdict.deciding
    if gap is None or gap.test.p_value is None:
        return record
    return record | {
        "value": gap.value,
        "peer_value": gap.peer_value,
        "interval": list(gap.interval),
        "p_value": gap.test.p_value,
        "lift": gap.test.lift,
        "score": verdict.score,
        "money_at_stake": verdict.money_at_stake,
    }
