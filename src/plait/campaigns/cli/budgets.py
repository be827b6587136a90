"""`plait campaigns budget`: seeing and setting budgets and goals."""

import re
from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from plait.campaigns.cli.data import AsJson, parse_day, parse_pair
from plait.campaigns.cli.opening import Client
from plait.campaigns.cli.printing import figure, print_json, say
from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.campaigns.data import Account, Budget, Goal, Source

app = typer.Typer(help="See and set budgets and goals.", no_args_is_help=True)

Name = Annotated[
    str,
    typer.Argument(help="An item's id, its name or part of it; a shared budget; a platform; or 'account'."),
]
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@app.command("set")
def set_budget(
    name: Name,
    amount: Annotated[str | None, typer.Argument(help="In the account's currency, such as 12000.50.")] = None,
    start: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="The segment's first day.")] = None,
    end: Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Its last day, or 'open'.")] = None,
    impressions: Annotated[bool, typer.Option("--impressions", help="The amount is in impressions.")] = False,
    daily: Annotated[bool, typer.Option("--daily", help="The amount is for each day.")] = False,
    goal: Annotated[
        str | None, typer.Option(metavar="METRIC=VALUE", help="Such as cpa=12 or ctr=0.4%.")
    ] = None,
    pacing: Annotated[
        Literal["even", "ahead", "asap"] | None, typer.Option(help="How it is to be spent.")
    ] = None,
    weekdays: Annotated[
        str | None,
        typer.Option(
            metavar="WEIGHTS", help="Seven weights from Monday (1,1,1,1,1,0.5,0), or days (mon-fri)."
        ),
    ] = None,
    covers: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="An item or platform that shares it. NAME is then its label. Repeat it."
        ),
    ] = None,
    client: Client = None,
) -> None:
    """Set a budget segment, a goal or both. They take precedence over those in files."""
    from plait.campaigns.data import open_workspace

    if not amount and (not goal or start or end or pacing or weekdays or covers):
        raise PlaitError("Give an amount, a --goal or both.")
    if goal and covers:
        raise PlaitError("A goal belongs to one item. Set it apart from a budget that has --covers.")
    workspace = open_workspace()
    target = _goal(goal) if goal else None
    if amount:
        budget = workspace.set_budget(
            name,
            _number(amount),
            parse_day(start) if start else None,
            date.max if end == "open" else parse_day(end) if end else None,
            unit="impressions" if impressions else "spend",
            per_day=daily,
            pacing=pacing,
            weekdays=_weights(weekdays) if weekdays else None,
            covers=covers or (),
            account=_accounts(workspace, client),
        )
        say(_budget_line(budget))
    if target:
        say(_goal_line(workspace.set_goal(name, *target, account=_accounts(workspace, client))))


@app.command("list")
def list_budgets(as_json: AsJson = False, client: Client = None) -> None:
    """List the budgets and goals in force, and where each came from."""
    from plait.campaigns.data import for_client, open_workspace

    source = for_client(open_workspace(), client) if client else open_workspace()
    budgets, goals = source.budgets(), source.goals()
    if as_json:
        print_json({"budgets": budgets, "goals": goals})
        return
    several = len(source.accounts()) > 1
    lines = [(budget.account, _budget_line(budget)) for budget in budgets]
    lines += [(goal.account, _goal_line(goal)) for goal in goals]
    for account, line in lines:
        say(f"{account}: {line}" if several else line)
    if not budgets and not goals:
        say("There are no budgets or goals yet.")


@app.command("remove")
def remove_budget(
    name: Name,
    on: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="A day of the segment, if there are several.")
    ] = None,
    client: Client = None,
) -> None:
    """Remove one budget segment, even one from a file. `budget unset` brings a file's back."""
    from plait.campaigns.data import open_workspace

    workspace = open_workspace()
    own = workspace.budgets_of(name, account=_accounts(workspace, client))
    day = parse_day(on) if on else None
    found = [each for each in own if day is None or (each.start or day) <= day <= (each.end or day)]
    if not found:
        raise PlaitError(f"{name!r} has no budget{f' on {day}' if day else ''}.")
    if len(found) > 1:
        listed = "; ".join(map(_budget_line, found))
        raise PlaitError(f"{name!r} has {len(found)} segments. Give a day of one with --on: {listed}.")
    workspace.remove_budget(found[0])
    say(f"Removed {_budget_line(found[0])}")


@app.command("unset")
def unset_budget(name: Name, client: Client = None) -> None:
    """Forget the budgets and goals that were set by hand. Those in files apply again."""
    from plait.campaigns.data import open_workspace

    workspace = open_workspace()
    count = workspace.unset(name, account=_accounts(workspace, client))
    if count:
        say(f"Forgot what was set by hand for {name!r} ({count} in all).")
    else:
        say(f"Nothing was set by hand for {name!r}.")


def _accounts(source: "Source", client: str | None) -> "list[Account] | None":
    from plait.campaigns.data import for_client

    return for_client(source, client).accounts() if client else None


def _budget_line(budget: "Budget") -> str:
    unit = "impressions" if budget.unit == "impressions" else budget.account.currency
    line = f"{budget.name}: budget {figure(budget.amount)}"
    if unit:
        line += f" {unit}"
    if budget.per_day:
        line += " a day"
    if budget.start:
        line += f" from {budget.start}"
    if budget.end:
        line += f" to {budget.end}"
    elif budget.start and not budget.per_day:
        line += ", with no end"
    if budget.pacing in ("ahead", "asap"):
        line += f", paced {budget.pacing}"
    if budget.weekdays:
        line += f", weekdays weighted {','.join(f'{weight:g}' for weight in budget.weekdays)}"
    if budget.members:
        line += f", covering {'; '.join(member.name or str(member.account) for member in budget.members)}"
    return f"{line} ({budget.source})"


def _goal_line(goal: "Goal") -> str:
    from plait.campaigns.data.model import RATE_METRICS

    value = f"{100 * goal.value:g}%" if goal.metric in RATE_METRICS else f"{goal.value:,g}"
    return f"{goal.name}: {goal.metric} goal {value} ({goal.source})"


def _goal(text: str) -> tuple[str, float]:
    from plait.campaigns.data.model import GOAL_METRICS, RATE_METRICS

    metric, value = parse_pair(text, "--goal", "cpa=12")
    if metric not in GOAL_METRICS:
        raise PlaitError(f"--goal has no metric {metric!r}. Choose from: {', '.join(GOAL_METRICS)}.")
    if metric in RATE_METRICS and not value.endswith("%"):
        raise PlaitError(f"Give a {metric} goal in percent, as in --goal {metric}=0.4%.")
    return metric, _number(value.removesuffix("%")) / (100 if value.endswith("%") else 1)


def _weights(text: str) -> list[float]:
    parts = [part.strip() for part in text.lower().split(",")]
    if all(re.fullmatch(r"\d+(\.\d+)?", part) for part in parts):
        return [float(part) for part in parts]
    weights = [0.0] * 7
    for part in parts:
        first, _, last = part.partition("-")
        if not {first[:3], (last or first)[:3]} <= set(_WEEKDAYS):
            raise PlaitError(f"--weekdays takes seven weights or days such as mon-fri, not {text!r}.")
        start, end = _WEEKDAYS.index(first[:3]), _WEEKDAYS.index((last or first)[:3])
        for offset in range((end - start) % 7 + 1):
            weights[(start + offset) % 7] = 1.0
    return weights


def _number(text: str) -> float:
    if not re.fullmatch(r"(\d{1,3}(,\d{3})+|\d+)(\.\d+)?", text) or not float(text.replace(",", "")):
        raise PlaitError(f"{text!r} is not an amount above zero. Write it like 12000.50.")
    return float(text.replace(",", ""))
