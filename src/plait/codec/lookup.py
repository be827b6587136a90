"""Which of the program's classes a stored name stands for.

A name is not always one class. A notebook or Streamlit defines a class again under the same name, and a
function makes a new one on each call. So a name is tried, in this order, against:

1. the classes that the reading graph's state declares, since its nodes and validators expect those;
2. the name's module as it is now;
3. the class that this process last stored under the name, and then any loaded one, newest first;
4. a class that the state declares under the same name in another module, as after a move;
5. a namesake in the program's own code, if a script has since become a module or the other way round.

A class that its module does not offer is called local. Its name may be shared by classes that have
nothing in common, so its fields must fit too. If no class does, it gets a stand-in.

Nothing is imported: only classes that are already loaded can be found.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType, ModuleType
from typing import Any, Final, TypeAlias, TypeVar, get_args, get_origin
from weakref import WeakValueDictionary

from plait.codec import generics
from plait.codec.classes import Fit, field_names, fit, kind_of, name_of
from plait.codec.stand_ins import is_stand_in, stand_in
from plait.errors import SerializationError

C = TypeVar("C", bound=type)

Declared: TypeAlias = Mapping[str, Sequence[type]]
"""Classes by their stored name."""

NONE_DECLARED: Final[Declared] = MappingProxyType({})

_SCRIPTS = ("__main__", "__mp_main__")  # the second in a process that multiprocessing has started

_registered: WeakValueDictionary[str, type] = WeakValueDictionary()
_last_stored: WeakValueDictionary[str, type] = WeakValueDictionary()


def register_type(cls: C, name: str | None = None) -> C:
    """Let stored values find a class that has moved or has been renamed.

    `name` is the "module:QualifiedName" under which it was stored.
    """
    _registered[name or name_of(cls)] = cls
    return cls


def note_stored(cls: type, name: str) -> None:
    if _last_stored.get(name) is not cls and not is_stand_in(cls):
        _last_stored[name] = cls


def is_local(cls: type) -> bool:
    """A class that has only been defined again, with the same fields, is not."""
    offered = _in_module(name_of(cls))
    return offered is None or field_names(offered) != field_names(cls)


def declared_in(annotations: Iterable[object]) -> Declared:
    """The classes that these annotations mention, and those that their fields mention in turn."""
    found: dict[type, None] = {}
    waiting = list(annotations)
    while waiting:
        annotation = waiting.pop()
        waiting += get_args(annotation)
        cls = get_origin(annotation) or annotation
        if not isinstance(cls, type) or cls in found:
            continue
        found[cls] = None
        if kind_of(cls) == "model":
            waiting += [field.annotation for field in getattr(cls, "__pydantic_fields__", {}).values()]
            waiting += generics.origin_and_arguments(cls)
        else:
            for base in cls.__mro__:
                waiting += getattr(base, "__annotations__", {}).values()
    by_name: dict[str, list[type]] = {}
    for cls in found:
        by_name.setdefault(name_of(cls), []).append(cls)
    return by_name


class ClassFinder:
    """For reading one value. It remembers its answers, which must not outlive a new definition."""

    __slots__ = ("_declared", "_found", "_loaded", "_rerun")

    def __init__(self, declared: Declared = NONE_DECLARED) -> None:
        self._declared = declared
        self._found: dict[tuple[str, str], type] = {}
        self._loaded: dict[str, list[type]] = {}
        self._rerun: dict[str, list[type]] = {}

    def class_of(self, kind: str, stored: Mapping[str, Any]) -> type:
        """The class for the parts of a stored instance: "class", "v", and perhaps "local" and "of"."""
        name = stored["class"]
        cls = self._local(kind, stored) if "local" in stored or "<locals>" in name else self.named(name)
        if kind_of(cls) != kind:
            raise SerializationError(f"it holds {name} as a {kind}, which that class is not")
        if "of" not in stored:
            return cls
        key = name, repr(stored["of"])
        if key not in self._found:
            self._found[key] = generics.with_arguments(cls, stored["of"], self.named)
        return self._found[key]

    def named(self, name: str) -> type:
        if (name, "") not in self._found:
            cls = next((cls for group in self._candidates(name, local=False) for cls in group), None)
            if cls is None:
                raise SerializationError(
                    f"it holds an instance of {name}, which this program has not loaded. Import that class "
                    f"first or, if it has moved, call plait.checkpoint.register_type(NewClass, {name!r})"
                )
            self._found[name, ""] = cls
        return self._found[name, ""]

    def _local(self, kind: str, stored: Mapping[str, Any]) -> type:
        name, data = stored["class"], stored["v"]
        for group in self._candidates(name, local=True):
            second_best = None
            for cls in group:
                how_well = fit(cls, kind, data)
                if how_well is Fit.EXACT:
                    return cls
                if how_well is Fit.WITH_DEFAULTS:
                    second_best = second_best or cls
            if second_best:
                return second_best
        return stand_in(kind, name, data, stored.get("local")) or self.named(name)

    def _candidates(self, name: str, *, local: bool) -> Iterator[Iterable[type]]:
        """In groups. Any class of one group that will do comes before all those of the next."""
        if registered := _registered.get(name):
            name, local = name_of(registered), is_local(registered)
        yield self._declared.get(name, ())
        if not local and (offered := _in_module(name)):
            yield [offered]
        if registered:
            yield [registered]
        yield self._in_this_process(name)
        path = name.partition(":")[2]
        yield [cls for classes in self._declared.values() for cls in classes if cls.__qualname__ == path]
        if name not in self._rerun:
            self._rerun[name] = list(_across_scripts(name))
        yield self._rerun[name]
        if "[" in name:  # a generic model whose arguments are not stored
            yield from self._candidates(name.partition("[")[0], local=False)

    def _in_this_process(self, name: str) -> Iterator[type]:
        if last := _last_stored.get(name):
            yield last
        if name not in self._loaded:
            self._loaded[name] = _loaded_classes(name)
        yield from self._loaded[name]


def _in_module(name: str) -> type | None:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        # Not getattr: a module's or a metaclass's __getattr__ could import or run anything.
        found = vars(found).get(part) if issubclass(type(found), ModuleType | type) else None
    return found if issubclass(type(found), type) else None


def _loaded_classes(name: str) -> list[type]:
    module, _, path = name.partition(":")
    return [cls for cls in _loaded_namesakes(path) if cls.__module__ == module]


def _loaded_namesakes(path: str) -> list[type]:
    """Newest first, since a class lists its subclasses in the order in which they were made."""
    classes: list[type] = [object]
    for cls in classes:
        # Each is listed under all its bases, and is taken from under one.
        children: list[type] = type.__subclasses__(cls)
        classes += [child for child in children if child.__base__ is cls]
    return [cls for cls in reversed(classes) if cls.__qualname__ == path and not is_stand_in(cls)]


def _across_scripts(name: str) -> Iterator[type]:
    """A file's classes are in `__main__` under `python app.py`, and in `app` under a web server."""
    module, _, path = name.partition(":")
    if module in _SCRIPTS:
        found = [cls for cls in _loaded_namesakes(path) if _is_the_programs(cls.__module__)]
        if len({cls.__module__ for cls in found}) == 1:  # or it would be a guess
            yield from found
    elif module.rpartition(".")[2] == Path(_file_of("__main__")).stem:
        yield from (cls for cls in _loaded_namesakes(path) if cls.__module__ in _SCRIPTS)


def _file_of(module: str) -> str:
    found = sys.modules.get(module)
    return str(vars(found).get("__file__") or "") if isinstance(found, ModuleType) else ""


def _is_the_programs(module: str) -> bool:
    """Rather than a library's."""
    is_library = module.partition(".")[0] in {"plait", *sys.stdlib_module_names}
    file = _file_of(module)
    return bool(file) and not is_library and {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
