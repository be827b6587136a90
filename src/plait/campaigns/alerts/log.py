"""The alerts that are open and the files that have been seen, in `alerts.sqlite`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from plait.campaigns.alerts.model import Alert, HeldFile, SeenFile
from plait.campaigns.data import plait_home
from plait.campaigns.memory import user_key
from plait.campaigns.state import DEFAULT_USER
from plait.errors import PlaitError

FORMAT_VERSION = 1
_WAIT_SECONDS = 30
_WAIT_FOR_A_ROUND = 900


@dataclass
class Logged:
    alerts: list[Alert] = field(default_factory=list)
    files: dict[str, SeenFile] = field(default_factory=dict)
    """By full path."""


class AlertLog:
    """Any number of processes may read it. One that writes holds `turn()`."""

    def __init__(self, home: str | Path | None = None) -> None:
        self._path = Path(home or plait_home()) / "alerts.sqlite"

    def active(self, user_id: str = DEFAULT_USER, client: str | None = None) -> list[Alert]:
        """The alerts that have fired and not cleared, newest first. `client` "" means no client."""
        alerts = [each for each in self.read().alerts if each.subject.user in ("", user_key(user_id))]
        if client is not None:
            alerts = [each for each in alerts if each.account is None or (each.client or "") == client]
        return sorted(alerts, key=lambda alert: alert.since, reverse=True)

    def held(self) -> list[HeldFile]:
        return [file.held for file in self.read().files.values() if file.held]

    def read(self) -> Logged:
        if not self._path.exists():
            return Logged()
        with self._opened(self._path, "DEFERRED", _WAIT_SECONDS) as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise PlaitError(
                    f"{self._path} was written by a newer Plait (format {version}). Upgrade Plait."
                )
            rows = connection.execute("SELECT contents FROM plait_alerts").fetchall() if version else []
            return msgspec.json.decode(rows[0][0], type=Logged) if rows else Logged()

    def write(self, logged: Logged) -> None:
        with self._opened(self._path, "IMMEDIATE", _WAIT_SECONDS) as connection:
            connection.execute("CREATE TABLE IF NOT EXISTS plait_alerts (contents BLOB)")
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            connection.execute("DELETE FROM plait_alerts")
            connection.execute("INSERT INTO plait_alerts VALUES (?)", [msgspec.json.encode(logged)])

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps out other watchers, so that cron and the page do not both send one alert."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PlaitError(f"Cannot use {self._path.parent} ({error.strerror}). Set PLAIT_HOME.") from None
        # An empty database serves as a lock that works everywhere and ends with its process.
        with self._opened(self._path.with_suffix(".lock"), "EXCLUSIVE", _WAIT_FOR_A_ROUND):
            yield

    @contextmanager
    def _opened(self, path: Path, mode: str, wait: float) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(path, timeout=wait, isolation_level=None)) as connection:
                connection.execute(f"BEGIN {mode}")
                yield connection
                connection.execute("COMMIT")
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise PlaitError(
                f"{path} cannot be used ({error}). If it is damaged, delete it: open alerts then fire again."
            ) from error
