"""Who is who in one account: one name for each entity, across reports, renames and spellings."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from plait.campaigns.data.model import LEVELS, Account, Entity
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.renames import (
    StoredRename,
    Substitutions,
    side_by_side,
    substituted,
    substitutions,
)
from plait.campaigns.data.querying.tables import PLAN_DATES, PLAN_NUMBERS, Key

_SEPARATORS = re.compile(r"[\s_'\u2019\u2013\u2014-]+")


@lru_cache(maxsize=65536)
def spelling(name: str) -> str:
    """What two spellings of one name have in common. Case and word separators do not count."""
    return _SEPARATORS.sub(" ", unicodedata.normalize("NFKC", name)).strip(" .").casefold()


class Identity(NamedTuple):
    id: str | None
    spelling: str = ""
    advertiser: str = ""


@dataclass(frozen=True, eq=False)
class Naming:
    """The columns that tell a part's entities of one level apart, and the name behind their values."""

    columns: tuple[str, ...]
    names: Mapping[Key, str | None]

    def keys(self, names: Collection[str | None]) -> list[Key]:
        return [key for key, name in self.names.items() if name in names]

    def keys_but(self, names: Collection[str | None]) -> list[Key]:
        return [key for key, name in self.names.items() if name not in names]


@dataclass(eq=False)
class Roster:
    """The names of those parts that write them in the same columns and mean the same by them.

    A year of daily exports has few rosters, so the work on each name is done once and not for each export.
    """

    columns: tuple[str, ...]
    advertiser: str | None
    substitutions: Substitutions
    seen: dict[Key, tuple[int, int]] = field(default_factory=dict)
    """For each combination of names, the last part that has it and its place there."""
    labels: dict[str, dict[Key, str | None]] = field(default_factory=dict)
    namings: dict[str, Naming] = field(default_factory=dict)


class _Sighting(NamedTuple):
    """One way in which a roster writes an entity of one level."""

    roster: Roster
    name: str | None
    id: str | None
    advertiser: str | None
    written: str | None


class Directory:
    def __init__(self, account: Account, parts: Sequence[Part], renames: Sequence[StoredRename] = ()) -> None:
        """`parts` come in the order in which their data ends."""
        self._parts, self._renames = parts, renames
        self._held: dict[tuple[Part, str], frozenset[str | None]] = {}
        self._found: dict[tuple[str, str], list[Entity]] = defaultdict(list)
        self.entities: list[Entity] = []
        self.rosters = _rosters(parts, renames)
        for level in LEVELS:
            self._add_level(account, level)

    def naming(self, part: Part, level: str) -> Naming:
        return self.rosters[part].namings[level]

    def held(self, part: Part, level: str) -> frozenset[str | None]:
        """The names in `part`, with None if some rows have none."""
        if (part, level) not in self._held:
            labels = self.rosters[part].labels[level]
            self._held[part, level] = frozenset(map(labels.__getitem__, part.profile.names))
        return self._held[part, level]

    def name(self, part: Part, level: str, row: Mapping[str, Any]) -> str | None:
        naming = self.rosters[part].namings[level]
        return naming.names.get(tuple([row[column] for column in naming.columns]))

    def values(self, part: Part, column: str, rows: Sequence[Mapping[str, Any]]) -> list[Any]:
        """What each of `rows` has in `column`. For a level, that is its entity's name."""
        if column not in LEVELS:
            return [row[column] for row in rows]
        naming = self.naming(part, column)
        keys = zip(*(map(itemgetter(each), rows) for each in naming.columns), strict=True)
        return list(map(naming.names.get, keys))

    def columns(self, part: Part, names: Iterable[str]) -> list[str]:
        """The fields of `part` that give `values` for `names`. A level may need its name, its id or both."""
        return [
            column
            for name in names
            for column in (self.naming(part, name).columns if name in LEVELS else [name])
        ]

    def find(self, level: str, id: str | None, name: str | None) -> Entity | None:
        """The one entity with this id, or else with this name and no other id."""
        found = self._found.get((f"{level}_id", id or "")) or [
            entity for entity in self._found.get((level, spelling(name or "")), []) if not (id and entity.id)
        ]
        found = [entity for entity in found if entity.name == name] or found
        return found[0] if len(found) == 1 else None

    def knows(self, level: str, *names: str) -> bool:
        return all((level, spelling(name)) in self._found for name in names)

    def _add_level(self, account: Account, level: str) -> None:
        sightings = self._sightings(level)
        identities = _identify(level, sightings, self._spelt_apart(level, sightings))
        current: dict[Identity, str] = {}
        written: dict[Identity, set[str]] = defaultdict(set)
        parents: dict[Identity, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for (sighting, rows), identity in zip(sightings.items(), identities, strict=True):
            if identity:
                current[identity] = sighting.name or current.get(identity) or str(identity.id)
                written[identity].update(filter(None, [sighting.name, sighting.written]))
                for wider, labels in sighting.roster.labels.items():
                    if above := set(filter(None, map(labels.__getitem__, rows))):
                        parents[identity][wider] |= above

        uses = Counter(current.values())
        names = {
            identity: f"{name} ({mark})"
            if uses[name] > 1 and (mark := identity.id or identity.advertiser)
            else name
            for identity, name in current.items()
        }
        for identity, name in sorted(names.items(), key=lambda item: item[1]):
            aliases = tuple(sorted(written[identity] - {name}))
            owners = {wider: tuple(sorted(own)) for wider, own in parents[identity].items()}
            entity = Entity(account, level, name, identity.id, aliases, owners)
            self.entities.append(entity)
            for known_as in {spelling(each) for each in (name, *aliases)}:
                self._found[level, known_as].append(entity)
            if identity.id:
                self._found[f"{level}_id", identity.id].append(entity)

        for (sighting, rows), identity in zip(sightings.items(), identities, strict=True):
            label = names[identity] if identity else None
            sighting.roster.labels.setdefault(level, {}).update(dict.fromkeys(rows, label))
        for roster in {sighting.roster for sighting in sightings}:
            roster.namings[level] = _narrowest_naming(roster, level)

    def _sightings(self, level: str) -> dict[_Sighting, list[Key]]:
        """Each with the combinations of names that have it. The last seen is last, and so gives the current name."""
        found: dict[_Sighting, list[Key]] = defaultdict(list)
        for roster in dict.fromkeys(self.rosters.values()):
            if level not in roster.columns and f"{level}_id" not in roster.columns:
                continue
            # An order recurs with each of its line items and creatives. Only a rename can depend on those.
            own = ("advertiser", level, f"{level}_id")
            telling = [n for n, column in enumerate(roster.columns) if roster.substitutions or column in own]
            alike: dict[object, list[Key]] = defaultdict(list)
            for key, names in zip(map(itemgetter(*telling), roster.seen), roster.seen, strict=True):
                alike[key].append(names)
            for rows in alike.values():
                written = dict(zip(roster.columns, rows[0], strict=True))
                name = written.get(level)
                if name and roster.substitutions:
                    renamed = substituted(rows[0], roster.columns, roster.substitutions)
                    name = renamed[roster.columns.index(level)]
                advertiser = written.get("advertiser") if roster.advertiser is None else roster.advertiser
                id = written.get(f"{level}_id")
                found[_Sighting(roster, name, id, advertiser, written.get(level))] += rows

        def last_seen(sighting: _Sighting) -> tuple[int, int]:
            return max(map(sighting.roster.seen.__getitem__, found[sighting]))

        return {sighting: found[sighting] for sighting in sorted(found, key=last_seen)}

    def _spelt_apart(self, level: str, sightings: Collection[_Sighting]) -> set[str]:
        """The spellings that stand for several items, so that only the exact name will do."""
        variants: dict[str, set[str]] = defaultdict(set)
        for name in {sighting.name for sighting in sightings if sighting.name}:
            variants[spelling(name)].add(name)
        several = {spelt: names for spelt, names in variants.items() if len(names) > 1}
        undone = [each for each in self._renames if each.level == level and each.status == "undone"]
        apart = {spelling(each.old) for each in undone if spelling(each.old) == spelling(each.new)}
        for part in self._parts if several else ():
            written = part.written(level)
            for spelt, names in several.items():
                if len(both := {name for name in names if name in written}) > 1 and not _is_respelt(
                    part, level, both
                ):
                    apart.add(spelt)
        return apart


def _rosters(parts: Sequence[Part], renames: Sequence[StoredRename]) -> dict[Part, Roster]:
    tables = substitutions(parts, renames)
    kinds: dict[object, Roster] = {}
    rosters = {}
    for number, part in reversed(list(enumerate(parts))):
        # Where parts are split by advertiser, the home knows it even if the file does not, or has renamed it.
        advertiser = part.home.advertiser or "" if part.table.by_advertiser else None
        kind = (part.table.name_columns, advertiser, id(tables[part]))
        roster = rosters[part] = kinds.setdefault(
            kind, Roster(part.table.name_columns, advertiser, tables[part])
        )
        if not all(map(roster.seen.__contains__, part.profile.names)):
            for place, names in enumerate(part.profile.names):
                roster.seen.setdefault(names, (number, place))
    return rosters


def _is_respelt(part: Part, level: str, names: set[str]) -> bool:
    """Two names in one report are two items, unless one takes over from the other within the same flight."""
    members = [member for member in part.members if member.get(level) in names]
    flights = {tuple(member.get(column) for column in (*PLAN_DATES, *PLAN_NUMBERS)) for member in members}
    has_dates = any(isinstance(value, date) for flight in flights for value in flight)
    return len(flights) == 1 and has_dates and not side_by_side(part, level, names)


def _identify(level: str, sightings: Collection[_Sighting], apart: set[str]) -> list[Identity | None]:
    """An id decides. A bare name joins the only id seen with it; namesakes of two advertisers stay apart."""

    def spelt(name: str) -> str:
        return f"={name}" if spelling(name) in apart or not spelling(name) else spelling(name)

    ids: dict[tuple[str, str], set[str]] = defaultdict(set)
    owners: dict[str, set[str]] = defaultdict(set)
    for sighting in sightings:
        if sighting.name and sighting.advertiser and level in ("campaign", "order"):
            owners[spelt(sighting.name)].add(sighting.advertiser)

    def bare(name: str, advertiser: str | None) -> tuple[str, str]:
        return spelt(name), advertiser or "" if len(owners[spelt(name)]) > 1 else ""

    for sighting in sightings:
        if sighting.name and sighting.id:
            ids[bare(sighting.name, sighting.advertiser)].add(sighting.id)

    def identify(sighting: _Sighting) -> Identity | None:
        if sighting.id:
            return Identity(sighting.id)
        if not sighting.name:
            return None
        name = bare(sighting.name, sighting.advertiser)
        return Identity(min(ids[name])) if len(ids[name]) == 1 else Identity(None, *name)

    return [identify(sighting) for sighting in sightings]


def _narrowest_naming(roster: Roster, level: str) -> Naming:
    """Group by as few columns as will do, since each one slows every query."""
    id = f"{level}_id"
    for wanted in ([id], [level], [id, level], ["advertiser", id, level], roster.columns):
        columns = tuple(column for column in dict.fromkeys(wanted) if column in roster.columns)
        positions = [roster.columns.index(column) for column in columns]
        pairs = {
            (tuple([names[n] for n in positions]), label) for names, label in roster.labels[level].items()
        }
        if columns and len(dict(pairs)) == len(pairs):
            break
    return Naming(columns, dict(pairs))
