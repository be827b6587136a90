"""Renames that no figures can prove, because the two names share no day. No total depends on them."""

from collections.abc import Sequence

from plait.campaigns.data.matching.pairing import are_alike, resemblance
from plait.campaigns.data.model import Rename
from plait.campaigns.data.querying.days import intersection
from plait.campaigns.data.querying.ledger import Ledger
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.renames import StoredRename

_RESEMBLING = 0.75
_MOST_PAIRS = 400


def suggested_renames(
    ledger: Ledger, known: Sequence[StoredRename], only: Part | None = None
) -> list[Rename]:
    """Where one export follows another, and a name ends with the first as a similar one begins with the second."""
    directory, dismissed = ledger.directory, {(each.level, each.old, each.new) for each in known}
    with_ids = {(entity.level, entity.name) for entity in directory.entities if entity.id}
    found = []
    for level in ("campaign", "order", "line_item"):
        parts = [part for part in ledger.parts if part.dated and part.table.has(level)]
        for number, after in enumerate(parts[1:], 1):
            before = parts[number - 1]
            if (
                only not in (None, after)
                or before.home != after.home
                or intersection(before.spans, after.spans)
            ):
                continue
            old, new = directory.held(before, level), directory.held(after, level)
            gone, come = set(old - new), set(new - old)
            if not (gone and come) or len(gone) * len(come) > _MOST_PAIRS:
                continue
            gone.difference_update(*(directory.held(part, level) for part in parts[number:]))
            come.difference_update(*(directory.held(part, level) for part in parts[:number]))
            reason = f"the one ends with {before.table.name}, and the other begins with {after.table.name}"
            found += [
                Rename(after.home.account, level, this, that, "suggested", reason)
                for this in sorted(filter(None, gone))
                for that in sorted(filter(None, come))
                if are_alike(this, that) or resemblance(this, that) >= _RESEMBLING
                if (level, this, that) not in dismissed and not {(level, this), (level, that)} <= with_ids
            ]
    return found
