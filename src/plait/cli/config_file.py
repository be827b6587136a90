"""Reading a `langgraph.json`. Each key is obeyed or refused, since one that is skipped may be a protection."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Final

import msgspec
from msgspec import field

from plait.errors import suggest
from plait.references import ProjectError
from plait.server.settings import AuthSection, Http, Minutes, Section, ThreadTtl, Webhooks

# These say how to build a container image, or only label the project. They ask nothing of a server.
_NOT_FOR_SERVERS: Final = frozenset({
    "python_version", "node_version", "api_version", "base_image", "image_distro", "dockerfile_lines",
    "pip_config_file", "pip_installer", "keep_pkg_tools", "source", "name", "version", "description",
})  # fmt: skip
_COMMENT_MARKS: Final = ("$", "_", "//", "#")
_FREE_FORM: Final = ("graphs", "env", "headers", "openapi", "ui")  # their keys are the project's own

_REFUSED: Final = {
    "encryption": "Encrypt the disk or the database instead.",
    "priority": "Runs start in the order in which they arrive.",
    "ui": "It does not bundle React components. Ship them with your front end.",
    "checkpointer.path": "It keeps threads in --db.",
    "checkpointer.serde.pickle_fallback": "It never unpickles.",
    "checkpointer.serde.allowed_json_modules": "Its own stored format needs no such list.",
    "checkpointer.serde.allowed_msgpack_modules": "Its own stored format needs no such list.",
    "store.path": "It keeps the store in --db.",
    "http.logging_headers.includes": "It logs no headers.",
    "http.logging_headers.include": "It logs no headers.",
}


class GraphEntry(Section):
    path: str
    description: str | None = None


class StoreIndex(Section):
    embed: Any = None
    dims: int | None = None
    fields: list[str] | None = None


class StoreTtl(Section):
    default_ttl: Minutes | None = None
    refresh_on_read: bool | None = None
    sweep_interval_minutes: Minutes | None = None


class Store(Section):
    index: StoreIndex | None = None
    ttl: StoreTtl | None = None


class Checkpointer(Section):
    ttl: ThreadTtl = field(default_factory=ThreadTtl)
    serde: Section | None = None


class ConfigFile(Section):
    graphs: dict[str, str | GraphEntry]
    dependencies: list[str] = field(default_factory=list)
    env: str | dict[str, str] | None = None
    store: Store = field(default_factory=Store)
    checkpointer: Checkpointer = field(default_factory=Checkpointer)
    auth: AuthSection | None = None
    http: Http = field(default_factory=Http)
    webhooks: Webhooks = field(default_factory=Webhooks)


def read_config_file(path: Path) -> ConfigFile:
    try:
        raw = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise ProjectError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    raw = {key: value for key, value in raw.items() if key not in _NOT_FOR_SERVERS}
    if isinstance(raw.get("http"), dict) and raw["http"].get("disable_ui"):
        raw.pop("ui", None)
    try:
        settings = msgspec.convert(_cleaned(raw, path, ""), ConfigFile)
    except msgspec.ValidationError as error:
        raise ProjectError(f"Cannot read {path}: {_explained(str(error))}") from None
    if not isinstance(settings.http.app, str | None):
        raise ProjectError(f"Cannot read {path}: `http.app` takes a reference, such as ./webapp.py:app")
    try:
        re.compile(settings.http.cors.allow_origin_regex or "")
    except re.error as error:
        raise ProjectError(f"Cannot read {path}: `http.cors.allow_origin_regex` has {error}.") from None
    return settings


def _cleaned(section: dict[str, Any], path: Path, prefix: str) -> dict[str, Any]:
    """Without comments and nulls, and without refused keys that are turned off anyway."""
    cleaned = {}
    for written, value in section.items():
        key = written.replace("-", "_") if prefix == "http." else written  # projects write these either way
        if reason := _REFUSED.get(prefix + key):
            if value:
                raise ProjectError(
                    f"{path} sets {prefix + key!r}, which Plait cannot obey. {reason} Remove the key."
                )
        elif value is not None and not key.startswith(_COMMENT_MARKS):
            is_section = isinstance(value, dict) and key not in _FREE_FORM
            cleaned[key] = _cleaned(value, path, f"{prefix}{key}.") if is_section else value
    return cleaned


def _explained(message: str) -> str:
    unknown = re.fullmatch(r"Object contains unknown field `(.*?)`(?: - at `\$\.(.*)`)?", message)
    if unknown is None:
        return message
    name, place = unknown.groups()
    kind: Any = ConfigFile
    for step in place.split(".") if place else ():
        declared = {each.name: each.type for each in msgspec.structs.fields(kind)}.get(step, GraphEntry)
        kind = getattr(declared, "__args__", [declared])[0]
    known = [each.encode_name for each in msgspec.structs.fields(kind)]
    return f"Plait does not know the key {f'{place}.{name}' if place else name!r}. {suggest(name, known)}"
