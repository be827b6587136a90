"""What the page looks at: one user's view of an analyst's data."""

import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path

from plait.campaigns.analyst import Analyst, Step
from plait.campaigns.brief import Brief
from plait.campaigns.data import (
    Account,
    ClientRow,
    Entity,
    Imported,
    Rename,
    Source,
    clients,
    open_workspace,
    platform_name,
    portfolio,
    write_sample,
)
from plait.campaigns.data.combining import NO_CLIENT
from plait.campaigns.data.workspace import Workspace
from plait.campaigns.memory import Memory
from plait.campaigns.plan.steps import Filter
from plait.campaigns.state import ConductorState
from plait.campaigns.ui.chat import Chat
from plait.campaigns.ui.conversations import Conversations
from plait.campaigns.ui.lookout import Alerts, Lookout
from plait.campaigns.watching import Watcher
from plait.errors import PlaitError

_KEPT_BRIEFS = 16


@dataclass(frozen=True)
class Selection:
    """The page's filters. One that is empty keeps everything."""

    sample: bool = False
    client: str = ""
    account: str = ""
    campaign: str = ""
    as_of: date | None = None

    def keeps_client(self, client: str | None) -> bool:
        return self.client in ("", client or NO_CLIENT)

    def keeps(self, account: Account) -> bool:
        return self.keeps_client(account.client) and self.account in ("", str(account))


class Desk:
    def __init__(
        self, analyst: Analyst, user: str, home: Path, only_client: str = "", today: date | None = None
    ) -> None:
        """`home` holds the record of alerts. `today` stands in for the clock, which says when data is stale."""
        self.analyst, self.user, self.only_client = analyst, user, only_client
        self.has_workspace = isinstance(analyst.source, Workspace)
        self.chat = Chat(Conversations(analyst.conductor.store, user))
        learnings, client = self.memory.all, only_client or None
        watcher = Watcher(analyst.source, home, learnings=learnings, user_id=user, client=client)
        self._lookout = Lookout(watcher, today)
        self._analyst_of = lru_cache(_KEPT_BRIEFS)(analyst.for_client)
        kept = _KEPT_BRIEFS if self.has_workspace else 0  # A warehouse changes unseen.
        self._briefs = lru_cache(kept)(self._make_briefs)
        self._portfolio = lru_cache(kept)(self._make_portfolio)

    @property
    def source(self) -> Source:
        return self.analyst.source

    @property
    def workspace(self) -> Workspace:
        if not isinstance(self.source, Workspace):
            raise PlaitError("This page reads a warehouse. Its reports and budgets are changed there.")
        return self.source

    @property
    def memory(self) -> Memory:
        return self.analyst.memory(self.user)

    def clients(self) -> list[str]:
        """The choices of the client filter. Imports that name no client are one, beside named ones."""
        if self.only_client:
            return [self.only_client]
        named = clients(self.source)
        has_unnamed = any(not account.client for account in self.source.accounts())
        return [*named, NO_CLIENT] if named and has_unnamed else named

    def accounts(self, selection: Selection) -> list[Account]:
        return [account for account in self.source.accounts() if selection.keeps(account)]

    def account(self, name: str) -> Account:
        for account in self.source.accounts():
            if str(account) == name:
                return account
        raise PlaitError(f"There is no longer an account {name!r}. Choose again.")

    def campaigns(self, selection: Selection) -> list[Entity]:
        found = [
            entity
            for entity in self.source.entities()
            if entity.level in ("campaign", "order") and selection.keeps(entity.account)
        ]
        return sorted(found, key=lambda entity: (entity.name.casefold(), entity.level))

    def imports(self) -> list[Imported]:
        return self.workspace.imports() if self.has_workspace else []

    def renames(self) -> list[Rename]:
        return self.workspace.renames() if self.has_workspace else []

    def answer(self, question: str, session: str, selection: Selection) -> Iterator[Step | ConductorState]:
        analyst, within = self.analyst, list[Filter]()
        if selection.client == NO_CLIENT or self.only_client:
            analyst = self._analyst_of(self.only_client)
        elif selection.client:
            within.append(Filter("client", (selection.client,)))
        if selection.account:
            within.append(Filter("platform", (platform_name(self.account(selection.account).platform),)))
        if selection.campaign:
            within.append(self._campaign_filter(selection))
        return analyst.stream(
            question, session_id=session, user_id=self.user, as_of=selection.as_of, within=within
        )

    def _campaign_filter(self, selection: Selection) -> Filter:
        for entity in self.campaigns(selection):
            if selection.campaign in (entity.name, *entity.aliases):
                return Filter(entity.level, (entity.name,))
        raise PlaitError(f"There is no longer a campaign {selection.campaign!r}. Change the page's filter.")

    def alerts(self) -> Alerts:
        digests = {each.digest for each in self.imports() if each.digest}
        try:
            return self._lookout.alerts(self.revision(), digests)
        except PlaitError as error:  # The rest of the page is still worth having.
            return Alerts(problem=str(error))

    def revision(self) -> str:
        """Changes with the data and the learnings, whichever process made the change."""
        source = self.source
        facts = (
            self.imports(),
            self.renames(),
            source.reports(),
            source.budgets(),
            source.goals(),
            self.memory.all(),
        )
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def briefs(self, selection: Selection) -> list[Brief]:
        """One for each selected account. Among several clients there are none until one is chosen."""
        accounts = self.accounts(selection)
        if not accounts and (selection.client or selection.account):
            raise PlaitError(f"There is no delivery of {selection.account or selection.client}.")
        owners = {account.client for account in accounts}
        if len(owners) != 1:
            return []
        briefs = self._briefs(owners.pop() or "", selection.campaign, selection.as_of, self.revision())
        if chosen := [brief for brief in briefs if brief.account in map(str, accounts)]:
            return chosen
        raise PlaitError(f"{selection.campaign} has no delivery in {selection.account}.")

    def portfolio(self, as_of: date | None) -> list[ClientRow]:
        return self._portfolio(as_of, self.revision())

    def _make_briefs(self, client: str, campaign: str, as_of: date | None, revision: str) -> list[Brief]:
        return self._analyst_of(client).brief(campaign, user_id=self.user, as_of=as_of)

    def _make_portfolio(self, as_of: date | None, revision: str) -> list[ClientRow]:
        return portfolio(self.source, as_of)


class Desks:
    """The user's own data, and the sample account, which is kept apart so that the two never mix."""

    def __init__(self, own: Desk, sample_home: Path) -> None:
        self.own, self._sample_home = own, sample_home
        self._sample: Desk | None = None
        self._lock = threading.Lock()

    def of(self, selection: Selection) -> Desk:
        if not selection.sample:
            return self.own
        with self._lock:
            if self._sample is None:
                workspace = open_workspace(self._sample_home)
                (imported,) = workspace.import_files(write_sample(self._sample_home).files)
                analyst = Analyst.open(self._sample_home, source=workspace)
                morning = imported.last_date and imported.last_date + timedelta(1)
                self._sample = Desk(analyst, self.own.user, self._sample_home, today=morning)
            return self._sample
