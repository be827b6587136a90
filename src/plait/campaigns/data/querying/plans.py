"""Budgets and goals, read off the rows that repeat them, and which of them replace which.

In the data package a plan is what a media plan holds, a budget or a goal. It is never the plan of a question.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from operator import itemgetter
from typing import Any, TypeVar

from plait.campaigns.data.model import BY_HAND, RATE_METRICS, Account, Budget, Goal
from plait.campaigns.data.querying.days import Span
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.tables import (
    BUDGET_AMOUNTS,
    GOAL_VALUES,
    NAME_FIELDS,
    PLAN_DATES,
    PLAN_FIELDS,
    TARGETS,
)
from plait.campaigns.data.vocabulary import word_meaning

SHARED = "shared"
"""The level of a budget that has members."""
WHOLE_ACCOUNT = "Whole account"
_NO_END = date(2037, 1, 1)
"""Platforms write "no end date" as a day in 2037, 2099 or 9999."""
_DAY = timedelta(1)

PlanT = TypeVar("PlanT", Budget, Goal)


@dataclass(frozen=True)
class Stated:
    """A budget or goal as its source names it, before that name is matched with delivery."""

    plan: Budget | Goal
    id: str | None = None
    pool: str | None = None
    """The budget's own name. Campaigns that give the same one share it."""
    seen: Span | None = None
    """The first and last day of the rows that state it."""


def stated_in(part: Part) -> Iterator[tuple[Stated, Mapping[str, Any]]]:
    """Each budget and goal in `part` with a row that states it, oldest first."""
    table, account = part.table, Account(part.table.platform or "table", part.currency, part.client)
    for fields, hint, read in (
        (BUDGET_AMOUNTS, table.budget_level, _budgets),
        (GOAL_VALUES, table.goal_level, _goals),
    ):
        if not (level := _level(part, [name for name in fields if name in table.fields], hint)):
            continue
        for member, seen in _statements(part, level):
            id = member.get(f"{level}_id")
            if name := WHOLE_ACCOUNT if level == SHARED else member.get(level) or id:
                pool = str(member.get("budget_name") or "").strip(" -") or None
                for plan in read(member, account, level, name, table.name):
                    yield Stated(plan, id, pool, seen), member


def _statements(part: Part, level: str) -> Iterable[tuple[Mapping[str, Any], Span | None]]:
    """One row for each plan of each holder. A plan is repeated for all of its holder's many parts."""
    wanted = ("advertiser", level, f"{level}_id", *PLAN_FIELDS)
    stating = itemgetter(*(name for name in wanted if name in part.table.fields))
    found: dict[object, tuple[Mapping[str, Any], Span | None]] = {}
    for member in part.members_by(wanted):
        key, first = stating(member), member.get("first_seen")
        _, before = found.pop(key, (None, None))
        if first and part.table.daily:
            found[key] = member, (min(first, before[0]) if before else first, member["last_seen"])
        else:
            found[key] = member, before
    return found.values()


def budget_key(budget: Budget) -> str:
    """Tells a segment from all others in force, and stays the same when only its amount is changed."""
    identity = (str(budget.account), budget.level, budget.name, budget.unit, budget.start, budget.end)
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]


def open_ended(end: date | None) -> date | None:
    return None if end is None or end >= _NO_END else end


def in_force(plans: Iterable[PlanT]) -> list[PlanT]:
    """Later plans replace the earlier ones that they clash with."""
    kept: dict[tuple[Account, str, str], list[PlanT]] = defaultdict(list)
    for plan in plans:
        own = kept[plan.account, plan.level, plan.name]
        if not any(_outranks(earlier, plan) for earlier in own):
            own[:] = [rest for earlier in own for rest in left_by(earlier, plan)]
            own.append(plan)
    return sorted(
        (plan for group in kept.values() for plan in group),
        key=lambda plan: (plan.name, getattr(plan, "start", None) or date.min),
    )


def clash(one: Budget | Goal, other: Budget | Goal) -> bool:
    """Whether two plans of one entity cannot both hold."""
    if isinstance(one, Goal) or isinstance(other, Goal):
        return isinstance(one, Goal) and isinstance(other, Goal) and one.metric == other.metric
    start = max(one.start or date.min, other.start or date.min)
    return one.unit == other.unit and start <= min(one.end or date.max, other.end or date.max)


def left_by(earlier: PlanT, later: PlanT) -> list[PlanT]:
    """What still holds of `earlier`. A total cannot be cut, but a daily amount holds on the other days."""
    if not clash(earlier, later):
        return [earlier]
    if not (isinstance(earlier, Budget) and isinstance(later, Budget) and earlier.per_day):
        return []
    rest = []
    if later.start and later.start > (earlier.start or date.min):
        rest.append(replace(earlier, end=later.start - _DAY))
    if later.end and later.end < (earlier.end or date.max):
        rest.append(replace(earlier, start=later.end + _DAY))
    return rest


def _outranks(earlier: Budget | Goal, later: Budget | Goal) -> bool:
    """A total with no dates cannot be paced, so it does not push out a flight that can."""
    if not (isinstance(earlier, Budget) and isinstance(later, Budget) and clash(earlier, later)):
        return False
    is_undated = not (later.per_day or later.start or later.end)
    return is_undated and later.source != BY_HAND and bool(earlier.start)


def _level(part: Part, fields: Sequence[str], hint: str | None) -> str | None:
    """Whose figures they are: the header's word, or else the widest holder that has one figure at a time."""
    if not fields or hint:
        return hint if fields and hint and part.table.has(hint) else None
    holders = [level for level in BUDGET_HOLDERS if part.table.has(level)]
    if not holders and part.table.measures and fields[0] in BUDGET_AMOUNTS:
        holders = [SHARED]  # A report that names nothing can only be giving the account's budget.
    return next((level for level in holders if _one_each(part, fields, level)), None)


def _one_each(part: Part, fields: Sequence[str], level: str) -> bool:
    names = [name for name in NAME_FIELDS if name in part.table.fields]
    stating = [
        (tuple([member[name] for name in names]), figure, member)
        for member in part.members
        if any(figure := tuple([member[name] for name in fields]))
    ]
    figures = Counter(item for item, _ in {(item, figure) for item, figure, _ in stating})
    spans = []
    for item, figure, member in stating:
        holder = member.get(f"{level}_id") or spelling(member.get(level) or "")
        key = (member.get("advertiser"), holder, *(member.get(name) for name in PLAN_DATES))
        first, last = member.get("first_seen") or date.min, member.get("last_seen") or date.max
        # A figure that changes may change back, so it is known to hold only on its first and last day.
        known = [(first, first), (last, last)] if figures[item] > 1 else [(first, last)]
        spans += [(start, end, key, figure) for start, end in known]
    latest: dict[object, tuple[object, date]] = {}
    for start, end, key, figure in sorted(spans, key=itemgetter(0)):
        before, until = latest.get(key, (figure, date.min))
        if before != figure and start <= until:
            return False
        latest[key] = (figure, max(until, end))
    return True


def _budgets(
    row: Mapping[str, Any], account: Account, level: str, name: str, source: str
) -> Iterator[Budget]:
    kind = word_meaning("budget_type", row.get("budget_type"))
    for column in BUDGET_AMOUNTS:
        if (row.get(column) or 0) > 0:
            yield Budget(
                account,
                level,
                name,
                float(row[column]),
                row.get("budget_start"),
                open_ended(row.get("budget_end")),
                unit="impressions" if "impression_budget" in (column, kind) else "spend",
                per_day=column == "daily_budget" or (column, kind) == ("budget", "daily_budget"),
                pacing=word_meaning("pacing", row.get("pacing")),
                source=source,
            )
            return


def _goals(row: Mapping[str, Any], account: Account, level: str, name: str, source: str) -> Iterator[Goal]:
    values = {column.removeprefix("target_"): row.get(column) for column in TARGETS}
    if metric := word_meaning("goal_type", row.get("goal_type")):
        values[metric] = row.get("goal_value") or values.get(metric)
    for metric, value in values.items():
        if value and (number := _goal_value(metric, str(value))) > 0:
            yield Goal(account, level, name, metric, number, source)


def _goal_value(metric: str, text: str) -> float:
    """Rates are mostly given in percent, with the sign or without: a bare CTR goal of 0.1 is not 10%."""
    value = float(text.removesuffix("%"))
    bare_percent = value >= 0.05 if metric == "ctr" else metric in RATE_METRICS and value > 1
    return value / 100 if bare_percent or text.endswith("%") else value
