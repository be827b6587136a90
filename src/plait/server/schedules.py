"""When a cron fires. Clock changes are treated as Debian's cron treats them."""

from __future__ import annotations

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from plait.errors import PlaitError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _zone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise PlaitError(
            f"There is no time zone {name!r:.100}. Use an IANA name, such as Europe/Paris."
        ) from None


def next_time(schedule: str, timezone: str | None, after: datetime) -> datetime | None:
    """The first time later than `after`, in UTC. None if there never is one."""
    try:
        times = CronSim(_NICKNAMES.get(schedule.strip(), schedule), after.astimezone(_zone(timezone)))
    except (CronSimError, ValueError) as error:
        raise PlaitError(
            f"{schedule!r:.100} is not a schedule ({error}). Give minute, hour, day, month and weekday, "
            "such as '30 9 * * mon-fri'."
        ) from None
    # In the hour that comes twice, a time by the wall clock may lie in the past.
    return next((moment for time in times if (moment := time.astimezone(UTC)) > after), None)
