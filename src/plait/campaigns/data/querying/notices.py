"""What a newly imported table means for the tables that were there before it."""

from collections.abc import Iterator
from dataclasses import replace

from plait.campaigns.data.model import Budget, Entity
from plait.campaigns.data.querying.directory import Directory, spelling
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS, covers, intersection, ranked, shared_levels
from plait.campaigns.data.querying.plans import in_force, stated_in
from plait.campaigns.data.querying.source import Snapshot
from plait.campaigns.data.querying.tables import BUDGET_AMOUNTS, Part, Table

_MOST_OVERLAPS = 3


def budget_count(table: Table) -> int:
    budgets = (
        replace(stated.plan, name=stated.id or spelling(stated.plan.name))
        for part in table.parts
        for stated, _ in stated_in(part)
        if isinstance(stated.plan, Budget)
    )
    return len(in_force(budgets))


def notices(snapshot: Snapshot, table: Table) -> Iterator[str]:
    for part in table.parts:
        yield from _about_budgets(snapshot, part)
        if not (account := snapshot.accounts.get(part)):
            continue
        if account.platform != (table.platform or "table"):
            yield f"It shares names and days with {account}, so it counts there. If not, give --platform."
        ledger = snapshot.ledgers[account]
        yield from _about_spellings(part, ledger.directory)
        earlier = ledger.parts[: ledger.parts.index(part)]
        overlapped = [other for other in earlier if covers(other, [part], ledger.directory)]
        for other in overlapped[-_MOST_OVERLAPS:]:
            yield from _about_overlap(part, other, ledger.directory)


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
        written = {member.get(level) for member in part.members}
        for entity in directory.entities:
            if entity.level == level and not entity.id and (others := _respelt(entity) & written):
                yield f"{min(others)!r} is taken to be another spelling of {entity.name!r}."
                break


def _respelt(entity: Entity) -> set[str]:
    return {alias for alias in entity.aliases if spelling(alias) == spelling(entity.name)}


def _about_overlap(new: Part, old: Part, directory: Directory) -> Iterator[str]:
    shared = intersection(new.spans, old.spans)
    days = f"{shared[0][0]} to {shared[-1][1]}" if new.dated and old.dated else "the same days"
    apart = "If it is from another ad account, import both again with --advertiser."
    if new.table.levels != old.table.levels and not shared_levels(new, old, directory):
        yield f"It has no names to compare with {old.table.name}, so only one counts for {days}. {apart}"
        return
    if ranked([old, new], ())[0] is old or new.table.levels != old.table.levels:
        yield f"{old.table.name} also covers {days}. What both hold is counted once."
        return
    yield f"It replaces {old.table.name} for {days}, wherever both have the same names. {apart}"
    level = next(filter(new.table.has, BUDGET_HOLDERS), None)
    if level and f"{level}_id" not in new.table.fields:
        gone, come = (
            directory.held(a, level) - directory.held(b, level) for a, b in ((old, new), (new, old))
        )
        if gone and come:
            yield (
                f"{min(map(str, gone))!r} is only in {old.table.name} and {min(map(str, come))!r} only here. "
                "If that is a rename, the shared days count twice: export ids, or remove the older import."
            )
