"""Pacing in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

from plait.campaigns.analysis.pacing import AHEAD, EVEN_WEEK, RUN_RATE_DAYS, weight_of
from plait.campaigns.budgets import PacedBudget
from plait.campaigns.data import Budget
from plait.campaigns.plan.answer import Block, Bullets, Cell, Column, Table, Text
from plait.campaigns.voice import Voice, capital, listing, moved, one_line, percent, plural, some_of
from plait.campaigns.wording.advice import Issue, issue

_MOST_LISTED = 25
_SETTLED = 0.02
_WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")
STATUS = {
    "over_pacing": "over-pacing",
    "under_pacing": "under-pacing",
    "not_delivering": "not delivering",
    "exhausted": "exhausted",
    "on_pace": "on pace",
    "open_ended": "open-ended",
    "ended": "ended",
    "not_started": "not started",
    "unknown": "not known",
}
_NEAR = {"under_pacing": ("not_delivering",), "over_pacing": ("exhausted",)}
"""Whoever asks which budgets are behind also wants those that have stopped."""


def describe(budgets: Sequence[PacedBudget], statuses: Sequence[str], voice: Voice) -> list[Block]:
    if len(budgets) == 1:
        lead, *details = _in_full(budgets[0], voice)
        return [Text(lead, "lead"), *([Bullets(tuple(details))] if details else [])]
    if all(budget.obstacle for budget in budgets):
        ((obstacle, _),) = Counter(budget.obstacle for budget in budgets).most_common(1)
        return [Text(f"Pacing cannot be known for any of the {len(budgets)} budgets, because {obstacle}.")]
    if not statuses:
        return [
            Text(f"{len(budgets)} budgets, each paced on its own: {_tally(budgets)}.", "lead"),
            _table(budgets, voice),
        ]

    near = {each for status in statuses for each in _NEAR.get(status, ())}
    found = [b for b in budgets if b.status in statuses or (b.status in near and b.trouble)]
    rest = [budget for budget in budgets if budget not in found]
    if not found:
        asked = listing((STATUS.get(status, status) for status in statuses), "or")
        return [Text(f"None of the {len(budgets)} budgets is {asked}: {_tally(rest)}.", "lead")]
    others = f" The others: {_tally(rest)}." if rest else ""
    return [Text(f"Of {len(budgets)} budgets, {_tally(found)}.{others}", "lead"), _table(found, voice)]


def _tally(budgets: Sequence[PacedBudget]) -> str:
    counts = Counter[str](budget.status for budget in budgets)
    return listing(f"{counts[status]} {word}" for status, word in STATUS.items() if counts[status])


def _table(budgets: Sequence[PacedBudget], voice: Voice) -> Table:
    def row(budget: PacedBudget) -> dict[str, Cell]:
        def amount(value: float | None) -> Cell:
            return Cell("" if value is None else voice.amount(budget.unit, value), value)

        is_running = budget.is_live and bool(budget.days_remaining)
        status = STATUS[budget.status] + (f" ({style})" if (style := _style(budget)) else "")
        runs_out = str(budget.depletion) if budget.depletion else None
        return {
            "Budget": Cell(voice.name(budget.name), budget.name),
            "Status": Cell(status, status),
            "Ratio": Cell("" if budget.ratio is None else f"{budget.ratio:.3f}", budget.ratio),
            "Used": amount(budget.spent),
            "Of": amount(None if budget.daily_budget and not budget.days_elapsed else budget.total),
            "Recent a day": amount(budget.run_rate if budget.is_live else None),
            "Planned a day" if budget.daily_budget else "Needed a day": amount(
                budget.daily_budget or (budget.required_daily if is_running else None)
            ),
            "Runs out": Cell(runs_out or "", runs_out),
        }

    rows, blank = [row(budget) for budget in budgets[:_MOST_LISTED]], Cell("", None)
    labels = (
        "Budget",
        "Status",
        "Ratio",
        "Used",
        "Of",
        "Recent a day",
        "Needed a day",
        "Planned a day",
        "Runs out",
    )
    shown = [label for label in labels if any(each.get(label, blank).text for each in rows)]
    return Table(
        tuple(Column(label, numeric=label not in ("Budget", "Status", "Runs out")) for label in shown),
        tuple(tuple(each.get(label, blank) for label in shown) for each in rows),
        more=len(budgets) - len(rows),
    )


def _style(budget: PacedBudget) -> str:
    if budget.daily_budget:
        return "daily"
    return {"ahead": "Ahead", "asap": "ASAP"}.get(budget.budget.pacing or "", "")


def _subject(budget: PacedBudget, voice: Voice) -> str:
    members = [voice.name(each.name or str(each.account)) for each in budget.budget.members]
    if not members:
        return voice.name(budget.name)
    return f"{voice.name(budget.name)} ({'shared by' if members[1:] else 'covering'} {some_of(members)})"


def _in_full(budget: PacedBudget, voice: Voice) -> list[str]:
    """The verdict, and then its details."""
    name, amount = _subject(budget, voice), partial(voice.amount, budget.unit)
    total, spent = amount(budget.total), amount(budget.spent)
    planned = f"{amount(budget.daily_budget)} a day" if budget.daily_budget else total
    verb = "Spent" if budget.unit == "spend" else "Delivered"
    if budget.status == "unknown":
        return [
            f"{name}: pacing cannot be known, because {budget.obstacle}. Budget {planned}; {spent} in the data."
        ]
    if budget.status == "not_started":
        until = f"to {budget.end}" if budget.end else "on"
        return [f"{name}: not started. It runs from {budget.start} {until} with {planned}."]
    if not budget.days_elapsed:
        return [f"{name}: ended on {budget.end}, before the data begins."]
    used = _share(budget.spent / budget.total) if budget.total else "0%"
    if budget.status == "ended":
        gap = f", {amount(abs(budget.remaining))} {'short' if budget.remaining > 0 else 'over'}"
        early = f" It ran out on {budget.depletion}." if budget.days_early else ""
        return [
            f"{name}: ended on {budget.end} at {spent} of {total} ({used}){gap * bool(budget.remaining)}.{early}"
        ]
    if budget.days_remaining is None:
        state = "open-ended, so there is no plan to be ahead of or behind"
        return [
            f"{name} is {state if budget.status == 'open_ended' else STATUS[budget.status]}.",
            f"{verb} {spent} of {total} ({used}) since {budget.start}; {amount(max(0, budget.remaining))} is left.",
            f"{capital(_outlook(budget, voice))}.",
        ]

    verdict = f"{name} is {STATUS[budget.status]}, with a pacing ratio of {budget.ratio or 0:.3f}."
    if budget.daily_budget:
        return [verdict, *_daily_details(budget, voice)]
    plan = "An even plan" if budget.weekdays == EVEN_WEEK else "Its plan by weekday"
    lines = [
        verdict + _by_design(budget),
        f"{verb} {spent} of {total} ({used}) in {budget.days_elapsed} of "
        f"{budget.days_elapsed + budget.days_remaining} days ({_share(budget.share_of_days)}). "
        f"{plan} would be at {amount(budget.expected or 0)}.",
        f"{capital(_outlook(budget, voice))}.",
    ]
    if budget.remaining > 0 and (budget.trouble or not _style(budget)):
        change = "" if budget.required_change is None else f" ({moved(budget.required_change)})"
        days = "" if budget.weekdays != EVEN_WEEK else f" for {plural(budget.days_remaining, 'day')}"
        lines.append(
            f"To finish on budget on {budget.end}, the remaining {amount(budget.remaining)} needs "
            f"{_needed(budget, voice)}{change}{days}."
        )
    elif budget.remaining > 0:
        lines.append(
            f"{amount(budget.remaining)} is left, with {plural(budget.days_remaining, 'day')} to go."
        )
    return lines


def _by_design(budget: PacedBudget) -> str:
    if budget.budget.pacing == "ahead":
        return f" It is set to Ahead, which aims at a ratio of up to {AHEAD}."
    return " It is set to ASAP, so it is meant to run out early." if budget.budget.pacing == "asap" else ""


def _daily_details(budget: PacedBudget, voice: Voice) -> Iterator[str]:
    amount = partial(voice.amount, budget.unit)
    yield (
        f"From {budget.start} to {budget.as_of} it used {amount(budget.spent)} of the "
        f"{amount(budget.expected or 0)} that its daily budget of {amount(budget.daily_budget or 0)} allowed: "
        f"{amount(budget.spent / budget.days_elapsed)} a day."
    )
    steps = [(day, budget.amounts[day - timedelta(1)], new) for day, new in list(budget.amounts.items())[1:]]
    if changes := [f"from {amount(old)} to {amount(new)} on {day}" for day, old, new in steps if old != new]:
        yield f"The daily budget changes {listing(changes[-3:])}."
    if budget.has_days:
        yield f"{capital(_outlook(budget, voice))}."
    if budget.days_remaining and budget.projected is not None:
        reached, possible = amount(budget.projected), amount(budget.total)
        yield f"At that rate it reaches {reached} by {budget.end}, of a possible {possible}."


def _outlook(budget: PacedBudget, voice: Voice, brief: bool = False) -> str:
    amount = partial(voice.amount, budget.unit)
    early = f", {plural(budget.days_early, 'day')} early" if budget.days_early else ""
    if budget.status == "exhausted":
        over = f", and is {amount(-budget.remaining)} over" if budget.remaining else ""
        return f"the budget ran out{f' on {budget.depletion}' if budget.depletion else ''}{early}{over}"
    if budget.status == "not_delivering":
        days = min(RUN_RATE_DAYS, budget.days_elapsed)
        if budget.as_of and (active := [day for day, spent in budget.daily.items() if spent > 0]):
            days = min(days, (budget.as_of - max(active)).days)
        quiet = f"nothing was delivered in the last {plural(days, 'day')}"
        return quiet if budget.daily_budget else f"{quiet}, and {amount(budget.remaining)} is left"
    if budget.daily_budget:
        return f"lately it has used {_share(budget.usage or 0)} of its {amount(budget.daily_budget)} a day"
    rate = f"at {'' if brief else 'the recent '}{amount(budget.run_rate or 0)} a day"
    if budget.depletion:
        shows_more = early and not brief and not _style(budget)
        uncapped = f" (uncapped, it would reach {amount(budget.projected or 0)})" if shows_more else ""
        return f"{rate} the budget runs out on {budget.depletion}{early}{uncapped}"
    if budget.projected is None:
        return f"{rate} the budget lasts for years"
    short = amount(budget.total - budget.projected)
    if brief:
        return f"{rate} it ends {short} short"
    return (
        f"{rate} it will not deplete before the end: it finishes at {amount(budget.projected)}, {short} short"
    )


def _needed(budget: PacedBudget, voice: Voice) -> str:
    """The daily amount to set. Days on which the plan has nothing do not count."""
    runs = [float(weight > 0) for weight in budget.weekdays]
    if all(runs) or not (budget.as_of and budget.days_remaining):
        average = "" if budget.weekdays == EVEN_WEEK else " on average"
        return f"{voice.amount(budget.unit, budget.required_daily or 0)} a day{average}"
    days = round(weight_of(budget.as_of + timedelta(1), budget.days_remaining, runs))
    if not days:
        return "a longer flight, as it runs on none of the days left"
    return f"{voice.amount(budget.unit, budget.remaining / days)} a day on the {plural(days, 'day')} that it runs"


def _share(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def advise(budget: PacedBudget, voice: Voice) -> Issue:
    """What is wrong with a budget that has `trouble`, and what to do."""
    is_drifting = budget.trouble == "drifting"
    state = "on pace so far" if is_drifting else STATUS[budget.status]
    ratio = "" if budget.ratio is None else f" (ratio {budget.ratio:.3f})"
    if is_drifting and budget.daily_budget:
        state, ratio = "drifting from its daily budget", ""
    link = ", but " if is_drifting and ratio else ": "
    message = f"{_subject(budget, voice)} is {state}{ratio}{link}{_outlook(budget, voice, brief=True)}."
    return issue(str(budget.trouble), budget.name, budget.money_at_risk, message, _action(budget, voice))


def _action(budget: PacedBudget, voice: Voice) -> str:
    name, change, style = voice.name(budget.name), budget.required_change, _style(budget)
    if budget.trouble == "exhausted":
        return f"Add budget to {name} or end its flight, and check that it has stopped spending."
    if budget.trouble == "running_out":
        return f"Add budget to {name} before {budget.depletion}, if it is to go on."
    if budget.trouble == "not_delivering":
        needs = (
            f"; it needs {_needed(budget, voice)}"
            if budget.required_daily and not budget.daily_budget
            else ""
        )
        return f"Find out why {name} is not delivering (status, approvals, bids){needs}."
    if budget.daily_budget:
        gap = voice.amount(budget.unit, abs(1 - (budget.usage or 0)) * budget.daily_budget)
        if (budget.usage or 0) > 1:
            return f"Check the daily budget of {name}: it runs {gap} a day over the one on record."
        return (
            f"Widen the targeting of {name} or raise its bids, or move the {gap} a day that it leaves unused."
        )
    needed = _needed(budget, voice)
    if change is None:
        return f"Give {name} {needed}."
    if abs(change) < _SETTLED:
        return f"Hold {name} at {needed}: its recent rate already closes the gap."
    if change > 1:
        return f"Raise {name} to {needed} ({1 + change:.1f} times its rate), or extend the flight or move the budget."
    if change > 0:
        lever = "raising bids" if style == "ASAP" else "lifting caps"
        return f"Raise {name} to {needed} (up {percent(change)}) by {lever} or widening targeting."
    if style and budget.status == "under_pacing":
        return f"Leave {name} as it is: its recent rate already closes the gap."
    if style:
        return f"Check the pacing setting of {name}: it spends faster than Ahead allows."
    return f"Cap {name} at {needed} (down {percent(change)})."


def caveats(budgets: Sequence[PacedBudget]) -> list[str]:
    notes = []
    paced = [budget for budget in budgets if budget.status != "unknown"]
    if paced and all(budget.status == "ended" for budget in budgets):
        notes.append("No flight is still running. To see pacing on an earlier day, give an as-of date.")
    if short := [budget for budget in paced if _just_ended_short(budget)]:
        notes.append(
            f"{plural(len(short), 'flight')} ended in the last week more than 10% short, "
            "and may need a rollover or a make-good."
        )
    if any(budget.daily_budget for budget in paced):
        notes.append(
            "Most platforms print today's daily budget on every row, so one report may not show a change."
        )
    if any(not budget.has_days and budget.days_remaining for budget in paced):
        notes.append("The report has no daily rows, so the recent rate is its average for the whole period.")
    if any(budget.unit == "impressions" and budget.money_at_risk for budget in paced):
        notes.append("Money at stake on an impression budget is priced at its CPM so far.")
    scheduled: dict[tuple[float, ...], list[str]] = {}
    for budget in (each for each in paced if each.is_live and each.weekdays != EVEN_WEEK):
        if not budget.budget.weekdays:
            scheduled.setdefault(budget.weekdays, []).append(budget.name)
    for weights, names in scheduled.items():
        off = listing(day for day, weight in zip(_WEEKDAYS, weights, strict=True) if not weight)
        notes.append(f"Nothing has run on {off} for {some_of(names)}, so the plan leaves those days out.")
    days = sorted({budget.as_of for budget in paced if budget.as_of})
    for day in days[:-1]:
        if names := [b.name for b in paced if b.as_of == day and b.status != "ended"]:
            notes.append(f"The data for {some_of(names)} ends on {day}, so pacing is as of that day.")
    return notes


def _just_ended_short(budget: PacedBudget) -> bool:
    if budget.status != "ended" or budget.daily_budget or not (budget.as_of and budget.end):
        return False
    return (budget.as_of - budget.end).days < 7 and budget.spent < 0.9 * budget.total


def not_checked(budgets: Sequence[PacedBudget], without: Sequence[str]) -> Iterator[str]:
    if without:
        yield f"No budget is known for {some_of(without)}, so pacing leaves {'them' if without[1:] else 'it'} out."
    unknown: dict[str, list[str]] = {}
    for budget in budgets:
        if budget.obstacle:
            unknown.setdefault(budget.obstacle, []).append(budget.name)
    for obstacle, names in unknown.items():
        yield f"Pacing was not checked for {some_of(names)}, because {obstacle}."


def paced_elsewhere(budget: Budget) -> str:
    return f"this account shares the budget {one_line(budget.name)}, which is paced with {budget.account}"


def set_for_whole(label: str) -> str:
    return f"Budgets are set for whole {label}s, so these are the {label}s that hold what was named."
