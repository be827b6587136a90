"""The steps that give verdicts: pacing, diagnoses, peers and fatigue."""

from typing import Literal

from plait.campaigns.language.building.asked import Asked
from plait.campaigns.language.draft import Draft, Ranking
from plait.campaigns.plan.agents import AUDIENCE_COLUMNS, BUDGET_METRICS, CREATIVE_COLUMNS
from plait.campaigns.plan.days import When, preceding
from plait.campaigns.plan.steps import Diagnose, End, Fatigue, Operator, Pace, Peers, Step, Threshold

TESTED = (*AUDIENCE_COLUMNS, *CREATIVE_COLUMNS)
JUDGEMENTS = frozenset({"weak", "strong"})
STATUSES = {
    "pace": (),
    "under_pacing": ("under_pacing", "not_delivering"),
    "over_pacing": ("over_pacing", "exhausted"),
    "not_under_pacing": ("on_pace", "over_pacing", "exhausted"),
    "not_over_pacing": ("on_pace", "under_pacing", "not_delivering"),
    "off_pace": ("under_pacing", "not_delivering", "over_pacing", "exhausted"),
}
_FOCUSES: tuple[Literal["why", "anomalies", "goals"], ...] = ("why", "anomalies", "goals")
_OFF_PACE = {
    "under_pacing": Threshold("pacing_ratio", "<", 0.9),
    "over_pacing": Threshold("pacing_ratio", ">", 1.1),
}
_MIRRORED: dict[Operator, Operator] = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_MISSED = {"under_pacing": Threshold("budget_used", "<", 1), "over_pacing": Threshold("budget_used", ">", 1)}


def pacing_as_figures(asked: Asked) -> None:
    """ "Which order is furthest behind?" is a ranking, and "behind, with a CPM over 100" is two thresholds."""
    draft = asked.draft
    topic = next((topic for topic in ("under_pacing", "over_pacing", "pace") if topic in draft.topics), None)
    has_figure = not set(draft.metrics).isdisjoint(BUDGET_METRICS)
    if draft.show == "count" and not STATUSES.keys().isdisjoint(draft.topics) and not draft.having:
        draft.show, draft.by = "figures", []  # The verdict opens with how many budgets have each status.
        return
    ends = (
        [budget.end for budget in asked.catalogue.source.budgets()] if topic in _MISSED and draft.by else []
    )
    is_over = bool(ends and asked.days and all(end and end <= asked.days.end for end in ends))
    if topic is None or not (draft.rankings or draft.having or has_figure or is_over):
        return
    draft.topics = [each for each in draft.topics if each not in STATUSES]
    if gaps := [test for test in draft.having if test.metric == "projected_gap" and topic != "pace"]:
        draft.having = [test for test in draft.having if test not in gaps] + _sized_gaps(gaps, topic)
    elif "projected_gap" in draft.metrics and draft.by and not draft.rankings:
        draft.having.append(Threshold("projected_gap", "<" if topic == "under_pacing" else ">", 0))
    elif draft.rankings and not draft.having:
        metric = "projected_gap" if "projected_gap" in draft.metrics else "pacing_ratio"
        draft.metrics = [key for key in draft.metrics if key != "spend"]
        draft.rankings = [
            Ranking(_end_of_pacing(topic, each.end), metric, each.limit)
            if each.metric in (None, "spend", metric)
            else each
            for each in draft.rankings
        ]
    elif topic != "pace" and (not has_figure or (draft.by and not draft.rankings)):
        draft.having.append((_MISSED if is_over else _OFF_PACE)[topic])
    elif not has_figure and not any(test.metric in BUDGET_METRICS for test in draft.having):
        draft.metrics.append("pacing_ratio")


def _sized_gaps(tests: list[Threshold], topic: str) -> list[Threshold]:
    """An underspend of more than 500 is a gap below -500."""
    if topic == "over_pacing":
        return [*tests, Threshold("projected_gap", ">", 0)]
    mirrored = [
        Threshold(test.metric, _MIRRORED.get(test.operator, test.operator), -test.value) for test in tests
    ]
    return [*mirrored, Threshold("projected_gap", "<", 0)]


def _end_of_pacing(topic: str, end: End) -> End:
    """The most behind has the lowest ratio, and the worst pacing is taken to be behind."""
    is_most = end in ("highest", "worst") if topic != "pace" else end in ("lowest", "worst")
    return "highest" if is_most == (topic == "over_pacing") else "lowest"


def verdicts_for(asked: Asked) -> list[Step]:
    draft, steps = asked.draft, list[Step]()
    if draft.sides and asked.together is None and set(draft.topics) <= {"performance"}:
        return []
    metrics = tuple(key for key in draft.metrics if key not in BUDGET_METRICS)
    pacing = [topic for topic in draft.topics if topic in STATUSES]
    focus = next((topic for topic in _FOCUSES if topic in draft.topics), None)
    if focus == "why" and pacing and not metrics:
        focus = None
    if focus:
        steps.append(Diagnose(focus, metrics, asked.filters, *_periods_to_explain(asked)))
    elif draft.move and "fatigue" in draft.topics and metrics:
        steps.append(Diagnose("trend", metrics, asked.filters, *asked.later_and_earlier))
    if pacing:
        statuses = STATUSES[pacing[0]] if len(pacing) == 1 else ()
        when = asked.later_and_earlier[0]
        steps.append(Pace(asked.filters, when, draft.looks_back and bool(when), statuses))
    if "fatigue" in draft.topics:
        steps.append(Fatigue(asked.filters, asked.later_and_earlier[0]))
    elif (not steps or focus == "why") and _wants_peers(draft):
        steps += _peers(asked, metrics)
    return steps


def _periods_to_explain(asked: Asked) -> tuple[When, When]:
    """A day is explained against the same weekday a week earlier, or where the data is too short, the day before."""
    when, baseline = asked.later_and_earlier
    if when and not baseline and asked.days and "why" in asked.draft.topics:
        period = asked.ends(when)
        if period.previous().start < asked.days.start <= (before := preceding(period)).start:
            return when, When(before.start, before.end)
    return when, baseline


def _wants_peers(draft: Draft) -> bool:
    """Whether a gap is real is worth a test when no figure is asked for: "which ads work?"."""
    if draft.when.has_gaps or len(draft.periods) > 1 or draft.having or draft.show != "figures":
        return False
    if any(each.metric or each.end not in ("best", "worst") or each.is_counted for each in draft.rankings):
        return False
    if draft.sides and any(each.column not in TESTED for side in draft.sides for each in side.filters):
        return False
    if "why" in draft.topics or not JUDGEMENTS.isdisjoint(draft.topics):
        return True
    return not (draft.metrics or draft.move) and bool(
        draft.rankings or not draft.by or "performance" in draft.topics
    )


def _peers(asked: Asked, metrics: tuple[str, ...]) -> list[Step]:
    draft, filters = asked.draft, asked.filters
    judges = not JUDGEMENTS.isdisjoint(draft.topics)
    columns, overview = [*draft.by, *draft.about], list[Step]()
    if judges and not columns:
        held = asked.catalogue.columns()
        columns = [each.column for each in filters if each.column in TESTED] or [
            c for c in TESTED if c in held
        ]
    elif not columns and not draft.sides and "why" not in draft.topics:
        columns = [
            f.column
            for f in filters
            if f.column in ("line_item", "creative") and len(f.values) == 1 and not f.exclude
        ]
        overview = [Diagnose("overview", (), filters, draft.when)] if columns else []
    if "demographic" in columns:
        columns += ["age", "gender"]
    ends = {ranking.end for ranking in draft.rankings} | {
        "best" if t == "strong" else "worst" for t in draft.topics if t in JUDGEMENTS
    }
    end: Literal["best", "worst"] | None = (
        "best" if ends == {"best"} else "worst" if ends == {"worst"} else None
    )
    audiences = tuple(column for column in AUDIENCE_COLUMNS if column in columns)
    creatives = tuple(column for column in CREATIVE_COLUMNS if column in columns)
    peers = [
        Peers("audiences", audiences, metrics, filters, draft.when, end),
        Peers("creatives", creatives, metrics, filters, draft.when, end),
    ]
    return [*overview, *(step for step in peers if step.columns)]
