"""The specialists' names, and which of them a step calls for."""

from plait.campaigns.plan.steps import Change, Compare, Fatigue, Figures, Pace, Peers, Remember, Step, WhatIf

PERFORMANCE, BUDGET, AUDIENCE, CREATIVE = AGENTS = (
    "performance_diagnosis",
    "budget_pacing",
    "audience_targeting",
    "creative_inventory",
)
AUDIENCE_COLUMNS = ("audience", "age", "gender", "line_item")
CREATIVE_COLUMNS = ("creative", "size")
BUDGET_METRICS = (
    *("budget", "daily_budget", "budget_spent", "budget_left", "budget_left_share", "budget_used"),
    *("time_used", "days_left", "days_of_budget", "expected_spend", "pacing_ratio", "pace_gap"),
    *(
        "run_rate",
        "required_daily",
        "daily_gap",
        "projected",
        "projected_gap",
        "projected_left",
        "projected_used",
    ),
)


def metrics_of(step: Figures) -> list[str]:
    """Every metric that `step` shows, tests or sorts on."""
    orders = [order.metric for order in (step.then, step.order) if order]
    return list(dict.fromkeys([*step.metrics, *orders, *(test.metric for test in step.having)]))


def agent_for(step: Step) -> str | None:
    """A figure belongs to the specialist for the column that it is cut by, or else narrowed by."""
    if isinstance(step, Remember):
        return None
    if isinstance(step, Pace | WhatIf):
        return BUDGET
    if isinstance(step, Figures) and not set(metrics_of(step)).isdisjoint(BUDGET_METRICS):
        return BUDGET
    if isinstance(step, Peers):
        return AUDIENCE if step.of == "audiences" else CREATIVE
    if isinstance(step, Fatigue):
        return CREATIVE
    if isinstance(step, Figures | Compare | Change):
        sides = step.sides if isinstance(step, Compare) else ()
        filters = [*(each for side in sides for each in side.filters), *step.filters]
        for column in step.by or [each.column for each in filters]:
            if column in CREATIVE_COLUMNS:
                return CREATIVE
            if column in AUDIENCE_COLUMNS:
                return AUDIENCE
    return PERFORMANCE
