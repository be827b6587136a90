"""An item's verdict against its peers, from its gaps on the metrics that count.

A verdict is on one named metric, and never goes against the goal metric. A cheap ad is not weak for having
few clicks, and a dear one is not strong for having many.
"""

from dataclasses import dataclass
from typing import Literal

from plait.campaigns.analysis.comparison import MIN_GAP, Comparison
from plait.campaigns.analysis.metrics import Sums

Kind = Literal["top", "bottom", "mixed", "no_clear_difference", "too_little_data", "no_peers", "not_tested"]


@dataclass(frozen=True, slots=True)
class Gap:
    """An item against its peers on one metric, in that metric's own units."""

    metric: str
    test: Comparison
    value: float | None
    peer_value: float | None
    interval: tuple[float | None, float | None]
    against_all: float
    """Its rate over that of everything in the scope, peer or not. Above 1 is better."""

    @property
    def direction(self) -> int:
        """1 or -1 for a gap that is big enough to matter, were it real, and otherwise 0."""
        return _direction(self.test.lift)

    def is_clear(self, threshold: float) -> bool:
        return self.test.p_value is not None and self.test.p_value <= threshold and self.test.stands_out


@dataclass(frozen=True, slots=True)
class Verdict:
    name: str
    dimension: str
    kind: Kind
    sums: Sums
    main_metric: str
    main: Gap | None
    deciding: Gap | None
    """The gap that the verdict is on: `main`, unless the backup metric settled it."""
    goal: Gap | None
    campaign: str | None
    campaigns: int
    channel: str | None
    active: bool

    @property
    def metric(self) -> str:
        return self.deciding.metric if self.deciding else self.main_metric

    @property
    def is_finding(self) -> bool:
        return self.kind in ("top", "bottom")

    @property
    def score(self) -> float:
        """Ranks items on the main metric, without letting a few events put one first or last."""
        return self.main.test.shrunken_lift if self.main else 1.0

    @property
    def money_at_stake(self) -> float:
        """Spend beyond what its peers would need for the same results."""
        if self.kind != "bottom" or self.main is None:
            return 0.0
        lift = self.main.test.lift if self.deciding is self.main else self.score
        return round(max(0.0, self.sums.get("spend", 0.0) * (1 - lift)), 2)


def decide(main: Gap, backup: Gap | None, goal: Gap | None, threshold: float) -> tuple[Kind, Gap]:
    """The verdict, and the gap that it is on."""
    if main.is_clear(threshold):
        if goal and goal.direction == -main.direction:
            return "mixed", main
        return "top" if main.direction > 0 else "bottom", main
    # The backup only confirms: the main metric must point the same way, among peers and over the whole scope.
    if (
        backup
        and backup.is_clear(threshold)
        and backup.direction == main.direction == _direction(main.against_all)
    ):
        return "top" if backup.direction > 0 else "bottom", backup
    return "too_little_data" if main.test.p_value is None else "no_clear_difference", main


def _direction(lift: float) -> int:
    return (lift >= 1 + MIN_GAP) - (lift <= 1 - MIN_GAP)
