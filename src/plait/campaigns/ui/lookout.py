"""The alerts as they stand, worked out beside the page so that many clients do not slow it down."""

import threading
from collections.abc import Container
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import date

from plait.campaigns.alerts import Alert, HeldFile
from plait.campaigns.watching import Watcher

_PATIENCE_SECONDS = 1.5


@dataclass(frozen=True, slots=True)
class Alerts:
    open: tuple[Alert, ...] = ()
    is_current: bool = True
    """Otherwise they are those from before the latest change."""
    recorded: frozenset[str] = frozenset()
    """The ids of those that `watch` has seen. Only they have a true `since`."""
    held: tuple[HeldFile, ...] = ()
    problem: str = ""
    """Why they could not be worked out."""


class Lookout:
    """Only looks. Recording and sending alerts is left to `watch`, wherever that runs."""

    def __init__(self, watcher: Watcher, today: date | None = None) -> None:
        self._watcher, self._today = watcher, today
        self._worker = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._looking: tuple[object, Future[list[Alert]]] | None = None
        self._latest: tuple[Alert, ...] = ()

    def alerts(self, revision: str, imported: Container[str]) -> Alerts:
        """`imported` holds the digests of the imported files. One that was held back has been answered."""
        today, logged = self._today or date.today(), self._watcher.log.read()
        inputs = (revision, today, logged.alerts)
        with self._lock:
            if self._looking is None or self._looking[0] != inputs:
                if self._looking:
                    self._looking[1].cancel()
                self._looking = inputs, self._worker.submit(self._watcher.preview, today)
            looking = self._looking[1]
        wait([looking], _PATIENCE_SECONDS)
        if is_current := looking.done() and not looking.cancelled():
            self._latest = tuple(alert for alert in looking.result() if alert.kind != "held_file")
        held = [file.held for file in logged.files.values() if file.held and file.digest not in imported]
        return Alerts(self._latest, is_current, frozenset(alert.id for alert in logged.alerts), tuple(held))
