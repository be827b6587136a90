"""The shape of a graph's state: which fields it has, what may be written to them, and what comes out."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Final, Protocol, TypeAlias, TypeGuard

from plait.engine.copying import copy_containers
from plait.engine.fields import FieldSpec
from plait.engine.outcomes import Done, Values, Write
from plait.errors import InvalidUpdateError, PlaitWarning, suggest
from plait.reducers import add_messages
from plait.types import INTERRUPT

ROOT: Final = "__root__"
"""The only field of a state that is a single value."""
PREVIOUS: Final = "__previous__"
"""The field in which an `@entrypoint` keeps what its last run saved."""

_INPUT = "the input"


Screen: TypeAlias = Callable[[list[Write], Values], list[Write]]
"""Changes or refuses what a caller writes, before it is saved or streamed. It gets the state too."""


class StateModel(Protocol):
    """A state class that checks and converts its values, as a Pydantic model does."""

    def by_name(self, writes: list[Write]) -> list[Write]:
        """`writes` with the names of their fields in place of any aliases."""

    def validated(self, values: Values, updates: Sequence[Done]) -> Values:
        """The state to keep, now that `updates` have made it `values`. Raises `Rejected`."""

    def as_seen(self, values: Values) -> Values:
        """The values that a node would find on its instance of the class."""


def is_pairs(update: object) -> TypeGuard[Sequence[Write]]:
    return isinstance(update, list | tuple) and all(type(pair) is tuple and len(pair) == 2 for pair in update)


def attributes_of(state: object) -> list[Write] | None:
    """The fields of an instance of a state class, or None for any other object."""
    if isinstance(state, type):
        return None
    if dataclasses.is_dataclass(state):
        return [(field.name, getattr(state, field.name)) for field in dataclasses.fields(state)]
    if hasattr(type(state), "model_fields") and isinstance(state, Iterable):
        given = getattr(state, "model_fields_set", ())
        return [(name, value) for name, value in state if name in given or value is not None]
    if hasattr(state, "__dict__") and getattr(type(state), "__annotations__", None):
        return list(vars(state).items())
    return None


class Layout:
    """State with named fields."""

    def __init__(
        self,
        specs: Mapping[str, FieldSpec],
        inputs: Iterable[str],
        outputs: Iterable[str],
        models: Sequence[StateModel] = (),
        model: StateModel | None = None,
    ) -> None:
        """`model` is the state class, if it validates. Writes may use the aliases of any of `models`."""
        self.specs = {name: spec for name, spec in specs.items() if not spec.managed}
        self.fields = {name: spec.compile() for name, spec in self.specs.items()}
        self.inputs = frozenset(name for name in inputs if name in self.fields and specs[name].in_input)
        self.outputs = tuple(name for name in outputs if name in self.fields and specs[name].in_output)
        self.managed = frozenset(name for name, spec in specs.items() if spec.managed)
        self.hidden = frozenset(name for name, spec in specs.items() if not spec.in_output)
        self.ephemeral = tuple(name for name, spec in self.specs.items() if spec.ephemeral)
        self.histories = frozenset(name for name, spec in self.specs.items() if spec.reducer is add_messages)
        self.untracked = frozenset(name for name, spec in specs.items() if spec.untracked)
        self.per_run = frozenset(name for name, spec in specs.items() if spec.per_run)
        self.models, self.model = models, model
        self.screens: list[Screen] = []
        self._starting = frozenset(name for name, spec in self.specs.items() if spec.default or spec.empty)
        self.replaced = frozenset(name for name, field in self.fields.items() if not field.merges)
        self._names = frozenset(self.fields)
        self._converted = {name for name, spec in specs.items() if spec.holds_messages or spec.prepare_write}
        self._warned_of: set[tuple[str, str]] = set()

    def with_defaults(self, values: Values, supplied: Iterable[str] = ()) -> Values:
        """`values`, and a starting value for each field that it lacks.

        A field that the input supplies starts empty, so that a reducer does not add to its default.
        """
        if self._starting <= values.keys():
            return values
        filled, given = values.copy(), set(supplied)
        for name, spec in self.specs.items():
            make = spec.default if spec.default and name not in given else spec.empty
            if make and name not in values:
                filled[name] = make()
        return filled

    def pairs(self, update: object, author: str) -> list[Write]:
        """An update in any of the forms that a node may return, as (field, value) pairs."""
        if isinstance(update, Mapping):
            return list(update.items())
        if is_pairs(update) and author != _INPUT:  # as input, this is a list of messages in the wrong place
            return list(update)
        if (attributes := attributes_of(update)) is not None:
            return attributes
        raise InvalidUpdateError(
            f"Expected dict, got {update!r:.200} from {author!r}. Give a dict of the fields to change."
        )

    def declared(self, update: object, author: str, quiet: bool = False) -> list[Write]:
        """The writes in an update, without those to fields that nobody declared."""
        if type(update) is dict and self._names.issuperset(update):
            return list(update.items())
        writes = self.pairs(update, author)
        for model in self.models:
            writes = model.by_name(writes)
        for name in dict(writes).keys() - self.fields.keys() - self.managed - {INTERRUPT}:
            if not quiet and (author, name) not in self._warned_of:
                self._warned_of.add((author, name))
                hint = suggest(name, self.fields.keys() - self.hidden)
                message = f"{author!r} wrote {name!r}, which the state does not declare. {hint}"
                warnings.warn(message, PlaitWarning, stacklevel=2)
        return [write for write in writes if write[0] in self.fields]

    def accept_input(self, value: object, *, quiet: bool = False) -> list[Write]:
        """The writes for a run's input, copied so that nodes cannot edit the caller's containers."""
        writes = self.declared(value, _INPUT, quiet)
        return [(name, copy_containers(item)) for name, item in writes if name in self.inputs]

    def prepare(self, writes: list[Write]) -> list[Write]:
        """Returns `writes` itself if they need no preparing."""
        for name, value in writes:
            if type(value) is dict or name in self._converted:
                return [(name, self.specs[name].prepare(value)) for name, value in writes]
        return writes

    def screened(self, writes: Sequence[Write], values: Values) -> list[Write]:
        """For the prepared writes of an input, a command or an edit."""
        passed = list(writes)
        # The earlier ones then see the result too, so what they note of it holds nothing that a later one removed.
        for screen in *self.screens, *self.screens[:-1]:
            passed = screen(passed, values)
        return passed

    def as_seen(self, values: Values) -> Values:
        return self.model.as_seen(values) if self.model else values

    def state(self, values: Values) -> object:
        """Every field, private ones too."""
        return {name: values[name] for name in self.fields if name in values}

    def output(self, values: Values) -> object:
        return {name: values[name] for name in self.outputs if name in values}

    def update_of(self, writes: Sequence[Write]) -> object:
        """The reverse of `pairs`: one dict, or a list of them if a field is written twice."""
        update = dict(writes)
        if len(update) < len(writes):
            return [{name: value} for name, value in writes]
        return update or None


class RootLayout(Layout):
    """State that is a single value, such as `Annotated[list, operator.add]`."""

    def pairs(self, update: object, author: str) -> list[Write]:
        return [(ROOT, update)]

    def declared(self, update: object, author: str, quiet: bool = False) -> list[Write]:
        return self.pairs(update, author)

    def state(self, values: Values) -> object:
        return values.get(ROOT)

    def output(self, values: Values) -> object:
        return values.get(ROOT)

    def update_of(self, writes: Sequence[Write]) -> object:
        values = [value for name, value in writes if name == ROOT]
        if len(values) == 1:
            return values[0]
        return values or None
