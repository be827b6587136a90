"""The budget specialist: each budget paced on its own, against its own plan."""

from dataclasses import dataclass

from plait.campaigns.analysis.metrics import add_up
from plait.campaigns.budgets import PacedBudget, members_of, pace_budgets
from plait.campaigns.data import LEVELS
from plait.campaigns.plan.agents import BUDGET
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import Analysis, Pace
from plait.campaigns.reader import Reader, names_a_part
from plait.campaigns.specialists.spec import Analysed, CannotAnswerError, Specialist, confidence
from plait.campaigns.state import BudgetAgentState, Record
from plait.campaigns.voice import Voice, no_column
from plait.campaigns.wording import budget as wording

_SUMMARY = ("total_budget", "spent_to_date", "days_elapsed", "days_remaining")


@dataclass(frozen=True, slots=True)
class Budgets:
    paced: list[PacedBudget]
    """The live ones with most money at risk come first."""
    without: list[str]
    """The campaigns or orders that no budget covers."""


def get_budgets(reader: Reader) -> Budgets:
    as_of = reader.as_of
    if as_of and reader.asked and isinstance(reader.step, Pace) and reader.step.looks_back:
        as_of = min(as_of, reader.asked.end)
    paced = pace_budgets(
        reader.source,
        reader.account,
        keep=reader.touches,
        as_of=as_of,
        period=reader.asked,
        among=reader.among,
    )
    if not paced:
        raise CannotAnswerError(_why_none(reader))
    # Another client's file may have the same name.
    read = {(one.account, name) for each in paced for one in members_of(each.budget) for name in each.sources}
    reader.used.update((each, None) for each in reader.source.reports() if (each.account, each.name) in read)
    reader.caveats += [doubt for each in paced for doubt in each.doubts]
    for level in dict.fromkeys(each.budget.level for each in paced):
        if level in LEVELS and names_a_part(reader.step.filters, level):
            reader.shortfalls.append(wording.set_for_whole(level.replace("_", " ")))
    flown = [(each.start, each.as_of, each.end) for each in paced if each.days_elapsed]
    spans = [Period(start, min(day, end or day)) for start, day, end in flown if start and day]
    if spans:
        reader.stated_period = Period(min(span.start for span in spans), max(span.end for span in spans))
    return Budgets(paced, _without_budget(reader))


def _why_none(reader: Reader) -> str:
    for budget in reader.source.budgets():
        own = [member for member in budget.members if member.account == reader.account]
        if any(not member.level or reader.touches(member.level, member.name) for member in own):
            return wording.paced_elsewhere(budget)
    # The reader holds whole campaigns, so their spend is not that of a device or a site that was named.
    is_whole = not names_a_part(reader.step.filters, LEVELS[-1])
    spent = add_up(reader.rows([], measures=["spend"])).get("spend") if is_whole else None
    so_far = f" Spend in the period is {Voice(reader.account.currency).money(spent)}." if spent else ""
    whose = " for this campaign" if reader.where else ""
    return f"{no_column(['budget'])}{whose}, so pacing cannot be known.{so_far} Set a budget for it first"


def _without_budget(reader: Reader) -> list[str]:
    held = {
        (member.level, member.name)
        for budget in reader.source.budgets()
        for member in members_of(budget)
        if member.account == reader.account
    }
    unit = reader.unit()
    if unit is None or ("", "") in held:
        return []
    holding = {
        name for key in held if key in reader.entities for name in reader.entities[key].parents.get(unit, ())
    }
    return [
        name
        for (level, name), entity in reader.entities.items()
        if level == unit and (level, name) not in held and name not in holding and reader.touches(level, name)
        if not any((wider, each) in held for wider, names in entity.parents.items() for each in names)
    ]


def analyze(data: Budgets, step: Analysis, voice: Voice) -> Analysed:
    records = [record_of(each) for each in data.paced]
    known = [each for each in data.paced if each.status != "unknown"]
    youngest = min((each.days_elapsed for each in known if each.days_elapsed), default=0)
    has_days = all(each.has_days for each in known)
    return Analysed(
        fields={"budgets": records}
        | {name: records[0][name] for name in ("budget_metrics", "pacing_status", "forecast")},
        blocks=wording.describe(data.paced, step.statuses if isinstance(step, Pace) else (), voice),
        confidence=confidence(youngest * has_days, 7, len(known) / len(records)) if known else 0.0,
        issues=[wording.advise(each, voice) for each in data.paced if each.trouble],
        money=sum(each.total for each in data.paced if each.unit == "spend"),
        caveats=wording.caveats(data.paced),
        not_checked=list(wording.not_checked(data.paced, data.without)),
        summary={name: records[0]["budget_metrics"].get(name) for name in _SUMMARY},
    )


def record_of(paced: PacedBudget) -> Record:
    """A budget as the state's `budgets` field holds it."""
    metrics: Record = {
        "total_budget": _round(paced.total),
        "spent_to_date": _round(paced.spent),
        "pacing_ratio": _round(paced.ratio, 6),  # A table rounds it again, and 0.09748 must not become 0.098.
    }
    record: Record = {
        "name": paced.name,
        "level": paced.budget.level,
        "members": [member.name or str(member.account) for member in paced.budget.members],
        "unit": paced.unit,
        "daily_budget": paced.daily_budget,
        "pacing": paced.budget.pacing,
        "start": paced.start and str(paced.start),
        "end": paced.end and str(paced.end),
        "as_of": paced.as_of and str(paced.as_of),
        "pacing_status": paced.status,
        "obstacle": paced.obstacle,
        "money_at_risk": paced.money_at_risk,
        "has_days": paced.has_days,
        "budget_metrics": metrics,
        "forecast": None,
    }
    if paced.status == "unknown":
        return record
    left = paced.days_remaining
    metrics |= {
        "remaining_budget": _round(paced.remaining),
        "days_elapsed": paced.days_elapsed,
        "days_remaining": left,
        "spend_percentage": _round(100 * paced.spent / paced.total) if paced.total else None,
        "time_percentage": None if left is None else _round(100 * paced.share_of_days),
        "expected_spend": _round(paced.expected),
        "daily_run_rate": _round(paced.run_rate),
        "required_daily_spend": _round(paced.required_daily),
    }
    record["forecast"] = {
        "depletion_date": paced.depletion and str(paced.depletion),
        "days_early": paced.days_early,
        "projected_spend": _round(paced.projected),
        "shortfall": None if paced.projected is None else _round(paced.total - paced.projected),
        "required_daily_spend": _round(paced.required_daily),
        "required_change": _round(paced.required_change, 4),
    }
    return record


def _round(value: float | None, places: int = 2) -> float | None:
    return None if value is None else round(value, places)


SPECIALIST = Specialist(
    name=BUDGET,
    title="Pacing",
    state=BudgetAgentState,
    data_field="budget_data",
    analysis_node="analyze_pacing",
    fields=("budget_metrics", "pacing_status", "forecast", "budgets", "issues"),
    data_type=Budgets,
    fetch=get_budgets,
    analyze=analyze,
)
