"""The lifetimes of items."""

MINUTE = 60_000_000  # in microseconds
MAX_MINUTES = 10**9
DEFAULT_SWEEP_MINUTES = 5


def microseconds(minutes: float, setting: str) -> int:
    if not isinstance(minutes, int | float) or not 0 <= minutes <= MAX_MINUTES:
        raise ValueError(
            f"{setting} is a number of minutes from 0 to {MAX_MINUTES:,}, or None. It got {minutes!r}."
        )
    return round(minutes * MINUTE)
