"""What a caller may reach of one kind of resource, and the metadata filters in which `auth` says so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from plait.errors import PlaitError


class AccessDenied(PlaitError, PermissionError):
    def __init__(self, status: int, detail: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(str(detail))
        self.status, self.headers = status, headers


@dataclass(frozen=True, slots=True)
class Grant:
    owner: str | None = None
    """If set, only what this owner created."""
    filter: Mapping[str, Any] = field(default_factory=dict)
    """Only what has metadata that passes it."""

    def allows(self, owner: str, metadata: Mapping[str, Any]) -> bool:
        return self.owner in (None, owner) and passes(metadata, self.filter)

    @property
    def is_unlimited(self) -> bool:
        return self.owner is None and not self.filter

    @property
    def keys(self) -> set[str]:
        """The metadata that the filter looks at."""
        nested = [each for name in ("$and", "$or") for each in self.filter.get(name, ())]
        return set(self.filter).union(*(Grant(filter=each).keys for each in nested))

    @property
    def required_text(self) -> dict[str, str]:
        """Metadata that everything allowed has, by which a database can narrow a search."""
        wanted = {key: test.get("$eq") if _is_test(test) else test for key, test in self.filter.items()}
        return {key: value for key, value in wanted.items() if isinstance(value, str)}


def check_filter(filter: object) -> None:
    """A filter that is not understood must not be taken for one that lets everything pass."""
    if not isinstance(filter, dict):
        raise TypeError(f"A filter is a dict, not a {type(filter).__name__}.")
    for key, test in filter.items():
        if key in ("$and", "$or") and isinstance(test, list) and test:
            for each in test:
                check_filter(each)
        elif key.startswith("$") or (_is_test(test) and not test.keys() <= {"$eq", "$contains"}):
            raise ValueError(f"The filter on {key!r} is not understood. Use $eq, $contains, $and or $or.")


def passes(metadata: Mapping[str, Any], filter: Mapping[str, Any]) -> bool:
    return all(_passes_one(metadata, key, test) for key, test in filter.items())


def _passes_one(metadata: Mapping[str, Any], key: str, test: Any) -> bool:
    if key == "$and":
        return all(passes(metadata, each) for each in test)
    if key == "$or":
        return any(passes(metadata, each) for each in test)
    if key not in metadata:
        return False
    value = metadata[key]
    if not _is_test(test):
        return _same(value, test)
    if "$eq" in test and not _same(value, test["$eq"]):
        return False
    if "$contains" in test:
        wanted = test["$contains"] if isinstance(test["$contains"], list) else [test["$contains"]]
        return isinstance(value, list) and all(any(_same(item, each) for item in value) for each in wanted)
    return True


def _is_test(test: object) -> bool:
    return isinstance(test, dict) and any(key.startswith("$") for key in test)


def _same(value: object, wanted: object) -> bool:
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def contains(value: object, wanted: object) -> bool:
    """Whether `value` has all that a client's search asks for."""
    if isinstance(wanted, dict) and isinstance(value, dict):
        return all(key in value and contains(value[key], item) for key, item in wanted.items())
    return _same(value, wanted)
