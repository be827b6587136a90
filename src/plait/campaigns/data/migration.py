"""Bringing a workspace of format 1 to format 2.

Format 1 knew no clients and compared no figures. Its imports are placed again in their order, so that renames
are found and clients are told apart. Nobody can be asked, so where two reports disagree the later import counts,
as it did, and answers say so.
"""

import uuid
from dataclasses import replace

from plait.campaigns.data.connections import parquet_scan, sql_text
from plait.campaigns.data.manifest import Contents, StoredTable
from plait.campaigns.data.matching.placing import place
from plait.campaigns.data.matching.state import ImportState
from plait.campaigns.data.model import Column, DataError, ImportOptions
from plait.campaigns.data.shelf import Shelf, placed
from plait.campaigns.data.vocabulary import word_meaning


def migrate(contents: Contents, shelf: Shelf) -> None:
    state = ImportState(contents, [])
    for number, stored in enumerate(contents.tables):
        try:
            contents.tables[number] = stored = _without_false_conversions(stored, shelf)
            parts = shelf.explored(stored, shelf.folder)
        except DataError:  # A damaged import stays listed, so that it can be removed.
            continue
        contents.new_profiles[stored.parquet] = [part.profile for part in parts]
        for part in parts:
            place(part, ImportOptions(), state, may_ask=False)
    for part in state.parts:
        # Learnings were stored with the account as format 1 knew it. Budgets without a client find theirs.
        if part.client:
            former = replace(part.home.account, client=None)
            part.former_accounts = tuple(dict.fromkeys([*part.former_accounts, former]))
    state.name_the_clients_of_plans()
    migrated = {stored.summary.id: stored for stored in placed(contents.tables, state.parts)}
    contents.tables = [migrated.get(stored.summary.id, stored) for stored in contents.tables]


def _without_false_conversions(stored: StoredTable, shelf: Shelf) -> StoredTable:
    """Format 1 stored Meta's results as conversions even when they were reach or views."""
    if not {"result_type", "conversions"} <= set(stored.fields):
        return stored
    source = parquet_scan(shelf.folder / stored.parquet)
    kinds = shelf.fetch(f"SELECT DISTINCT result_type FROM {source}", [])
    others = ", ".join(sql_text(kind) for (kind,) in kinds if word_meaning("result", kind))
    if not others:
        return stored
    target = shelf.folder / f"{uuid.uuid4().hex}.parquet"
    shelf.fetch(
        f"COPY (SELECT * REPLACE (if(result_type IN ({others}), NULL, conversions) AS conversions), "
        f"conversions AS results FROM {source}) TO {sql_text(str(target))} (FORMAT parquet)",
        [],
    )
    ((conversions, types),) = shelf.fetch(
        f"SELECT sum(conversions), count(DISTINCT result_type) FILTER (conversions > 0) "
        f"FROM {parquet_scan(target)} WHERE role = 'data'",
        [],
    )
    return replace(
        stored,
        summary=replace(stored.summary, conversions=conversions if types < 2 else None),
        parquet=target.name,
        fields=tuple(name for name in stored.fields if name != "conversions" or conversions is not None),
        extras={"results": Column("results", stored.summary.columns.get("conversions", "Results"), "count")},
    )
