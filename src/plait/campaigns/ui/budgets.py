"""The routes that add, edit and remove one budget, and never touch another."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from plait.campaigns.data import Account, Budget
from plait.campaigns.data.querying.plans import budget_key, clash
from plait.campaigns.ui.desk import Desk
from plait.campaigns.ui.requests import changing, desk_of
from plait.campaigns.ui.views import render
from plait.errors import PlaitError


@dataclass(frozen=True, kw_only=True)
class _Terms:
    amount: float
    kind: Literal["spend", "daily", "impressions", "daily_impressions"] = "spend"
    start: date | None = None
    end: date | None = None
    pacing: Literal["even", "ahead", "asap"] | None = None
    weekdays: tuple[float, ...] = ()

    def applied_to(self, budget: Budget) -> Budget:
        is_flat = len(self.weekdays) == 7 and len(set(self.weekdays)) == 1 and self.weekdays[0] > 0
        return replace(
            budget,
            amount=self.amount,
            start=self.start,
            end=self.end,
            unit="impressions" if self.kind.endswith("impressions") else "spend",
            per_day=self.kind.startswith("daily"),
            pacing=self.pacing,
            weekdays=() if is_flat else self.weekdays,
        )


@dataclass(frozen=True, kw_only=True)
class _NewBudget(_Terms):
    holders: list[tuple[str, str]]
    """Each is an account and the name of an item in it, which is empty for the whole account."""
    label: str = ""


def _add(request: Request, new: _NewBudget) -> None:
    desk = desk_of(request)
    holders = [(desk.account(account), name) for account, name in new.holders]
    if not holders:
        raise PlaitError("Choose what the budget is for.")
    accounts = list(dict.fromkeys(account for account, _ in holders))
    covers: list[str | Account] = [f"{account}: {name}" if name else account for account, name in holders]
    name = new.label.strip() or holders[0][1] or str(accounts[0])
    if len(holders) > 1 and not new.label.strip():
        raise PlaitError("A shared budget needs a name.")
    if len(holders) == 1 and not new.label.strip() and holders[0][1]:
        covers = []
    budget = new.applied_to(Budget(accounts[0], "", name, new.amount, None, None))
    _refuse_to_replace(desk, budget, accounts)
    desk.workspace.set_budget(
        name,
        budget.amount,
        budget.start,
        budget.end or date.max,
        unit=budget.unit,
        per_day=budget.per_day,
        pacing=budget.pacing,
        weekdays=budget.weekdays,
        covers=covers,
        account=accounts,
    )


def _refuse_to_replace(desk: Desk, new: Budget, accounts: list[Account]) -> None:
    """A daily amount may give way to a later one, since it still holds for the days before."""
    for old in desk.source.budgets():
        if old.account not in accounts or old.name != new.name or not clash(old, new):
            continue
        if not (old.per_day and new.per_day and new.start and new.start > (old.start or date.min)):
            days = "".join(f" {word} {day}" for word, day in (("from", old.start), ("to", old.end)) if day)
            raise PlaitError(
                f"{old.name} already has a budget{days}. Choose other dates, or edit that one in its row."
            )


def _budget_of(request: Request) -> Budget:
    for budget in desk_of(request).source.budgets():
        if budget_key(budget) == request.path_params["key"]:
            return budget
    raise PlaitError("This budget has been moved or removed in the meantime. Cancel, and look at it again.")


def _editor(request: Request) -> Response:
    return HTMLResponse(render("budget_editor", budget=_budget_of(request)))


def _edit(request: Request, terms: _Terms) -> None:
    old = _budget_of(request)
    desk_of(request).workspace.replace_budget(old, terms.applied_to(old))


def _remove(request: Request) -> Response:
    desk_of(request).workspace.remove_budget(_budget_of(request))
    return Response(status_code=204)


ROUTES = [
    changing("/budgets", _NewBudget, _add),
    Route("/budgets/{key}", _editor),
    changing("/budgets/{key}", _Terms, _edit),
    Route("/budgets/{key}", _remove, methods=["DELETE"]),
]
