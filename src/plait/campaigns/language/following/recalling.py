"""Steps back into the draft that they were built from."""

from collections.abc import Sequence
from dataclasses import replace

from plait.campaigns.language.building.verdicts import STATUSES
from plait.campaigns.language.draft import Draft, Ranking
from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import (
    Change,
    Compare,
    Diagnose,
    Fatigue,
    Figures,
    Forecast,
    Pace,
    Peers,
    Step,
    WhatIf,
)


def draft_of(steps: Sequence[Step]) -> Draft | None:
    """What the first of `steps` asked for, with the topics of all of them."""
    asked = [step for step in steps if hasattr(step, "filters")]
    if not asked:
        return None
    draft = _draft_of(asked[0])
    for other in map(_draft_of, asked[1:]):
        if not (draft.metrics or draft.rankings):
            draft.topics += [topic for topic in other.topics if topic not in draft.topics]
            draft.about += other.about
        elif other.by == draft.by and other.rankings:
            draft.rankings += other.rankings
    if len(asked) > 3:
        draft.topics = ["everything"]
    return draft


def _draft_of(step: Step) -> Draft:
    draft = Draft(filters=list(getattr(step, "filters", ())), metrics=list(getattr(step, "metrics", ())))
    draft.periods = [when for name in ("when", "baseline") if (when := getattr(step, name, None))]
    match step:
        case Figures():
            _recall_figures(step, draft)
        case Compare():
            draft.by, draft.average_per, draft.as_ratio = list(step.by), step.average_per, step.as_ratio
            draft.sides = [replace(side, when=When()) for side in step.sides if side.filters or not side.when]
            draft.is_paired = all(side.filters and side.when for side in step.sides)
            draft.periods += [side.when for side in step.sides if side.when]
        case Change():
            draft.by, draft.having, draft.average_per = list(step.by), list(step.having), step.average_per
            draft.move, draft.relative, draft.at_least = step.direction or "any", step.relative, step.at_least
            if step.limit:
                draft.rankings = [Ranking("lowest" if step.smallest_first else "highest", None, step.limit)]
            draft.compares = True
        case WhatIf() | Forecast():
            draft.scenario, draft.metrics = step, []
        case Pace():
            draft.topics = [next((topic for topic, own in STATUSES.items() if own == step.statuses), "pace")]
        case Diagnose():
            draft.topics = [{"overview": "performance", "trend": "performance"}.get(step.focus, step.focus)]
            draft.move = "any" if step.focus == "trend" else None
        case Peers():
            draft.about = list(step.columns or ["audience" if step.of == "audiences" else "creative"])
            draft.topics = [{"best": "strong", "worst": "weak", None: "performance"}[step.end]]
        case Fatigue():
            draft.topics = ["fatigue"]
    return draft


def _recall_figures(step: Figures, draft: Draft) -> None:
    draft.by, draft.having, draft.show = list(step.by), list(step.having), step.show
    draft.either, draft.within, draft.within_each = step.either, list(step.within), step.within_each
    draft.average_per, draft.limit_within = step.average_per, step.limit_within
    draft.within_when = step.within_when
    draft.cumulative, draft.moving_days = step.cumulative, step.moving_days
    draft.covering, draft.place_of = step.covering, list(step.place_of)
    if step.order:
        draft.rankings = [Ranking(step.order.end, step.order.metric, step.limit, True, step.skip)]
    if step.then:
        draft.then = Ranking(step.then.end, step.then.metric)
