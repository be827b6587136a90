"""What the page looks at: one user's view of an analyst's data."""

import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path

from plait.campaigns.analyst import Analyst, Step
from plait.campaigns.brief import Brief
from plait.campaigns.data import Imported, open_workspace, write_sample
from plait.campaigns.data.workspace import Workspace
from plait.campaigns.memory import Memory
from plait.campaigns.state import ConductorState
from plait.campaigns.ui.chat import Chat
from plait.campaigns.ui.conversations import Conversations
from plait.errors import PlaitError


@dataclass(frozen=True)
class Selection:
    """The page's filters."""

    sample: bool = False
    client: str = ""
    account: str = ""
    campaign: str = ""
    as_of: date | None = None


class Desk:
    def __init__(self, analyst: Analyst, user: str) -> None:
        self.analyst, self.user = analyst, user
        self.has_workspace = isinstance(analyst.source, Workspace)
        self.chat = Chat(Conversations(analyst.conductor.store, user))
        self._briefs = lru_cache(maxsize=8)(self._make_briefs)

    @property
    def workspace(self) -> Workspace:
        if not isinstance(self.analyst.source, Workspace):
            raise PlaitError("This page reads a warehouse. Its reports and budgets are changed there.")
        return self.analyst.source

    @property
    def memory(self) -> Memory:
        return self.analyst.memory(self.user)

    def imports(self) -> list[Imported]:
        return self.workspace.imports() if self.has_workspace else []

    def answer(self, question: str, session: str, selection: Selection) -> Iterator[Step | ConductorState]:
        return self.analyst.stream(question, session_id=session, user_id=self.user, as_of=selection.as_of)

    def revision(self) -> str:
        """Changes when anything on the page would, whichever process made the change."""
        source = self.analyst.source
        facts = (self.imports(), source.reports(), source.budgets(), source.goals(), self.memory.all())
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def brief(self, selection: Selection) -> Brief | None:
        """The brief of the selected account, or else of the one with the latest data."""
        if not self.analyst.source.accounts():
            return None
        make = self._briefs if self.has_workspace else self._make_briefs  # A warehouse changes unseen.
        briefs = make(selection.campaign, selection.as_of, self.revision())
        return next((brief for brief in briefs if brief.account == selection.account), briefs[0])

    def _make_briefs(self, campaign: str, as_of: date | None, revision: str) -> list[Brief]:
        return self.analyst.brief(campaign, user_id=self.user, as_of=as_of)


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
                workspace.import_files(write_sample(self._sample_home).files)
                self._sample = Desk(Analyst.open(self._sample_home, source=workspace), self.own.user)
            return self._sample
