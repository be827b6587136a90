"""Stated targets: what each is for, and which goals are in force once they are laid over the files' own."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import msgspec

from plait.campaigns.analysis.metrics import METRICS
from plait.campaigns.catalogue import catalogue_of
from plait.campaigns.catalogue.values import squash
from plait.campaigns.coverage import latest_day
from plait.campaigns.data import (
    PLATFORMS,
    Account,
    Entity,
    Goal,
    Member,
    Source,
    current_accounts,
    current_item,
    platform_name,
)
from plait.campaigns.language.targets import Name, Said, UnclearTargetError, read_targets
from plait.campaigns.plan.steps import Filter
from plait.campaigns.state import Record
from plait.campaigns.voice import listing, one_line, some_of

FROM_MEMORY = "memory"
_HOLDERS = ("order", "campaign", "line_item", "creative")
_DOLLARS = ("USD", "CAD", "AUD", "NZD", "SGD", "MXN", "HKD")
_PLATFORM_WORDS = {"google": "google_ads", "facebook": "meta", "fb": "meta", "bing": "microsoft"}
_WHOLE_ACCOUNT = re.compile(r"\b(?:account|overall)\b", re.IGNORECASE)
_NOTHING_IN_VIEW = "The filter leaves nothing for it to apply to. Change it, or name what the target is for."


class UnknownNameError(UnclearTargetError):
    """The data has nothing of that name, though a later import may."""

    def __init__(self, message: str, said: Said) -> None:
        super().__init__(message)
        self.figure = {"metric": said.metric, "value": said.value, "currency": said.currency}


@dataclass(frozen=True, slots=True)
class Target:
    """A target as it is stored. Its items and accounts go by the names that they had then."""

    metric: str
    value: float
    currency: str | None = None
    items: tuple[Member, ...] = ()
    """What it is for. With none, it is for every order or campaign of `accounts`."""
    without: tuple[Member, ...] = ()
    accounts: tuple[Account, ...] = ()
    """They stand for their clients, so the client's next platform is covered too. None means all clients."""
    platforms: tuple[str, ...] = ()
    everything: bool = False
    start: date | None = None
    end: date | None = None

    def holds_on(self, day: date) -> bool:
        return (self.start or day) <= day <= (self.end or day)


@dataclass(frozen=True, slots=True)
class StatedGoal(Goal):
    learning: str = ""
    """The id of the learning that it comes from."""
    since: date | None = None


def today_in(source: Source) -> date:
    """The data's last day, or with no dated data the clock's."""
    return latest_day(source.reports()) or date.today()


def targets_in(
    text: str, source: Source, today: date | None = None, is_old: bool = False, within: Sequence[Filter] = ()
) -> list[Target]:
    """The targets that `text` states, for the items that it names. Raises `UnclearTargetError`.

    With `is_old`, nobody can be asked any more, so a name stands for all that it fits.
    `within` is what was in view, which a target is for unless it says otherwise.
    """
    names = [name for entity in source.entities() for name in (entity.name, *entity.aliases)]
    said = read_targets(text, today or today_in(source), names)
    if _WHOLE_ACCOUNT.search(text):
        within = [each for each in within if each.column not in _HOLDERS]
    return [_Scoping(source, each, is_old).target(within) for each in said]


def targets_of(learning: Record, source: Source) -> list[Target]:
    """A learning that was kept without its scope is read again, which also finds what was imported since."""
    if learning.get("targets"):
        return msgspec.convert(learning["targets"], list[Target])
    if not learning["target"]:
        return []
    stated_on = min(datetime.fromisoformat(learning["created"]).date(), today_in(source))
    try:
        targets = targets_in(learning["content"], source, stated_on, is_old="targets" not in learning)
    except UnclearTargetError:
        return []
    # One that has been waiting for its item takes it only from the client that it was said of.
    clients = {account["client"] for account in learning.get("accounts", ())}
    return [each for each in targets if not clients or {a.client for a in each.accounts} <= clients]


class _Scoping:
    """Matches the names in one target with the data."""

    def __init__(self, source: Source, said: Said, is_old: bool) -> None:
        self.source, self.said, self.is_old = source, said, is_old
        self.accounts = source.accounts()
        self.platforms: tuple[str, ...] = ()
        self.names_clients = said.all_clients

    def target(self, within: Sequence[Filter]) -> Target:
        said = self.said
        names = [name for name in said.names if not self._narrow(name, keep=True)]
        without = [name for name in said.without if not self._narrow(name, keep=False)]
        in_view = [each for each in within if not (each.exclude or said.everything or said.all_clients)]
        platforms_in_view = [] if self.platforms else [each for each in in_view if each.column == "platform"]
        accounts_in_view = catalogue_of(self.source).accounts_for(platforms_in_view)
        if platforms_in_view and not names:
            self._keep_platforms(accounts_in_view)
        if said.currency:
            codes = _DOLLARS if said.currency == "$" else (said.currency,)
            if self.accounts and not (kept := [a for a in self.accounts if a.currency in (None, *codes)]):
                raise UnclearTargetError(f"There is no data in {said.currency} that it could be for.")
            self.accounts = kept if self.accounts else []
        items = []
        for name in names:
            found = self._items(name)
            items += [entity for entity in found if entity.account in accounts_in_view] or found
        if not (said.names or said.without):
            items = self._items_in_view([each for each in in_view if each.column in _HOLDERS])
        left_out = [entity for name in without for entity in self._items(name)]
        accounts = list(dict.fromkeys(entity.account for entity in items)) or self.accounts

        clients = sorted({account.client or "the one with no name" for account in accounts})
        if len(clients) > 1 and not (items or self.names_clients or self.is_old):
            raise UnclearTargetError(
                f'Which client is it for: {some_of(clients, 8)}? Name one, or say "all clients".'
            )
        currencies = sorted({account.currency for account in accounts if account.currency})
        if len(currencies) > 1 and METRICS[said.metric].is_cost:
            raise UnclearTargetError(
                f"Which currency is it in: {listing(currencies, 'or')}? Give it with the figure."
            )
        currency = currencies[0] if currencies else None if said.currency == "$" else said.currency
        return Target(
            said.metric,
            said.value,
            currency if METRICS[said.metric].is_cost else None,
            tuple(Member(entity.account, entity.level, entity.name) for entity in items),
            tuple(Member(entity.account, entity.level, entity.name) for entity in left_out),
            () if said.all_clients else tuple(accounts),
            self.platforms,
            said.everything,
            said.start,
            said.end,
        )

    def _keep_platforms(self, kept: Sequence[Account]) -> None:
        self.accounts = [account for account in self.accounts if account in kept]
        self.platforms = tuple(sorted({account.platform for account in self.accounts}))
        if not self.accounts:
            raise UnclearTargetError(_NOTHING_IN_VIEW)

    def _items_in_view(self, filters: Sequence[Filter]) -> list[Entity]:
        """Those that the finest of `filters` keeps."""
        if not filters:
            return []
        finest = max(filters, key=lambda each: _HOLDERS.index(each.column))
        names = catalogue_of(self.source).matching(finest)
        items = [
            entity
            for entity in self.source.entities()
            if entity.level == finest.column and entity.name in names and entity.account in self.accounts
        ]
        if not items:
            raise UnclearTargetError(_NOTHING_IN_VIEW)
        return items

    def _narrow(self, name: Name, keep: bool) -> bool:
        """If `name` is a client or a platform, keep or drop its accounts."""
        word, known = squash(name.words), self.source.accounts()
        if any(squash(entity.name) == word for entity in self.source.entities() if entity.level in _HOLDERS):
            return False
        platforms = {
            key
            for key in (*PLATFORMS, *(account.platform for account in known))
            if key != "table"
            and (word in (squash(key), squash(platform_name(key))) or _PLATFORM_WORDS.get(word) == key)
        }
        catalogue = catalogue_of(self.source)
        clients: Sequence[str] = ()
        if not platforms and "client" in catalogue.columns():
            clients = catalogue.index("client").named(name.words) or catalogue.index("client").containing(
                name.words
            )
        if not platforms and len(clients) != 1:
            return False
        named = [account for account in known if account.platform in platforms or account.client in clients]
        if not named:
            raise UnknownNameError(f"There is no data from {one_line(name.words)}.", self.said)
        # Two platforms, or two clients, add to each other; a client and a platform narrow each other.
        is_another = keep and (bool(self.platforms) if platforms else self.names_clients)
        if is_another:
            alike = {account.client if platforms else account.platform for account in self.accounts}
            self.accounts += [a for a in named if not platforms or a.client in alike]
        else:
            self.accounts = [account for account in self.accounts if (account in named) == keep]
        if not self.accounts:
            raise UnclearTargetError("That leaves nothing for it to apply to.")
        if platforms:
            self.platforms = tuple(sorted({account.platform for account in self.accounts}))
        self.names_clients |= bool(clients)
        return True

    def _items(self, name: Name) -> list[Entity]:
        catalogue, words = catalogue_of(self.source), one_line(name.words)
        entities = [entity for entity in self.source.entities() if entity.account in self.accounts]
        levels = [level for level in _HOLDERS if level in catalogue.columns()]
        for is_whole in (True, False):
            for level in levels:
                index = catalogue.index(level)
                fitting = index.named(name.words) if is_whole else index.containing(name.words)
                if found := [
                    entity for entity in entities if entity.level == level and entity.name in fitting
                ]:
                    return self._unambiguous(name, found)
        if not name.is_introduced:
            raise UnclearTargetError(
                f"'{words}' is not understood as part of a target.", is_instruction=False
            )
        raise UnknownNameError(f"Nothing in the data is called '{words}'.", self.said)

    def _unambiguous(self, name: Name, found: list[Entity]) -> list[Entity]:
        words, names = one_line(name.words), sorted({entity.name for entity in found})
        clients = sorted({entity.account.client or "the one with no name" for entity in found})
        if len(clients) > 1 and not (self.names_clients or self.is_old):
            raise UnclearTargetError(
                f"'{words}' is a name in several clients: {some_of(clients, 8)}. Name one."
            )
        if len(names) > 1 and not (name.means_all or self.is_old):
            raise UnclearTargetError(
                f"'{words}' fits {some_of(names, 8)}. Name one, or say \"all {words} campaigns\"."
            )
        return found


def goals_in_force(
    source: Source, learnings: Sequence[Record], account: Account, on: date | None = None
) -> list[Goal]:
    """The goals of `account` on a day, by default the data's last. What the user stated beats a file.

    A later target replaces an earlier one, except that one which names nothing leaves named ones alone.
    A goal with no level and no name is the account's own, which it has only if it has no campaigns.
    """
    day = on or today_in(source)
    on_file = [goal for goal in source.goals() if goal.account == account]
    goals: dict[tuple[str, str, str], Goal] = {(g.level, g.name, g.metric): g for g in on_file}
    stated = [
        (each, target) for each in learnings for target in targets_of(each, source) if target.holds_on(day)
    ]
    entities = [entity for entity in source.entities() if entity.account == account] if stated else []
    named: set[tuple[str, str, str]] = set()
    for learning, target in stated:
        for level, name in _holders(source, target, account, entities, goals.values(), on_file):
            key = (level, name, target.metric)
            if target.items:
                named.add(key)
            elif target.everything:
                named.discard(key)
            elif key in named:
                continue
            goals[key] = StatedGoal(account, *key, target.value, FROM_MEMORY, learning["id"], target.start)
    return list(goals.values())


def _holders(
    source: Source,
    target: Target,
    account: Account,
    entities: Sequence[Entity],
    goals: Iterable[Goal],
    on_file: Sequence[Goal],
) -> list[tuple[str, str]]:
    """The level and name of everything in `account` that `target` is the goal of."""
    if target.currency and account.currency not in (None, target.currency):
        return []
    wanted, unwanted = (set(_current(source, members, account)) for members in (target.items, target.without))

    def is_under(entity: Entity, holders: set[tuple[str, str]]) -> bool:
        wider = ((level, name) for level, names in entity.parents.items() for name in names)
        return (entity.level, entity.name) in holders or not holders.isdisjoint(wider)

    candidates = [entity for entity in entities if not is_under(entity, unwanted)]
    has_this_goal = {(goal.level, goal.name) for goal in goals if goal.metric == target.metric}
    if target.items:
        # The parts of a named item take its target too, where they have a goal on the same metric.
        chosen = [(e.level, e.name) for e in candidates if is_under(e, wanted)]
        return [key for key in chosen if key in wanted or key in has_this_goal]

    clients = {now.client for then in target.accounts for now in current_accounts(source, then) or [then]}
    if (target.accounts and account.client not in clients) or account.platform not in (
        target.platforms or [account.platform]
    ):
        return []
    currencies = {each.currency for each in source.accounts()} - {None}
    if METRICS[target.metric].is_cost and not target.currency and len(currencies) > 1:
        return []  # A bare amount cannot hold in two currencies.
    unit = next((level for level in _HOLDERS[:2] if any(entity.level == level for entity in entities)), None)
    if unit is None:
        return [] if unwanted else [("", "")]
    # An order bought on CPM is not judged on the account's CPA target.
    bought_otherwise = {(goal.level, goal.name) for goal in on_file}
    bought_otherwise -= {(goal.level, goal.name) for goal in on_file if goal.metric == target.metric}
    return [(unit, e.name) for e in candidates if e.level == unit and (unit, e.name) not in bought_otherwise]


def _current(source: Source, members: Iterable[Member], account: Account) -> Iterator[tuple[str, str]]:
    for member in members:
        entity = current_item(source, member.account, member.level, member.name)
        if entity and entity.account == account:
            yield entity.level, entity.name


@dataclass(frozen=True, slots=True)
class Standing:
    """What one target is the goal of: today, or on the nearest of its own days."""

    target: Target
    goals: list[Goal]
    has_ended: bool
    is_to_come: bool
    is_replaced: bool
    """It would apply, were it not for other targets."""


def standings(source: Source, learnings: Sequence[Record]) -> dict[str, list[Standing]]:
    """By the id of each learning."""
    today = today_in(source)
    worked_out: dict[date, list[Goal]] = {}

    def in_force(among: Sequence[Record], day: date) -> list[Goal]:
        return [goal for account in source.accounts() for goal in goals_in_force(source, among, account, day)]

    found: dict[str, list[Standing]] = {}
    for learning in learnings:
        found[learning["id"]] = []
        for target in targets_of(learning, source):
            day = min(max(today, target.start or today), target.end or date.max)
            if day not in worked_out:
                worked_out[day] = in_force(learnings, day)
            alone = in_force([learning | {"targets": [msgspec.to_builtins(target)]}], day)
            own = [goal for goal in alone if isinstance(goal, StatedGoal)]
            goals: list[Goal] = [goal for goal in own if goal in worked_out[day]]
            found[learning["id"]].append(
                Standing(target, goals, day < today, day > today, bool(own) and not goals)
            )
    return found
