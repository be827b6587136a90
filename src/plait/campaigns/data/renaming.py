"""Renaming items and clients by hand, and saying whose an import is."""

import difflib
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Literal

from plait.campaigns.data.importing import checked, find_import
from plait.campaigns.data.manifest import Contents
from plait.campaigns.data.matching.placing import place
from plait.campaigns.data.matching.state import ImportState
from plait.campaigns.data.matching.suggesting import suggested_renames
from plait.campaigns.data.model import Account, DataError, Entity, Imported, ImportOptions, Rename
from plait.campaigns.data.narrowing import clients, find_client
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS
from plait.campaigns.data.querying.renames import StoredRename, side_by_side
from plait.campaigns.data.querying.source import SqlSource
from plait.campaigns.data.shelf import Shelf, placed

Among = Account | Sequence[Account] | None


class Renaming(SqlSource):
    """The part of a workspace that edits who is who. Budgets, goals and learnings follow."""

    _shelf: Shelf

    @abstractmethod
    def _editing(self) -> AbstractContextManager[Contents]:
        """The manifest's contents, saved when the block ends."""

    def renames(self) -> list[Rename]:
        """Those in force, other than by an id, and then those that are only suggested."""
        snapshot = self._snapshot()
        found = [
            Rename(each.account, each.level, each.old, each.new, each.status, each.reason)
            for each in snapshot.renames
            if each.status != "undone" and each.account in snapshot.ledgers
            if each.status == "confirmed"
            or snapshot.ledgers[each.account].directory.knows(each.level, each.old, each.new)
        ]
        listed = {(each.account, each.level, each.old) for each in found}
        found += [
            Rename(
                entity.account, entity.level, alias, entity.name, "found", "the same name, spelt another way"
            )
            for entity in self.entities()
            for alias in entity.aliases
            if spelling(alias) == spelling(entity.name) and not entity.id
            if (entity.account, entity.level, alias) not in listed
        ]
        return found + [
            each
            for ledger in snapshot.ledgers.values()
            for each in suggested_renames(ledger, snapshot.renames)
        ]

    def rename(self, old: str, new: str, account: Among = None) -> Rename:
        """Count `old` as `new`, which may be an item already or the name that later reports will use."""
        new = " ".join(new.split())
        if not new or new == old:
            raise DataError(f"Give {old!r} a new name that is not empty, and not the same.")
        entity, old = self._called(old, new, account)
        for other in self.entities():
            is_other = (other.account, other.level, other.name) == (entity.account, entity.level, new)
            if is_other and other.id and entity.id and other.id != entity.id:
                raise DataError(f"{old!r} and {new!r} have different ids, so they are two items.")
        for part in self._snapshot().ledgers[entity.account].parts:
            if (
                {old, new} <= part.written(entity.level)
                and new != entity.name
                and side_by_side(part, entity.level, (old, new))
            ):
                raise DataError(
                    f"{part.table.name} has {old!r} and {new!r} on the same days, so they are two items."
                )
        self._record(StoredRename(entity.account, entity.level, old, new, "confirmed", "set by hand"))
        return Rename(entity.account, entity.level, old, new, "confirmed", "set by hand")

    def undo_rename(self, old: str, new: str | None = None, account: Among = None) -> Rename:
        """Make them two items again, or dismiss the suggestion. No later import will join them."""
        found = [
            each
            for each in self.renames()
            if (each.old == old and new in (None, each.new)) or (new is None and each.new == old)
            if _is_among(each.account, account)
        ]
        if not found:
            raise DataError(f"There is no rename of {old!r} to undo. One that an id shows cannot be undone.")
        if len({(each.account, each.old, each.new) for each in found}) > 1:
            listed = "; ".join(f"{each.old!r} to {each.new!r} in {each.account}" for each in found)
            raise DataError(f"There are several such renames: {listed}. Say which.")
        for each in found:
            self._record(StoredRename(each.account, each.level, each.old, each.new, "undone"))
        return found[0]

    def assign(
        self,
        which: str,
        client: str | None = None,
        platform: str | None = None,
        overlap: Literal["replace", "keep", "add"] | None = None,
        renamed: Literal["yes", "no"] | None = None,
    ) -> Imported:
        """Give the import with this id or file name its client, its platform or both. An empty client is none.

        It is compared with the reports that it joins, as on import, and may raise an `ImportQuestion`.
        """
        with self._editing() as contents:
            options = checked(
                ImportOptions(platform=platform, client=client, overlap=overlap, renamed=renamed), contents
            )
            stored = find_import(contents, which)
            id = stored.summary.id
            contents.tables[contents.tables.index(stored)] = replace(
                stored, platform=options.platform or stored.platform
            )
            state = ImportState(contents, self._shelf.parts(contents.tables))
            parts = [part for part in state.parts if part.table.id == id]
            state.remove(id)
            for other in state.parts:
                other.yields_to -= {id}
                other.disputes = tuple(each for each in other.disputes if each != id)
            for part in parts:
                before = part.home.account
                part.yields_to, part.disputes = frozenset(), ()
                place(part, replace(options, client=part.client) if client is None else options, state)
                state.follow([part], before)
            contents.tables = placed(contents.tables, state.parts)
            return find_import(contents, id).summary

    def rename_client(self, old: str, new: str) -> None:
        """Rename a client, or merge it into one that is there. An empty `old` means the imports without a client."""
        names = clients(self)
        before = find_client(names, old) if old else None
        new = " ".join(new.split())
        after = next((name for name in names if name != before and name.casefold() == new.casefold()), new)
        with self._editing() as contents:
            checked(ImportOptions(client=after), contents)
            state = ImportState(contents, self._shelf.parts(contents.tables))
            homes = {part.home for part in state.parts}
            moving = [home for home in homes if home.account.client == before]
            if not after or not moving:
                raise DataError(
                    "Give the client a name." if moving else "Every import has its client already."
                )
            for home in moving:
                target = replace(home, account=replace(home.account, client=after))
                if target in homes and target != home:  # They were separate delivery, and stay so.
                    target = replace(target, segment=f"{before} {home.segment}")
                state.move([part for part in state.parts if part.home == home], target)
            contents.tables = placed(contents.tables, state.parts)

    def _called(self, name: str, new: str, account: Among) -> tuple[Entity, str]:
        """The entity, and its name as reports write it."""
        entities = [entity for entity in self.entities() if _is_among(entity.account, account)]
        found = [(entity, name) for entity in entities if name in (entity.name, *entity.aliases)] or [
            (entity, entity.name)
            for entity in entities
            if name == entity.id or spelling(name) == spelling(entity.name)
        ]
        holders = {(entity.account, entity.level) for entity in entities if entity.name == new}
        found = [each for each in found if (each[0].account, each[0].level) in holders] or found
        if not found:
            near = difflib.get_close_matches(name, [entity.name for entity in entities], 3)
            hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise DataError(f"Nothing imported is called {name!r}.{hint}")
        if len(accounts := {str(entity.account) for entity, _ in found}) > 1:
            raise DataError(
                f"There is a {name!r} in each of {'; '.join(sorted(accounts))}. Say whose is meant."
            )
        return min(found, key=lambda each: BUDGET_HOLDERS.index(each[0].level))

    def _record(self, rename: StoredRename) -> None:
        """In place of all that is known of the same two names."""
        with self._editing() as contents:
            same = [
                each
                for each in contents.renames
                if (each.account, each.level, {each.old, each.new})
                == (rename.account, rename.level, {rename.old, rename.new})
            ]
            scopes = dict.fromkeys(each.within for each in same) or [None]
            kept = [each for each in contents.renames if each not in same]
            contents.renames = kept + [replace(rename, within=scope) for scope in scopes]


def _is_among(account: Account, among: Among) -> bool:
    return among is None or account in ([among] if isinstance(among, Account) else among)
