"""Which name stands for which in each report, given the renames that are known.

Names that renames link are one item, and it goes by the last of them. But two names in one report are two
items, so from the first report that has both, the old name is another item's: it has been used again.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Literal

from plait.campaigns.data.model import LEVELS, Account
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.tables import Key

RenameStatus = Literal["found", "confirmed", "undone"]
Parent = tuple[str, str] | None
"""The column and value that name a parent. Items under other parents keep the old name."""
Substitutions = Mapping[tuple[str, Parent, str], str]
"""By level, scope and name as written, the name to go by."""


@dataclass(frozen=True)
class StoredRename:
    account: Account
    level: str
    old: str
    new: str
    status: RenameStatus
    reason: str = ""
    within: Parent = None


def substitutions(parts: Sequence[Part], renames: Sequence[StoredRename]) -> dict[Part, Substitutions]:
    """For each of `parts`, which come in the order in which their data ends."""
    # Each chain's substitutions, and the position of the first part in which they no longer hold.
    chains: list[tuple[Substitutions, int]] = []
    for level in LEVELS:
        linked: dict[Parent, list[StoredRename]] = defaultdict(list)
        for rename in renames:
            if rename.level == level and rename.status != "undone":
                linked[rename.within].append(rename)
        written = {part: part.written(level) for part in parts} if linked else {}
        for scope, links in linked.items():
            parents = _parent_names(scope, renames)
            scopes = [(scope[0], parent) for parent in parents] if scope else [None]
            for chain in _chains(links):
                names = {name for link in chain for name in (link.old, link.new)}
                held = [names & written[part] for part in parts]
                if scope:
                    held = [
                        own and own & _under(part, level, scope[0], parents)
                        for part, own in zip(parts, held, strict=True)
                    ]
                current, until = _follow(level, chain, parts, held)
                chains.append(
                    ({(level, each, name): current for each in scopes for name in names - {current}}, until)
                )

    found: dict[Part, Substitutions] = {}
    table: Substitutions = {}
    changes = {0, *(until for _, until in chains)}
    for position, part in enumerate(parts):
        if position in changes:
            table = {key: name for own, until in chains if position < until for key, name in own.items()}
        found[part] = table
    return found


def substituted(names: Key, columns: Sequence[str], table: Substitutions) -> Key:
    if not table:
        return names
    scopes: list[Parent] = [(column, name) for column, name in zip(columns, names, strict=True) if name]
    return tuple(
        next((table[key] for scope in (*scopes, None) if (key := (column, scope, name or "")) in table), name)
        for column, name in zip(columns, names, strict=True)
    )


def side_by_side(part: Part, level: str, names: Iterable[str]) -> bool:
    """Whether two of `names` have rows on the same days, or in a report without days, at all."""
    wanted = set(names)
    seen: dict[str, tuple[date, date]] = {}
    for member in part.members:
        if (name := member.get(level)) in wanted:
            first, last = member["first_seen"] or date.min, member["last_seen"] or date.max
            before = seen.get(name, (first, last))
            seen[name] = (min(first, before[0]), max(last, before[1]))
    runs = sorted(seen.values())
    return any(later[0] <= earlier[1] for earlier, later in pairwise(runs))


def _follow(
    level: str, chain: Sequence[StoredRename], parts: Sequence[Part], held: Sequence[set[str]]
) -> tuple[str, int]:
    """The name to go by, and the position of the first part that has two of the names as two items."""
    by_hand = all(link.status == "confirmed" for link in chain)
    newest = {link.new for link in chain} - {link.old for link in chain}
    current, until = chain[-1].new, len(parts)
    for position, (part, names) in enumerate(zip(parts, held, strict=True)):
        if len(names) > 1 and (not by_hand or side_by_side(part, level, names)):
            current, until = min(names & newest, default=current), position
            break
        current = max(names, key=newest.__contains__, default=current)
    # A rename by hand holds before any report has the new name, and whichever report ends last.
    if chain[-1].status == "confirmed" and chain[-1].new in newest:
        current = chain[-1].new
    return current, until


def _chains(links: Sequence[StoredRename]) -> list[list[StoredRename]]:
    """The renames of each item, in the order in which they became known."""
    chains: list[tuple[set[str], list[StoredRename]]] = []
    for link in links:
        names = {link.old, link.new}
        joined = [chain for chain in chains if chain[0] & names]
        chains = [chain for chain in chains if not chain[0] & names]
        earlier = [each for _, own in joined for each in own]
        chains.append((names.union(*(own for own, _ in joined)), [*earlier, link]))
    return [chain for _, chain in chains]


def _parent_names(scope: Parent, renames: Sequence[StoredRename]) -> set[str]:
    """A parent may have been renamed too."""
    if not scope:
        return set()
    links = [each for each in renames if each.level == scope[0] and each.status != "undone"]
    families = [{name for link in chain for name in (link.old, link.new)} for chain in _chains(links)]
    return next((names for names in families if scope[1] in names), {scope[1]})


def _under(part: Part, level: str, parent_column: str, parents: set[str]) -> set[str | None]:
    columns = part.table.name_columns
    if parent_column not in columns:
        return set()
    own, parent = columns.index(level), columns.index(parent_column)
    return {names[own] for names in part.profile.names if names[parent] in parents}
