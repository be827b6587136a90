"""Setting, changing and removing the budgets and goals of a workspace by hand."""

import difflib
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date, timedelta
from typing import Literal

from plait.campaigns.data.manifest import Contents
from plait.campaigns.data.model import BY_HAND, GOAL_METRICS, Account, Budget, DataError, Entity, Goal, Member
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS
from plait.campaigns.data.querying.plan_book import PlanBook
from plait.campaigns.data.querying.plans import SHARED, PlanT, Stated, clash, left_by, open_ended
from plait.campaigns.data.querying.source import SqlSource

PACINGS = ("even", "ahead", "asap")
_MOST_NAMED = 10

Stored = list[tuple[PlanT, str | None]]
"""Plans set by hand, each with its entity's id if that has one."""


class Budgeting(SqlSource):
    """The part of a workspace that edits plans. What is set here beats what files say."""

    @abstractmethod
    def _editing(self) -> AbstractContextManager[Contents]:
        """The manifest's contents, saved when the block ends."""

    def set_budget(
        self,
        name: str,
        amount: float,
        start: date | None = None,
        end: date | None = None,
        *,
        unit: Literal["spend", "impressions"] = "spend",
        per_day: bool = False,
        pacing: str | None = None,
        weekdays: Sequence[float] | None = None,
        covers: Sequence[str | Account] = (),
        account: Account | Sequence[Account] | None = None,
    ) -> Budget:
        """Give `name` a budget segment, in place of any that shares a day with it.

        `name` is an item, a shared budget or an account. With `covers`, it is the label of a budget that
        those items and accounts share. Names are looked for in `account`, or else everywhere.
        Dates, pacing and weekdays that are not given are those of the segment that is being changed.
        A start with no end makes a new segment open-ended, as does an end of `date.max`.
        """
        among = self._among(account)
        holder = self._shared(name, covers, among) if covers else self._holder(name, among)
        own = [budget for budget in self.budgets() if _same_holder(budget, holder)]
        old = self._segment_meant([budget for budget in own if budget.unit == unit] or own, start, end)
        if old and not per_day and not old.per_day:
            start, end = start or old.start, end or old.end
        budget = replace(
            holder,
            amount=amount,
            start=start,
            end=open_ended(end),
            unit=unit,
            per_day=per_day,
            pacing=pacing or (own[-1].pacing if own else None),
            weekdays=tuple(weekdays) if weekdays is not None else own[-1].weekdays if own else (),
        )
        _check(budget)
        book = self._snapshot().plans
        with self._editing() as contents:
            contents.budgets = [*_without(book, contents.budgets, budget), (budget, self._id_of(budget))]
        return budget

    def budgets_of(self, name: str, *, account: Account | Sequence[Account] | None = None) -> list[Budget]:
        """The segments of an item, a shared budget or an account."""
        holder = self._holder(name, self._among(account))
        return [budget for budget in self.budgets() if _same_holder(budget, holder)]

    def replace_budget(self, old: Budget, new: Budget) -> Budget:
        """Change the one segment `old`. It is refused if `new` would push out another."""
        new = replace(new, end=open_ended(new.end), source=BY_HAND)
        _check(new)
        for other in self._others(old):
            if _same_holder(other, new) and clash(other, new):
                raise DataError(
                    f"{new.name!r} already has a budget {_days(other)}, and the two would overlap. "
                    "Change the dates, or remove that one first."
                )
        self._swap(old, new)
        return new

    def remove_budget(self, budget: Budget) -> None:
        """Remove one segment, whether it was set by hand or a file gave it. `unset` brings a file's back."""
        self._others(budget)
        self._swap(budget, None)

    def set_goal(
        self, name: str, metric: str, value: float, *, account: Account | Sequence[Account] | None = None
    ) -> Goal:
        """Give the entity `name` a goal. Rates are fractions."""
        if metric not in GOAL_METRICS:
            raise DataError(f"There is no goal metric {metric!r}. Choose from: {', '.join(GOAL_METRICS)}.")
        _check_positive(value, "A goal")
        entity = self._entity(name, self._among(account))
        goal = Goal(entity.account, entity.level, entity.name, metric, value, BY_HAND)
        book = self._snapshot().plans
        with self._editing() as contents:
            contents.goals = [*_without(book, contents.goals, goal), (goal, entity.id)]
        return goal

    def unset(self, name: str, *, account: Account | Sequence[Account] | None = None) -> int:
        """Forget the budgets and goals set by hand for `name`, and say how many there were."""
        holder, book = self._holder(name, self._among(account)), self._snapshot().plans

        def others(stored: Stored[PlanT]) -> Stored[PlanT]:
            return [pair for pair in stored if not _same_holder(book.current(Stated(*pair)), holder)]

        with self._editing() as contents:
            before = len(contents.budgets) + len(contents.goals)
            contents.budgets, contents.goals = others(contents.budgets), others(contents.goals)
        return before - len(contents.budgets) - len(contents.goals)

    def _others(self, budget: Budget) -> list[Budget]:
        budgets = self.budgets()
        if budget not in budgets:
            raise DataError(f"The budget of {budget.name!r} has been changed or removed since. Look again.")
        return [other for other in budgets if other != budget]

    def _swap(self, old: Budget, new: Budget | None) -> None:
        book, id = self._snapshot().plans, self._id_of(old)
        on_file = [each for each in book.budgets_on_file if _same_holder(each, old) and clash(each, old)]
        with self._editing() as contents:
            contents.budgets = _without(book, contents.budgets, old)
            if on_file:  # Left as it is, the file's budget would show through.
                contents.budgets.append((replace(old, amount=0, source=BY_HAND), id))
            if new:
                contents.budgets.append((new, id))

    def _segment_meant(self, own: Sequence[Budget], start: date | None, end: date | None) -> Budget | None:
        """The segment that holds the one date given, or with none, the one that runs on the data's last day."""
        dated = [budget for budget in own if budget.start]
        if not dated or (start and end):
            return None
        reports = [report for report in self.reports() if report.account == dated[0].account]
        day = start or end or max((report.last_date or date.min for report in reports), default=date.min)
        running = [each for each in dated if (each.start or day) <= day <= (each.end or day)]
        if running or start:
            return running[-1] if running else None
        begun = [each for each in dated if (each.start or day) <= day]
        return begun[-1] if end and begun else dated[-1]

    def _among(self, account: Account | Sequence[Account] | None) -> Sequence[Account]:
        if account is None:
            return self.accounts()
        return [account] if isinstance(account, Account) else account

    def _holder(self, name: str, among: Sequence[Account]) -> Budget:
        """An empty budget of what `name` means."""
        book = self._snapshot().plans
        shared = {
            (budget.account, budget.name): budget
            for budget in (*book.budgets_on_file, *book.budgets)
            if budget.members and budget.account in among and spelling(budget.name) == spelling(name)
        }
        named = {f"{account}: {label}": budget for (account, label), budget in shared.items()}
        if len(named) > 1:
            raise DataError(f"{name!r} is a shared budget in several accounts: {'; '.join(named)}.")
        for budget in named.values():
            return _empty(budget.name, budget.members)
        members = self._members(name, among)
        if members[0].level:
            return Budget(
                members[0].account, members[0].level, members[0].name, 0, None, None, source=BY_HAND
            )
        return self._shared(name, [member.account for member in members], among)

    def _shared(self, label: str, covers: Sequence[str | Account], among: Sequence[Account]) -> Budget:
        if not label.strip():
            raise DataError("A shared budget needs a name.")
        members = list(dict.fromkeys(member for each in covers for member in self._members(each, among)))
        if len(currencies := {member.account.currency or "unnamed" for member in members}) > 1:
            raise DataError(f"One budget cannot cover several currencies ({', '.join(sorted(currencies))}).")
        if len(clients := {member.account.client or "none named" for member in members}) > 1:
            raise DataError(f"One budget cannot cover several clients ({', '.join(sorted(clients))}).")
        parents = {Member(e.account, e.level, e.name): e.parents for e in self.entities()}
        for member in members:
            wider = [Member(member.account)] if member.level else []
            for level, names in parents.get(member, {}).items():
                wider += [Member(member.account, level, name) for name in names]
            if holder := next((each for each in wider if each in members), None):
                raise DataError(
                    f"{member.name!r} is part of {holder.name or str(holder.account)!r}, so its spend would "
                    "count twice. Leave one of them out."
                )
        return _empty(label.strip(), tuple(members))

    def _members(self, named: str | Account, among: Sequence[Account]) -> list[Member]:
        if isinstance(named, Account):
            return [Member(named)]
        wanted = spelling(named)
        is_an_item = any(spelling(e.name) == wanted for e in self.entities() if e.account in among)
        accounts = [account for account in among if wanted in map(spelling, _names_of(account))]
        if wanted in ("account", "whole account", "all") and not is_an_item:
            accounts = list(among)
        if accounts and not is_an_item:
            return [Member(account) for account in accounts]
        entity = self._entity(named, among)
        return [Member(entity.account, entity.level, entity.name)]

    def _entity(self, name: str, among: Sequence[Account]) -> Entity:
        """The entity with this id, this name or this in its name. Budget holders come before their parts."""
        wanted, entities = spelling(name), [entity for entity in self.entities() if entity.account in among]
        tests: tuple[Callable[[Entity], object], ...] = (
            lambda entity: name in (entity.id, entity.name, f"{entity.account}: {entity.name}"),
            lambda entity: any(wanted == spelling(known) for known in (entity.name, *entity.aliases)),
            lambda entity: wanted and wanted in spelling(entity.name),
        )
        for matches in tests:
            found = [entity for entity in entities if matches(entity)]
            for level in BUDGET_HOLDERS:
                if any(entity.level == level for entity in found):
                    # One platform's orders are another's campaigns, so a namesake there is as likely meant.
                    own = {entity.account for entity in found if entity.level == level}
                    rivals = [e for e in found if e.level in BUDGET_HOLDERS[:2] and e.account not in own]
                    return _only(name, [entity for entity in found if entity.level == level] + rivals)
        near = difflib.get_close_matches(name, [entity.name for entity in entities], 3)
        hint = (
            f"Did you mean {' or '.join(map(repr, near))}?" if near else "Import a report that has it first."
        )
        raise DataError(f"Nothing imported is called {name!r}. {hint}")

    def _id_of(self, budget: Budget) -> str | None:
        holder = (budget.account, budget.level, budget.name)
        return next((e.id for e in self.entities() if (e.account, e.level, e.name) == holder), None)


def _only(name: str, found: Sequence[Entity]) -> Entity:
    if len(found) == 1:
        return found[0]
    several = len({entity.account for entity in found}) > 1
    names = [f"{entity.account}: {entity.name}" if several else entity.name for entity in found]
    raise DataError(
        f"{name!r} matches {len(found)} names. Give one: {', '.join(map(repr, names[:_MOST_NAMED]))}."
    )


def _names_of(account: Account) -> list[str]:
    bare = replace(account, currency=None)
    names = [str(account), str(bare), str(replace(bare, client=None)), account.platform]
    return [*names, account.client] if account.client else names


def _empty(label: str, members: tuple[Member, ...]) -> Budget:
    return Budget(members[0].account, SHARED, label, 0, None, None, source=BY_HAND, members=members)


def _same_holder(plan: Budget | Goal | None, other: Budget | Goal) -> bool:
    return plan is not None and (plan.account, plan.level, plan.name) == (
        other.account,
        other.level,
        other.name,
    )


def _without(book: PlanBook, stored: Stored[PlanT], new: PlanT) -> Stored[PlanT]:
    """`stored`, less what `new` replaces. A removal stays, since it may hide more than `new` does."""
    kept: Stored[PlanT] = []
    for plan, id in stored:
        is_removal = isinstance(plan, Budget) and not plan.amount
        if is_removal or not _same_holder(book.current(Stated(plan, id)), new):
            kept.append((plan, id))
        else:
            kept += [(rest, id) for rest in left_by(plan, new)]
    return kept


def _days(budget: Budget) -> str:
    ends = [f"{word} {day}" for word, day in (("from", budget.start), ("to", budget.end)) if day]
    return " ".join(ends) or "for every day"


def _check(budget: Budget) -> None:
    _check_positive(budget.amount, "A budget")
    if not budget.per_day and not budget.start:
        raise DataError(f"The budget of {budget.name!r} needs a start date, and an end date if it has one.")
    if budget.start and budget.end and budget.start > budget.end:
        raise DataError(f"The budget would end ({budget.end}) before it starts ({budget.start}).")
    if budget.pacing not in (None, *PACINGS):
        raise DataError(f"There is no pacing {budget.pacing!r}. Choose from: {', '.join(PACINGS)}.")
    if not (weights := budget.weekdays):
        return
    if (
        len(weights) != 7
        or not all(math.isfinite(each) and each >= 0 for each in weights)
        or not any(weights)
    ):
        raise DataError("Give seven weekday weights, from Monday: none below zero, and not all zero.")
    if budget.start and budget.end:
        days = (budget.start + timedelta(day) for day in range(min(7, (budget.end - budget.start).days + 1)))
        if not any(weights[day.weekday()] for day in days):
            raise DataError(f"Every day {_days(budget)} has a weight of zero, so nothing could be spent.")


def _check_positive(value: float, what: str) -> None:
    if not (math.isfinite(value) and value > 0):
        raise DataError(f"{what} must be more than zero, not {value:g}.")
