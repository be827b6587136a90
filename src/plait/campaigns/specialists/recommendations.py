"""A specialist's issues as recommendations, most money at stake first."""

from collections.abc import Sequence

from plait.campaigns.specialists.spec import Analysed
from plait.campaigns.state import Record
from plait.campaigns.wording.advice import ALWAYS_URGENT

_PRIORITIES = ("low", "medium", "high")


def rank(recommendations: Sequence[Record]) -> list[Record]:
    """Most money first. Accounts keep their order, since their currencies may differ."""
    accounts = list(dict.fromkeys(each["account"] for each in recommendations))
    ranked = sorted(recommendations, key=lambda r: (accounts.index(r["account"]), -r["money_at_stake"]))
    # Each specialist weighs money against its own total, but more money must never read as less urgent.
    floors: dict[str, str] = {}
    for index, each in reversed(list(enumerate(ranked))):
        priority = max(each["priority"], floors.get(each["account"], "low"), key=_PRIORITIES.index)
        ranked[index] = each | {"priority": priority}
        if each["kind"] not in ALWAYS_URGENT:
            floors[each["account"]] = priority
    return ranked


def recommendations_from(found: Analysed, agent: str, account: str, currency: str | None) -> list[Record]:
    return [
        {
            "priority": issue.priority(found.money),
            "action": issue.action,
            "reason": issue.message,
            "agent": agent,
        }
        | {"kind": issue.kind, "name": issue.name, "money_at_stake": issue.money_at_stake}
        | {"currency": currency, "account": account}
        for issue in found.issues
    ]
