"""Lengths of time, as flags give them."""

from __future__ import annotations

import re

from plait.errors import PlaitError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def seconds_in(text: str, flag: str) -> float:
    """A bare number is refused, since a wrong guess at its unit could delete what was meant to stay."""
    if found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text.strip()):
        return float(found[1]) * _SECONDS[found[2]]
    raise PlaitError(f"{flag} takes a number and a unit, such as 90s, 45m, 12h, 30d or 2w. It got {text!r}.")
