"""Objects that hold a connection, a lock or a thread, none of which a forked child can share."""

from __future__ import annotations

import os
from typing import Protocol
from weakref import WeakSet


class Inheritable(Protocol):
    def after_fork(self) -> None:
        """Runs in the child, before any other code does. It must not disturb the parent."""


_watched: WeakSet[Inheritable] = WeakSet()


def watch_forks(item: Inheritable) -> None:
    _watched.add(item)


def _tell_all() -> None:
    for item in list(_watched):
        item.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_tell_all)
