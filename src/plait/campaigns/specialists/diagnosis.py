"""What the performance specialist reads, and what it makes of it."""

from dataclasses import dataclass

from plait.campaigns.analysis.metrics import Sums
from plait.campaigns.plan.days import Period
from plait.campaigns.specialists.goals import Attempt, GoalVerdict
from plait.campaigns.specialists.history import History
from plait.campaigns.specialists.incidents import Incident
from plait.campaigns.specialists.trends import Decline, Trends


@dataclass(frozen=True, slots=True)
class Delivery:
    totals: Sums
    held: list[str]
    """The measures that the data has a column for."""
    period: Period | None
    unit: str | None
    parts: dict[str, Sums]
    """The totals of each campaign or order."""
    attempts: list[Attempt]
    history: History | None


@dataclass(frozen=True, slots=True)
class Diagnosis:
    data: Delivery
    main: str
    """The metric that the trend and its causes are about."""
    goals: list[GoalVerdict]
    trends: Trends | None
    declines: list[Decline]
    incidents: list[Incident]
    too_new: list[str]
    """The items with too little history for anomalies."""
