"""Something that needs attention, and how urgent it is."""

from dataclasses import dataclass
from typing import Literal

Priority = Literal["low", "medium", "high"]
ALWAYS_URGENT = ("stopped", "no_conversions", "not_delivering", "exhausted", "running_out")
_HIGH_SHARE, _MEDIUM_SHARE = 0.05, 0.01


@dataclass(frozen=True, slots=True)
class Issue:
    kind: str
    name: str | None
    """None for the whole account."""
    money_at_stake: float
    message: str
    action: str

    def priority(self, money_in_scope: float) -> Priority:
        share = self.money_at_stake / (money_in_scope or 1)
        if share >= _HIGH_SHARE or self.kind in ALWAYS_URGENT:
            return "high"
        return "medium" if share >= _MEDIUM_SHARE else "low"


def issue(kind: str, name: str | None, money: float, message: str, action: str) -> Issue:
    return Issue(kind, name or None, round(max(0.0, money), 2), message, action)
