"""What the user should know of a new table's budgets and spellings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from plait.campaigns.data.model import Budget, Entity
from plait.campaigns.data.querying.directory import Directory, spelling
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.plans import in_force, stated_in
from plait.campaigns.data.querying.source import Snapshot
from plait.campaigns.data.querying.tables import BUDGET_AMOUNTS


def budget_count(parts: Sequence[Part]) -> int:
    budgets = (
        replace(stated.plan, account=part.home.account, name=stated.id or spelling(stated.plan.name))
        for part in parts
        for stated, _ in stated_in(part)
        if isinstance(stated.plan, Budget)
    )
    return len(in_force(budgets))


def notices(snapshot: Snapshot, part: Part) -> Iterator[str]:
    if part.table.fields.keys() & BUDGET_AMOUNTS:
        yield from _about_budgets(snapshot, snapshot.as_planned(part))
    if account := snapshot.accounts.get(part):
        yield from _about_spellings(part, snapshot.ledgers[account].directory)


def _about_budgets(snapshot: Snapshot, part: Part) -> Iterator[str]:
    owners = {
        each.plan.name: owner for each, owner in snapshot.plans.owned(part) if isinstance(each.plan, Budget)
    }
    if unmatched := sorted(name for name, entity in owners.items() if not entity):
        reason = (
            "several campaigns use the name. Export ids to tell them apart"
            if part.table.measures
            else "nothing imported so far has the name or id"
        )
        share = f"{len(unmatched)} of {len(owners)}"
        yield f"{share} budgets are not in use, such as that of {unmatched[0]!r}: {reason}."
    if not owners and any(member.get(name) for member in part.members for name in BUDGET_AMOUNTS):
        yield "The budgets are not used: they do not belong to one campaign, order or line item each."


def _about_spellings(part: Part, directory: Directory) -> Iterator[str]:
    for level in part.table.levels:
        written = part.written(level)
        for entity in directory.entities:
            if entity.level == level and not entity.id and (others := _respelt(entity) & written):
                yield f"{min(others)!r} is taken to be another spelling of {entity.name!r}."
                break


def _respelt(entity: Entity) -> set[str]:
    return {alias for alias in entity.aliases if spelling(alias) == spelling(entity.name)}
