"""The types of other libraries. A library is imported only to read a value that needs it.

Stored bytes choose among the libraries that are named here, and can name no other.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from plait.codec.forms import Form
from plait.errors import SerializationError

_MODULES = {"numpy": "plait.codec.arrays", "pandas": "plait.codec.frames"}


def _from_pydantic_text(value: Any) -> list[object]:
    return [
        type(value).__name__,
        value.get_secret_value() if hasattr(value, "get_secret_value") else str(value),
    ]


def _is_pydantic_text(name: str) -> bool:
    return name in ("SecretStr", "SecretBytes") or name.endswith(("Url", "Dsn"))


def _to_pydantic_text(parts: list[Any]) -> object:
    from pydantic import networks, types

    name, text = parts
    if not _is_pydantic_text(name):
        raise SerializationError(f"{name!r} is not one of Pydantic's secret or URL types")
    return vars(types if name.startswith("Secret") else networks)[name](text)


_PYDANTIC_TEXT = Form("pydantic", _from_pydantic_text, _to_pydantic_text)


def library_form(cls: type) -> Form | None:
    if cls.__module__ in ("pydantic.types", "pydantic.networks") and _is_pydantic_text(cls.__name__):
        return _PYDANTIC_TEXT
    for base in cls.__mro__:
        if module := _MODULES.get(base.__module__.partition(".")[0]):
            form: Form | None = import_module(module).form_of(cls)
            return form
    return None


def form_with_tag(tag: str) -> Form:
    """An unknown tag raises KeyError."""
    if tag == _PYDANTIC_TEXT.tag:
        return _PYDANTIC_TEXT
    library = tag.partition(".")[0]
    try:
        form: Form = import_module(_MODULES[library]).BY_TAG[tag]
    except ImportError:
        raise SerializationError(f"it holds a value from {library}. Install {library} to read it") from None
    return form
