"""Everything that placing a report may change. It is saved whole or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from plait.campaigns.data.manifest import Contents
from plait.campaigns.data.model import Account, Budget
from plait.campaigns.data.querying.parts import Home, Part
from plait.campaigns.data.querying.plans import PlanT
from plait.campaigns.data.querying.renames import StoredRename


@dataclass
class ImportState:
    contents: Contents
    parts: list[Part]
    """Those that have been placed, in the order of their import."""
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By import, what was decided of it."""
    warnings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By import, what it did to other imports that the user may not expect."""
    found: dict[str, list[StoredRename]] = field(default_factory=lambda: defaultdict(list))
    """By import, the renames that it brought to light."""

    def homes(self) -> dict[Home, list[Part]]:
        homes: dict[Home, list[Part]] = defaultdict(list)
        for part in self.parts:
            if part.table.measures:
                homes[part.home].append(part)
        return dict(homes)

    def remove(self, id: str) -> None:
        self.parts = [part for part in self.parts if part.table.id != id]

    def move(self, parts: Iterable[Part], home: Home) -> None:
        """Give `parts` another home. Their renames, and the plans set by hand for them, go along."""
        moving: dict[Account, list[Part]] = defaultdict(list)
        for part in parts:
            moving[part.home.account].append(part)
            part.home = home
        for old, moved in moving.items():
            self.follow(moved, old)

    def name_the_clients_of_plans(self) -> None:
        """For plans that were set before imports had clients."""
        for home, parts in self.homes().items():
            unnamed = replace(home.account, client=None)
            others = [
                p
                for p in self.parts
                if replace(p.home.account, client=None) == unnamed and p.client != home.account.client
            ]
            if home.account.client:
                self._rewrite(unnamed, home.account, _names(parts), _names(others) if others else None)

    def follow(self, moved: Sequence[Part], old: Account) -> None:
        """Bring along what was stored for `moved`, which have left the account `old`."""
        new = moved[0].home.account
        if new == old:
            return
        for part in moved:
            part.former_accounts = tuple(dict.fromkeys([*part.former_accounts, old]))
        staying = [part for part in self.parts if part.home.account == old and part.table.measures]
        self._rewrite(old, new, _names(moved), _names(staying) if staying else None)

    def _rewrite(
        self, old: Account, new: Account, moved: set[str | None], staying: set[str | None] | None
    ) -> None:
        """`moved` and `staying` are the names on each side. None is left behind if nothing stays."""

        def goes(account: Account, name: str) -> bool:
            return account == old and (staying is None or (name in moved and name not in staying))

        def followed(plan: PlanT) -> PlanT:
            if isinstance(plan, Budget) and plan.members:
                members = tuple(
                    replace(m, account=new) if goes(m.account, m.name) else m for m in plan.members
                )
                return replace(plan, account=members[0].account, members=members)
            return replace(plan, account=new) if goes(plan.account, plan.name) else plan

        contents = self.contents
        contents.budgets = [(followed(budget), id) for budget, id in contents.budgets]
        contents.goals = [(followed(goal), id) for goal, id in contents.goals]
        copies = [
            replace(rename, account=new)
            for rename in contents.renames
            if rename.account == old and (staying is None or not moved.isdisjoint((rename.old, rename.new)))
        ]
        kept = [rename for rename in contents.renames if rename.account != old or staying is not None]
        contents.renames = list(dict.fromkeys([*kept, *copies]))


def _names(parts: Iterable[Part]) -> set[str | None]:
    return {name for part in parts for names in part.profile.names for name in names}
