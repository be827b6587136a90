"""Which kinds of step an ask needs: a scenario, figures, verdicts, or figures and then verdicts."""

from dataclasses import replace

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.language.building.asked import Asked, CannotCombineError
from plait.campaigns.language.building.figures import figures_for, window_for
from plait.campaigns.language.building.verdicts import (
    JUDGEMENTS,
    STATUSES,
    TESTED,
    pacing_as_figures,
    verdicts_for,
)
from plait.campaigns.language.draft import Draft
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import Diagnose, Fatigue, Forecast, Pace, Peers, Step, WhatIf

_WHOLES = ("demographic", "campaign", "order", "client", "advertiser")


def steps_for(draft: Draft, catalogue: Catalogue, days: Period | None) -> list[Step]:
    asked = Asked(draft, catalogue, days)
    if draft.has_a_window:
        return [window_for(asked)]
    if draft.scenario:
        return [_scenario(asked, draft.scenario)]
    if "everything" in draft.topics:
        filters, when = asked.filters, draft.when
        overview = Diagnose("overview", tuple(draft.metrics), filters, when)
        return [
            *(figures_for(asked) if draft.metrics else ()),
            overview,
            Pace(filters),
            *(Peers(of, (), (), filters, when) for of in ("audiences", "creatives")),
        ]
    if "why" in draft.topics and draft.sides and draft.compares and not draft.move:
        draft.topics.remove("why")  # The causes that are looked for are those of a change over time.
    pacing_as_figures(asked)
    verdicts = verdicts_for(asked)
    gives_its_figures = any(
        isinstance(step, Pace | Fatigue)
        or (isinstance(step, Diagnose) and step.focus in ("why", "anomalies"))
        for step in verdicts
    )
    if _wants_figures(draft) and (
        not gives_its_figures or _is_shaped(draft) or _has_other_metrics(draft, verdicts)
    ):
        return [*figures_for(asked), *verdicts]
    return verdicts or [Diagnose("trend" if draft.move else "overview", (), asked.filters, draft.when)]


def _scenario(asked: Asked, scenario: WhatIf | Forecast) -> Step:
    draft = asked.draft
    if (
        draft.having
        or draft.rankings
        or len(draft.periods) > 1
        or (draft.periods and isinstance(scenario, WhatIf))
    ):
        raise CannotCombineError("a what-if, and a threshold, a ranking or a past period")
    if isinstance(scenario, Forecast):
        return replace(scenario, filters=asked.filters, when=draft.when or scenario.when)
    return replace(scenario, filters=asked.filters)


def _is_shaped(draft: Draft) -> bool:
    return bool(draft.having or draft.show != "figures" or draft.average_per)


def _has_other_metrics(draft: Draft, verdicts: list[Step]) -> bool:
    """ "CTR and pacing" asks for a figure that pacing does not give."""
    is_pacing_alone = all(isinstance(step, Pace) for step in verdicts)
    return is_pacing_alone and bool(set(draft.metrics) - {"spend", "impressions"})


def _wants_figures(draft: Draft) -> bool:
    narrows = bool(draft.having or draft.rankings)
    if "goals" in draft.topics and not narrows:
        return False
    if draft.sides and not set(draft.topics) & {"fatigue", "why", "anomalies", *STATUSES}:
        return True
    if not JUDGEMENTS.isdisjoint(draft.topics) and not narrows and set(draft.by) <= set(TESTED):
        return False
    is_listed = draft.sides or len(draft.periods) > 1 or draft.when.has_gaps
    untested = [column for column in draft.about if column not in (*TESTED, *_WHOLES)]
    return bool(
        draft.metrics
        or draft.by
        or narrows
        or _is_shaped(draft)
        or is_listed
        or untested
        or "span" in draft.topics
    )
