"""The morning's chores: import what has arrived, see what is wrong, and tell the user what is new."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from pathlib import Path

from plait.campaigns.alerts.checks import STALE_DAYS, AccountCheck
from plait.campaigns.alerts.inbox import Arrivals, Inbox
from plait.campaigns.alerts.log import AlertLog, Logged
from plait.campaigns.alerts.model import Alert, Conditions, HeldFile, Subject
from plait.campaigns.alerts.rules import check_rule, rules_in, why_idle
from plait.campaigns.alerts.sending import Destination, destinations_in
from plait.campaigns.data import (
    LEVELS,
    Account,
    Imported,
    OnlyAccounts,
    Source,
    current_accounts,
    current_item,
    open_workspace,
    plait_home,
)
from plait.campaigns.memory import user_key
from plait.campaigns.state import DEFAULT_USER, Record
from plait.campaigns.targets import goals_in_force
from plait.campaigns.voice import one_line
from plait.errors import PlaitError

_LONGEST_REASON = 300


@dataclass(frozen=True, slots=True)
class Round:
    """What changed in one round."""

    imported: list[Imported] = field(default_factory=list)
    held: list[HeldFile] = field(default_factory=list)
    fired: list[Alert] = field(default_factory=list)
    cleared: list[Alert] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """What could not be done. It is tried again in the next round."""


class Watcher:
    """Watches `source`, and imports what arrives in `folder` into the workspace under `home`.

        Watcher(open_workspace(), folder=Path("exports"), destinations=["mailto://..."]).once()

    `learnings` gives the targets and rules of `user_id`. Alerts go to `destinations`, which are Apprise URLs,
    and to those in `notify.txt` under `home`. With `client`, new files and alerts are that client's only.
    """

    def __init__(
        self,
        source: Source,
        home: str | Path | None = None,
        *,
        folder: Path | None = None,
        learnings: Callable[[], Sequence[Record]] = list,
        user_id: str = DEFAULT_USER,
        destinations: Sequence[str] = (),
        client: str | None = None,
        stale_days: int = STALE_DAYS,
    ) -> None:
        home = Path(home or plait_home())
        self.log = AlertLog(home)
        self._source, self._learnings, self._user = source, learnings, user_key(user_id)
        self._client, self._stale_days = client, stale_days
        self._inbox = Inbox(folder, open_workspace(home), client) if folder else None
        urls = dict.fromkeys([*destinations, *destinations_in(home)])
        self._destinations = [Destination(url, number) for number, url in enumerate(urls, 1)]
        self._last_look: tuple[object, Conditions] = (None, Conditions())

    def once(self, today: date | None = None) -> Round:
        """One round. `today`, by default the clock's, decides whether data is stale."""
        with self.log.turn():
            logged, arrivals, failures = self.log.read(), Arrivals(), []
            as_read = repr(logged)
            if self._inbox:
                try:
                    arrivals = self._inbox.take_in(logged.files, lambda: self.log.write(logged))
                except PlaitError as error:  # Alerts still matter, and most of all the one on stale data.
                    failures.append(str(error))
            fired, cleared = self._update(logged, self._look(today or date.today()))
            if repr(logged) != as_read:
                self.log.write(logged)
            failures += self._send(logged)
        return Round(arrivals.imported, arrivals.held, fired, cleared, failures)

    def preview(self, today: date | None = None) -> list[Alert]:
        """The alerts that would be open after a round, newest first. Nothing is imported, written or sent."""
        logged = self.log.read()
        self._update(logged, self._look(today or date.today()))
        return sorted(filter(self._is_ours, logged.alerts), key=lambda alert: alert.since, reverse=True)

    def run(self, stop: threading.Event, every: float = 30, report: Callable[[Round], object] = bool) -> None:
        """A round every so many seconds, until `stop` is set. A round that fails does not end it."""
        while True:
            try:
                outcome = self.once()
            except PlaitError as error:
                outcome = Round(failures=[str(error)])
            report(outcome)
            if stop.wait(every):
                return

    def _is_watched(self, account: Account | None) -> bool:
        if account is None or self._client is None:
            return True
        return (account.client or "").casefold() == self._client.casefold()

    def _is_ours(self, alert: Alert) -> bool:
        return alert.subject.user in ("", self._user) and self._is_watched(alert.subject.account)

    def _look(self, today: date) -> Conditions:
        source, learnings = self._source, self._learnings()
        # A source hands out new reports whenever its data changes. Holding them keeps their ids their own.
        reports = source.reports()
        inputs = (today, reports, list(map(id, reports)), source.budgets(), source.goals(), learnings)
        if inputs == self._last_look[0]:
            return self._last_look[1]
        found = Conditions()
        accounts = [account for account in source.accounts() if self._is_watched(account)]
        for account in accounts:
            try:
                goals = goals_in_force(source, learnings, account)
                AccountCheck(source, account, goals, found).run(today, self._stale_days)
            except Exception as error:  # The other accounts' alerts are still worth having.
                reason = one_line(str(error))[:_LONGEST_REASON]
                found.firing[Subject("failed", account)] = f"This account could not be checked: {reason}"
        by_client = [
            OnlyAccounts(source, [account for account in accounts if account.client == client])
            for client in dict.fromkeys(account.client for account in accounts)
        ]
        for rule in rules_in(learnings):
            try:
                problem = why_idle(rule, source)
                for own in by_client:
                    check_rule(rule, own, source, learnings, self._user, found)
            except Exception as error:
                problem = one_line(str(error))[:_LONGEST_REASON]
            if problem:
                subject = Subject("failed", detail=rule.id, user=self._user)
                found.firing[subject] = (
                    f"The rule '{one_line(rule.condition)}' could not be checked: {problem}."
                )
        if all(subject.kind != "failed" for subject in found.firing):
            self._last_look = inputs, found
        return found

    def _update(self, logged: Logged, found: Conditions) -> tuple[list[Alert], list[Alert]]:
        """Bring the open alerts in line with what was found, and say which are new and which are gone."""
        firing = dict(found.firing)
        for file in (file.held for file in logged.files.values() if file.held):
            firing[Subject("held_file", name=file.path)] = (
                f"{Path(file.path).name} was not imported. {file.reason}"
            )
        failed = [each for each in firing if each.kind == "failed"]
        still_open: dict[Subject, Alert] = {}
        cleared = []
        for old in logged.alerts:
            subject = self._renamed(old.subject)
            alert = replace(old, subject=subject, message=firing.get(subject, old.message))
            is_unchecked = any(
                each.account in (None, subject.account) and subject.detail.startswith(each.detail)
                for each in failed
            )
            if subject in firing or subject in found.lingering or is_unchecked or not self._is_ours(alert):
                still_open.setdefault(subject, alert)
            else:
                cleared.append(alert)
        now = datetime.now(UTC)
        fired = [
            Alert(subject, message, now) for subject, message in firing.items() if subject not in still_open
        ]
        logged.alerts = [*still_open.values(), *fired]
        return fired, cleared

    def _renamed(self, subject: Subject) -> Subject:
        """An alert follows its item and its client, so that a new name does not make it news."""
        if subject.account is None:
            return subject
        if subject.level in LEVELS and (
            item := current_item(self._source, subject.account, subject.level, subject.name)
        ):
            return replace(subject, account=item.account, name=item.name)
        accounts = current_accounts(self._source, subject.account)
        return replace(subject, account=accounts[0]) if len(accounts) == 1 else subject

    def _send(self, logged: Logged) -> list[str]:
        failures = []
        for destination in self._destinations:
            ours = list(filter(self._is_ours, logged.alerts))
            marked = {alert.id: alert for alert in destination.send(ours)}
            if list(marked.values()) != ours:
                logged.alerts = [marked.get(alert.id, alert) for alert in logged.alerts]
                self.log.write(logged)
            if any(destination.key not in alert.sent_to for alert in marked.values()):
                failures.append(f"{destination.label} did not take the alerts. They will be sent again.")
        return failures
