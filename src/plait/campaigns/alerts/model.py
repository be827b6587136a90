"""What an alert is about, and the record of one that has fired."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from plait.campaigns.data import Account, Choice

Kind = Literal["off_pace", "stopped", "no_conversions", "stale", "rule", "held_file", "failed"]
TITLES: dict[Kind, str] = {
    "off_pace": "Off pace",
    "stopped": "Stopped delivering",
    "no_conversions": "Spend without conversions",
    "stale": "Stale data",
    "rule": "Your rule",
    "held_file": "File held back",
    "failed": "Not checked",
}


@dataclass(frozen=True, slots=True)
class Subject:
    """What makes an alert the same one from one day to the next, whatever its figures are by then."""

    kind: Kind
    account: Account | None = None
    level: str = ""
    name: str = ""
    detail: str = ""
    """Tells apart the alerts of one kind on one item: a direction, or a rule's id."""
    user: str = ""
    """The key of the user whose rule it is. The other alerts are everyone's."""


@dataclass(frozen=True, slots=True)
class Alert:
    subject: Subject
    message: str
    since: datetime
    sent_to: tuple[str, ...] = ()
    """A digest of each destination that has it. The destinations themselves hold secrets."""

    @property
    def id(self) -> str:
        return hashlib.sha256(repr(self.subject).encode(errors="replace")).hexdigest()[:10]

    @property
    def kind(self) -> Kind:
        return self.subject.kind

    @property
    def heading(self) -> str:
        """Its title, and the account that it is about."""
        return f"{self.title} in {self.account}" if self.account else self.title

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def account(self) -> str | None:
        return str(self.subject.account) if self.subject.account else None

    @property
    def client(self) -> str | None:
        return self.subject.account.client if self.subject.account else None

    @property
    def delivered(self) -> bool:
        return bool(self.sent_to)


@dataclass
class Conditions:
    """What one look at the data found."""

    firing: dict[Subject, str] = field(default_factory=dict)
    """Each with its message."""
    lingering: set[Subject] = field(default_factory=set)
    """Not bad enough to fire, and not good enough to clear. This keeps an alert from flickering."""


@dataclass(frozen=True, slots=True)
class HeldFile:
    """A file that was not imported. With `choices`, `reason` is a question; without, a refusal."""

    path: str
    reason: str
    choices: tuple[Choice, ...] = ()


@dataclass(frozen=True, slots=True)
class SeenFile:
    """A file of a watched folder, as it was when it was last looked at."""

    size: int
    modified: int
    digest: str
    held: HeldFile | None = None
    tried_with: str = ""
    """Stands for the imports that there were when it was held. Once they change, it is tried again."""
