"""Taking tables that have been read into the contents of a workspace."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from plait.campaigns.data.manifest import Contents, Placement, StoredTable
from plait.campaigns.data.matching.placing import place
from plait.campaigns.data.matching.state import ImportState
from plait.campaigns.data.matching.suggesting import suggested_renames
from plait.campaigns.data.model import LEVELS, Budget, DataError, Imported, ImportOptions, Rename
from plait.campaigns.data.querying.notices import budget_count, notices
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.plans import stated_in
from plait.campaigns.data.querying.source import Snapshot
from plait.campaigns.data.shelf import Shelf, placed
from plait.campaigns.data.vocabulary import word_meaning

_LONGEST_NAME = 100
_MOST_NOTED = 5


def take_in(
    arriving: Sequence[tuple[StoredTable, Sequence[Part]]],
    options: ImportOptions,
    contents: Contents,
    shelf: Shelf,
) -> dict[str, Imported]:
    """Place each table among `contents`, or raise a question. Returns what to tell of each, by its id."""
    options = checked(options, contents)
    corrected = [find_import(contents, options.replaces)] if options.replaces else []
    leaving = {stored.summary.id for stored in corrected}
    state = ImportState(
        contents, shelf.parts([stored for stored in contents.tables if stored.summary.id not in leaving])
    )
    tables = {stored.summary.id: stored for stored in contents.tables}

    told: dict[str, Imported] = {}
    # Files that name their client go first, since the others are matched against them.
    for stored, parts in sorted(
        arriving, key=lambda each: (not each[1][0].profile.advertiser, each[1][0].last_day)
    ):
        id = stored.summary.id
        if (correction := _correction_of(id, state)) and not (options.overlap or options.replaces):
            note = f"It is left out, since {correction} has corrected it. To go back to it, give --overlap replace."
            told[id] = stored.warned([note]).summary
            continue
        contents.corrected.pop(id, None)
        contents.corrected |= dict.fromkeys(leaving - {id}, id)
        own = _inheriting(options, stored, corrected[0]) if corrected else options
        _place_table(stored, parts, tables.get(id), own, state)
        tables[id] = replace(stored, imported_on=tables[id].imported_on if id in tables else date.today())
        contents.tables = list(tables.values())
        contents.new_profiles[stored.parquet] = [part.profile for part in parts]

    snapshot = Snapshot(state.parts, renames=contents.renames)
    contents.tables = placed(tables.values(), state.parts)
    kept = {stored.summary.id: number for number, stored in enumerate(contents.tables)}
    for stored, parts in arriving:
        id = stored.summary.id
        if id in kept and id not in told:
            described = _described(contents.tables[kept[id]], parts, snapshot, state)
            contents.tables[kept[id]], told[id] = described, described.summary
        told.setdefault(
            id, stored.warned(["It is left out, since another of these files corrects it."]).summary
        )
    return told


def checked(options: ImportOptions, contents: Contents) -> ImportOptions:
    """With the platform under the name that the workspace knows it by."""
    for what, name in (("client", options.client), ("platform", options.platform)):
        if name and (len(name) > _LONGEST_NAME or not name.isprintable()):
            raise DataError(f"The name of a {what} must be one line of at most {_LONGEST_NAME} characters.")
    if options.currency and not re.fullmatch("[A-Z]{3}", options.currency):
        raise DataError(
            f"A currency is a three-letter code in capitals, such as USD, not {options.currency!r}."
        )
    typed = " ".join((options.platform or "").split())
    in_use = {stored.summary.platform.casefold(): stored.summary.platform for stored in contents.tables}
    return replace(
        options, platform=word_meaning("platform", typed) or in_use.get(typed.casefold(), typed) or None
    )


def find_import(contents: Contents, which: str) -> StoredTable:
    """The import with this id or file name."""
    found = [table for table in contents.tables if which == table.summary.id] or [
        table for table in contents.tables if table.summary.file in (which, Path(which).name)
    ]
    if not found:
        raise DataError(f"There is no import {which!r}. See them with: plait campaigns imports")
    if len(found) > 1:
        ids = ", ".join(table.summary.id for table in found)
        raise DataError(f"{len(found)} imports are called {which!r}. Give one of their ids: {ids}.")
    return found[0]


def _inheriting(options: ImportOptions, new: StoredTable, corrected: StoredTable) -> ImportOptions:
    """A correction is of the same account as what it corrects, unless it or the user says otherwise."""
    accounts = {placement.home.account for placement in corrected.placements}
    if len(accounts) != 1:
        return options
    (account,) = accounts
    was_told = corrected.recipe and corrected.recipe.options.platform
    return replace(
        options,
        client=account.client if options.client is None else options.client,
        platform=options.platform or (account.platform if was_told or not new.platform else None),
        currency=options.currency or account.currency,
    )


def _correction_of(id: str, state: ImportState) -> str | None:
    """The name of the import that has taken the place of this one, perhaps after others."""
    names = {part.table.id: part.table.name for part in state.parts}
    seen = {id}
    while (later := state.contents.corrected.get(id)) and later not in seen:
        if later in names:
            return names[later]
        seen.add(id := later)
    return None


def _place_table(
    stored: StoredTable,
    parts: Sequence[Part],
    before: StoredTable | None,
    options: ImportOptions,
    state: ImportState,
) -> None:
    """`before` is an earlier import of the very same file."""
    earlier = [part for part in state.parts if part.table.id == stored.summary.id]
    state.remove(stored.summary.id)
    answered = options.client is not None or options.platform or options.overlap or options.renamed
    if (
        before
        and not answered
        and _same_reading(before.summary, stored.summary)
        and _same_parts(earlier, parts)
    ):
        state.parts += [Placement.of(old).apply_to(new) for old, new in zip(earlier, parts, strict=True)]
        return
    if options.client is None and len(earlier) == 1 and earlier[0].client and not parts[0].profile.advertiser:
        options = replace(options, client=earlier[0].client)
    for part in parts:
        place(part, options, state)
    if len(earlier) == len(parts) == 1:
        state.follow(parts, earlier[0].home.account)


def _same_reading(one: Imported, other: Imported) -> bool:
    return all(
        getattr(one, name) == getattr(other, name) for name in ("rows", "spend", "impressions", "currency")
    )


def _same_parts(these: Sequence[Part], those: Sequence[Part]) -> bool:
    def outline(part: Part) -> tuple[object, ...]:
        return part.currency, part.profile.advertiser, part.spans, part.table.name_columns

    return list(map(outline, these)) == list(map(outline, those))


def _described(
    stored: StoredTable, parts: Sequence[Part], snapshot: Snapshot, state: ImportState
) -> StoredTable:
    id = stored.summary.id
    renames = tuple(
        Rename(
            each.account,
            each.level,
            each.old,
            each.new,
            "found" if each.status == "found" else "confirmed",
            each.reason,
        )
        for each in state.found[id]
    )
    warnings = (
        *stored.summary.warnings,
        *dict.fromkeys(state.warnings[id]),
        *_possible_renames(parts, snapshot, state),
        *(notice for part in parts for notice in notices(snapshot, part)),
    )
    notes = (*dict.fromkeys(state.notes[id]), *_found_renames(renames))
    summary = replace(
        stored.summary, warnings=warnings, notes=notes, budgets=budget_count(parts), renames=renames
    )
    # Working out whose the budgets are takes a look at every item, so it is done once.
    levels = {
        each.plan.level for part in parts for each, _ in stated_in(part) if isinstance(each.plan, Budget)
    }
    level = levels.pop() if len(parts) == len(levels) == 1 and levels <= set(LEVELS) else stored.budget_level
    return replace(stored, summary=summary, budget_level=level)


def _found_renames(found: Sequence[Rename]) -> Iterator[str]:
    for rename in found[:_MOST_NOTED]:
        yield f"{rename.old!r} is now called {rename.new!r}, and counts as one item."
    if len(found) > _MOST_NOTED:
        yield f"{len(found) - _MOST_NOTED} more items have new names."


def _possible_renames(parts: Sequence[Part], snapshot: Snapshot, state: ImportState) -> Iterator[str]:
    for part in parts:
        if ledger := snapshot.ledgers.get(part.home.account):
            for rename in suggested_renames(ledger, state.contents.renames, part)[:_MOST_NOTED]:
                yield f"{rename.new!r} may be {rename.old!r} renamed. They count as two items until that is confirmed."
