"""How a type that Plait knows by heart is stored."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final, NamedTuple

TAG: Final = "$"
"""The key that names the kind of a stored value."""


class Form(NamedTuple):
    """The plain form may hold any values that can be stored. They are packed in their turn."""

    tag: str
    to_plain: Callable[[Any], Any]
    from_plain: Callable[[Any], Any]
