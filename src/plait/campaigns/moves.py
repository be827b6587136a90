"""Proposing to move budget from those that cannot spend it to those that can and meet their goal.

Money stays within one client and one currency, and the changes add up to zero. Nothing is applied.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from plait.campaigns.budgets import PacedBudget, members_of
from plait.campaigns.data import Account, Member
from plait.campaigns.voice import Voice, percent

_FEWEST_DAYS = 3
_FULL = 0.95
_DAILY_STEP = 0.2
"""A campaign that spends all of its daily budget shows no more than that it could spend some more."""
_SMALLEST_SHARE = 0.01


@dataclass(frozen=True, slots=True)
class Move:
    """One budget's change, in whole units of its currency."""

    name: str
    account: str
    client: str | None
    currency: str | None
    per_day: bool
    start: date | None
    end: date | None
    budget: float
    change: int
    reason: str

    @property
    def new_budget(self) -> float:
        return round(self.budget + self.change, 2)


def propose_moves(budgets: Iterable[PacedBudget], meeting_goals: Collection[Member]) -> list[Move]:
    """The cuts and then the raises, for each pool of money in turn.

    `budgets` must not hold one another, as an order holds its line items.
    """
    pools: dict[tuple[str | Account, str | None, bool], list[PacedBudget]] = defaultdict(list)
    for each in budgets:
        is_judged = each.is_live and each.has_days and each.days_elapsed >= _FEWEST_DAYS
        if is_judged and each.unit == "spend" and (each.days_remaining or each.daily_budget):
            account = each.budget.account
            # Accounts without a client may belong to anyone.
            pools[account.client or account, account.currency, bool(each.daily_budget)].append(each)
    return [move for pool in pools.values() for move in _balance(pool, meeting_goals)]


def _balance(pool: Sequence[PacedBudget], meeting_goals: Collection[Member]) -> list[Move]:
    spare = [_worth_moving(each, _spare(each)) for each in pool]
    room = [
        _worth_moving(each, _room(each)) if all(m in meeting_goals for m in members_of(each.budget)) else 0
        for each in pool
    ]
    amount = min(sum(spare), sum(room))
    if not amount:
        return []
    cuts, raises = _shares(amount, spare), _shares(amount, room)
    moves = [
        _move(each, more - less) for each, less, more in zip(pool, cuts, raises, strict=True) if more - less
    ]
    return sorted(moves, key=lambda move: (move.change > 0, -abs(move.change)))


def _spare(budget: PacedBudget) -> float:
    """What it will not spend at its recent rate. One that has stopped needs mending, not less money."""
    if budget.trouble not in ("under_pacing", "drifting"):
        return 0.0
    if budget.daily_budget:
        # Its best recent day is left to it, since a daily budget is a cap on every day.
        busiest = max((budget.daily[day] for day in sorted(budget.daily)[-7:]), default=0.0)
        return budget.daily_budget - busiest
    return budget.total - (budget.projected or 0.0)


def _room(budget: PacedBudget) -> float:
    """What more it would spend at its recent rate."""
    if budget.daily_budget:
        return _DAILY_STEP * budget.daily_budget if (budget.usage or 0) >= _FULL else 0.0
    if budget.budget.pacing in ("ahead", "asap") and not budget.trouble:
        return 0.0  # It is meant to finish early, so its rate does not say that it wants more.
    return (budget.projected or 0.0) - budget.total


def _worth_moving(budget: PacedBudget, amount: float) -> int:
    return (
        math.floor(round(amount, 6))
        if amount >= _SMALLEST_SHARE * (budget.daily_budget or budget.total)
        else 0
    )


def _shares(amount: int, limits: Sequence[int]) -> list[int]:
    """`amount` split in proportion to `limits`, in whole parts that add up to it."""
    parts = [divmod(amount * limit, sum(limits)) for limit in limits]
    left_over = amount - sum(whole for whole, _ in parts)
    rounded_up = sorted(range(len(parts)), key=lambda index: -parts[index][1])[:left_over]
    return [whole + (index in rounded_up) for index, (whole, _) in enumerate(parts)]


def _move(paced: PacedBudget, change: int) -> Move:
    budget, voice = paced.budget, Voice(paced.budget.account.currency)
    if paced.daily_budget:
        reason = f"It uses {percent(paced.usage or 0)} of its daily budget"
    else:
        gap = (paced.projected or 0.0) - paced.total
        outcome = (
            f"could spend {voice.money(gap, 0)} more" if gap > 0 else f"ends {voice.money(-gap, 0)} short"
        )
        reason = f"At its recent rate it {outcome}"
    reason += ", and it meets its goal." if change > 0 else "."
    account, amount = budget.account, paced.daily_budget or paced.total
    return Move(
        paced.name,
        str(account),
        account.client,
        account.currency,
        budget.per_day,
        budget.start,
        budget.end,
        amount,
        change,
        reason,
    )
