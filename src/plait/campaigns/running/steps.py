"""Each step to the code that runs it, once for each currency or account that it covers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from plait.campaigns.catalogue import Catalogue, catalogue_of
from plait.campaigns.data import LEVELS, Account, Goal, Source, by_currency
from plait.campaigns.plan.results import Basis, CannotAnswerError, Grid, Refusal, Result
from plait.campaigns.plan.steps import (
    Analysis,
    Change,
    Compare,
    Figures,
    Filter,
    Forecast,
    Plan,
    Query,
    Remember,
    Step,
    WhatIf,
)
from plait.campaigns.running.analyses import run_analysis
from plait.campaigns.running.checking import check_columns, check_filters
from plait.campaigns.running.comparing import run_change, run_compare
from plait.campaigns.running.faults import faults_of
from plait.campaigns.running.figures import FigureRun
from plait.campaigns.running.own_shares import run_own_shares
from plait.campaigns.running.scenarios import ForecastRun, run_what_if
from plait.campaigns.running.sums import Summer
from plait.campaigns.running.windows import run_windows
from plait.campaigns.state import Record
from plait.campaigns.targets import goals_in_force


def run(plan: Plan, source: Source, *, learnings: Sequence[Record] = ()) -> list[Result]:
    """The results of each step, in order. A step that the data cannot answer gives a `Refusal`."""
    catalogue, results = catalogue_of(source), list[Result]()
    for step in () if plan.unread else plan.steps:
        if not isinstance(step, Remember) and (faults := "; ".join(faults_of(step))):
            results.append(Refusal(step, Basis("", None, None), f"the step is not valid ({faults})"))
        elif isinstance(step, Query):
            results += run_query(step, catalogue, plan.as_of, learnings)
        elif isinstance(step, Analysis):
            results += run_analysis(step, catalogue, plan.as_of, learnings)
    return results


def narrowed(plan: Plan, within: Sequence[Filter]) -> Plan:
    """`plan` with the filters of `within` on each step, except where the step names items of that kind itself."""
    within = plan.in_view(within)

    def narrow(step: Step) -> Step:
        if isinstance(step, Remember):
            return step
        named = {each.column for own in _filter_sets(step) for each in own if not each.exclude}
        has_items = not named.isdisjoint(("campaign", "order"))
        added = [
            each for each in within if each.column not in named and not (has_items and each.column in LEVELS)
        ]
        if isinstance(step, Figures) and step.show == "share" and (step.filters or step.by or step.when):
            return replace(step, within=(*added, *step.within))
        return replace(step, filters=(*added, *step.filters))

    return replace(plan, steps=tuple(map(narrow, plan.steps))) if within else plan


def _filter_sets(step: Query | Analysis) -> list[tuple[Filter, ...]]:
    """Each set of filters that the step reads rows with."""
    if isinstance(step, Compare) and step.sides:
        return [(*step.filters, *side.filters) for side in step.sides]
    if isinstance(step, WhatIf | Forecast) and step.move_to:
        return [step.filters, step.move_to]
    return [(*step.within, *step.filters) if isinstance(step, Figures) else step.filters]


def run_query(
    step: Query, catalogue: Catalogue, as_of: date | None, learnings: Sequence[Record] = ()
) -> list[Grid | Refusal]:
    try:
        accounts = _accounts(step, catalogue)
    except CannotAnswerError as problem:
        return [Refusal(step, Basis("", None, None), str(problem))]

    def goals() -> list[Goal]:
        day = min(filter(None, [as_of, step.when.end if isinstance(step, Figures) else None]), default=None)
        return [goal for each in accounts for goal in goals_in_force(catalogue.source, learnings, each, day)]

    results: list[Grid | Refusal] = []
    for group in by_currency(accounts):
        try:
            results.append(_grid(step, Summer(catalogue, group, as_of), goals))
        except CannotAnswerError as problem:
            results.append(Refusal(step, Summer(catalogue, group, None).basis(None), str(problem)))
    return results


def _accounts(step: Query, catalogue: Catalogue) -> list[Account]:
    check_columns(catalogue, [*getattr(step, "by", ()), *filter(None, [getattr(step, "average_per", None)])])
    bars = [test.like for test in getattr(step, "having", ())]
    for filters in (*_filter_sets(step), *bars, getattr(step, "place_of", ())):
        check_filters(catalogue, filters)
    is_a_share = isinstance(step, Figures) and step.show == "share"
    sets = [step.within] if isinstance(step, Figures) and is_a_share else _filter_sets(step)
    wanted = {account for filters in sets for account in catalogue.accounts_for(filters)}
    if is_a_share:
        currencies = {account.currency for account in catalogue.accounts_for(step.filters)}
        wanted = {account for account in wanted if account.currency in currencies}
    if not wanted:
        raise CannotAnswerError(
            "no account holds all of that" if catalogue.accounts else "there is no data yet"
        )
    return [account for account in catalogue.accounts if account in wanted]


def _grid(step: Query, summer: Summer, goals: Callable[[], Sequence[Goal]]) -> Grid:
    match step:
        case Figures(within_each=True):
            return run_own_shares(step, summer)
        case Figures() if step.cumulative or step.moving_days:
            return run_windows(step, summer)
        case Figures():
            return FigureRun(step, summer, goals).grid()
        case Compare():
            return run_compare(step, summer)
        case Change():
            return run_change(step, summer)
        case WhatIf():
            return run_what_if(step, summer)
        case Forecast():
            return ForecastRun(step, summer).grid()
