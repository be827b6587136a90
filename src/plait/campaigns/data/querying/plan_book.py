"""The budgets and goals in force: whose each is, how daily amounts changed, and which are shared."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property

from plait.campaigns.data.model import Account, Budget, Entity, Goal, Member
from plait.campaigns.data.querying.ledger import Ledger
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.plans import SHARED, PlanT, Stated, in_force, stated_in

_DAY = timedelta(1)

History = dict[Part, list[Stated]]
"""What each report says of one holder's budget, the report whose data ends first coming first."""


class PlanBook:
    def __init__(
        self,
        parts: Sequence[Part],
        accounts: Mapping[Part, Account],
        ledgers: Mapping[Account, Ledger],
        by_hand: Sequence[Stated],
    ) -> None:
        self._parts, self._accounts, self._ledgers, self._by_hand = parts, accounts, ledgers, by_hand

    @cached_property
    def budgets(self) -> list[Budget]:
        by_hand = [plan for each in self._by_hand if isinstance(plan := self.current(each), Budget)]
        # A budget of nothing is how a file's budget is removed by hand.
        return [budget for budget in in_force([*self.budgets_on_file, *by_hand]) if budget.amount > 0]

    @cached_property
    def budgets_on_file(self) -> list[Budget]:
        histories: dict[Member, History] = defaultdict(lambda: defaultdict(list))
        for part, stated, holder in self._on_file:
            if isinstance(stated.plan, Budget):
                histories[holder][part].append(stated)
        budgets = []
        for (account, label), members in _pools(histories).items():
            joined: History = defaultdict(list)
            for member in members:
                for part, statements in histories.pop(member).items():
                    joined[part] += [each for each in statements if each.pool == label]
            budgets += [
                replace(budget, account=account, level=SHARED, name=label, members=members)
                for budget in _over_time(joined)
            ]
        for holder, history in histories.items():
            budgets += [_held_by(budget, holder) for budget in _over_time(history)]
        return in_force(budgets)

    @cached_property
    def goals(self) -> list[Goal]:
        latest = {
            (holder, stated.plan.metric): stated.plan
            for _, stated, holder in self._on_file
            if isinstance(stated.plan, Goal)
        }
        by_hand = [plan for each in self._by_hand if isinstance(plan := self.current(each), Goal)]
        return in_force([*(_held_by(goal, holder) for (holder, _), goal in latest.items()), *by_hand])

    def current(self, stated: Stated) -> Budget | Goal | None:
        """A plan that was set by hand, under today's names. None if the data no longer has its holder."""
        plan = stated.plan
        if isinstance(plan, Budget) and plan.members:
            # A member that is gone keeps its old name, so that pacing says so and does not leave it out.
            members = tuple(dict.fromkeys(self._find(member) or member for member in plan.members))
            return replace(plan, account=members[0].account, members=members)
        holder = self._find(Member(plan.account, plan.level, plan.name), stated.id)
        if holder is None:
            return None
        return replace(plan, account=holder.account, level=holder.level, name=holder.name)

    def owned(self, part: Part) -> Iterator[tuple[Stated, Member | None]]:
        """Each plan in `part`, with its holder if it has exactly one."""
        account = self._accounts.get(part)
        for stated, row in stated_in(part):
            plan = stated.plan
            if account is None:
                yield stated, self._find(Member(plan.account, plan.level, plan.name), stated.id)
            elif plan.level == SHARED:
                yield stated, Member(account)
            else:
                name = str(self._ledgers[account].directory.name(part, plan.level, row))
                holder = Member(account, plan.level, name)
                yield stated, None if holder in self._namesakes else holder

    @cached_property
    def _on_file(self) -> list[tuple[Part, Stated, Member]]:
        return [(part, each, holder) for part in self._parts for each, holder in self.owned(part) if holder]

    @cached_property
    def _namesakes(self) -> set[Member]:
        """Line items under several campaigns that share one name. No single budget is theirs."""
        return {
            _member(entity)
            for ledger in self._ledgers.values()
            for entity in ledger.directory.entities
            if entity.level == "line_item" and not entity.id
            if any(len(names) > 1 for names in entity.parents.values())
        }

    def _find(self, named: Member, id: str | None = None) -> Member | None:
        """The one item with delivery that a plan from elsewhere can mean."""
        accounts = [account for account in self._ledgers if _may_mean(named.account, account)]
        if not named.level:
            return Member(accounts[0]) if named.account not in accounts and len(accounts) == 1 else named
        # A media plan often says "campaign" for what the platform calls an order.
        for level in (named.level, "order", "campaign"):
            own_id = id if level == named.level else None
            found = [
                entity
                for account in accounts
                if (entity := self._ledgers[account].directory.find(level, own_id, named.name))
            ]
            found = [entity for entity in found if entity.account == named.account] or found
            if found or named.account.platform != "table":
                return _member(found[0]) if len(found) == 1 else None
        return None


def _member(entity: Entity) -> Member:
    return Member(entity.account, entity.level, entity.name)


def _may_mean(vague: Account, known: Account) -> bool:
    currencies = {vague.currency, known.currency} - {None}
    platforms = {vague.platform, known.platform} - {"table"}
    return len(currencies) < 2 and len(platforms) < 2 and vague.client in (None, known.client)


def _held_by(plan: PlanT, holder: Member) -> PlanT:
    if isinstance(plan, Budget) and not holder.level:
        return replace(plan, account=holder.account, members=(holder,))
    return replace(plan, account=holder.account, level=holder.level, name=holder.name)


def _pools(histories: Mapping[Member, History]) -> dict[tuple[Account, str], tuple[Member, ...]]:
    """The holders that were last seen under one budget's name, where there are several."""
    named: dict[tuple[Account, str], dict[Member, Stated]] = defaultdict(dict)
    for holder, history in histories.items():
        latest = _in_order(history)[-1][-1]
        if latest.pool:
            named[holder.account, latest.pool][holder] = latest
    pools = {}
    for key, holders in named.items():
        # Different amounts on one day are different budgets that happen to have one name.
        amounts = {(each.seen and each.seen[1], _budget(each).amount) for each in holders.values()}
        if len(holders) > 1 and len(dict(amounts)) == len(amounts):
            pools[key] = tuple(sorted(holders, key=lambda holder: holder.name))
    return pools


def _budget(stated: Stated) -> Budget:
    assert isinstance(stated.plan, Budget)
    return stated.plan


def _in_order(history: History) -> list[list[Stated]]:
    """The dated reports by the day on which they last state the budget. Undated ones keep their places."""

    def last_day(statements: list[Stated]) -> date:
        return max((each.seen[1] for each in statements if each.seen), default=date.min)

    reports = [statements for statements in history.values() if statements]
    dated = iter(sorted((each for each in reports if last_day(each) > date.min), key=last_day))
    return [next(dated) if last_day(each) > date.min else each for each in reports]


def _over_time(history: History) -> list[Budget]:
    """One holder's budgets in the order in which they replace each other, daily ones from their first day."""
    budgets: list[Budget] = []
    stated_until = date.min
    current: Budget | None = None
    for statements in _in_order(history):
        daily = [(each.seen, _budget(each)) for each in statements if each.seen and _budget(each).per_day]
        budgets += [_budget(each) for each in statements if not (each.seen and _budget(each).per_day)]
        if len(daily) < len(statements):
            current = None
        if not daily:
            continue
        last_day = max(seen[1] for seen, _ in daily)
        changes = sorted(((seen[0], budget) for seen, budget in daily), key=lambda change: change[0])
        # An amount that is there before and after another one was changed back.
        (_, latest), (_, ended) = daily[-1], changes[-1]
        others_end = max((seen[1] for seen, budget in daily if budget.amount != latest.amount), default=None)
        if others_end and latest.amount != ended.amount:
            changes.append((others_end + _DAY, latest))
        elif not others_end and changes[0][0] <= stated_until < last_day:
            # Most platforms print today's budget on every row, so the older report knows its own days best.
            changes = [(stated_until + _DAY, latest)]
        for day, budget in changes:
            if current is None or budget.start != current.start or budget.end != current.end:
                budgets.append(budget)
            elif budget.amount != current.amount and day <= (budget.end or date.max):
                budgets.append(replace(budget, start=max(day, budget.start or day)))
            current = budget
        stated_until = last_day
    # Each morning's export states the same flights again, and only the last statement of each has any effect.
    last = {(each.start, each.end, each.unit): each for each in budgets if not each.per_day}
    return [each for each in budgets if each.per_day or last[each.start, each.end, each.unit] is each]
