"""The OpenAPI 3.1 description, made from the declarations of the routes."""

from __future__ import annotations

import inspect
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from plait.server.replies import Problem
from plait.server.routing import Endpoint
from plait.server.settings import Settings


def describe(endpoints: Sequence[Endpoint], *, has_keys: bool, root: str) -> dict[str, Any]:
    used = (kind for each in endpoints for kind in (each.body, each.query, each.returns))
    kinds = [Problem, *dict.fromkeys(kind for kind in used if kind and not isinstance(kind, str))]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, schemas, strict=True))

    def content(kind: Any) -> dict[str, Any]:
        return {
            "content": {kind: {}}
            if isinstance(kind, str)
            else {"application/json": {"schema": schema_of[kind]}}
        }

    paths: dict[str, dict[str, Any]] = {}
    for each in endpoints:
        parameters = [
            {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
            for name in re.findall(r"{(\w+)}", each.path)
        ]
        query = components[each.query.__name__] if each.query else {"properties": {}}
        parameters += (
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        )
        success = {"200": {"description": "Done.", **content(each.returns)}} if each.returns else {}
        paths.setdefault(each.path, {})[each.method.lower()] = {
            "operationId": "_".join([each.method.lower(), *re.findall(r"\w+", each.path)]),
            "summary": inspect.getdoc(each.handler),
            "tags": [each.handler.__module__.rpartition(".")[2]],
            "parameters": parameters,
            "security": [{"key": []}] if has_keys and each.needs_key else [],
            **({"requestBody": content(each.body)} if each.body else {}),
            "responses": {
                **success,
                "2XX": {"description": "Done, with no content."},
                "default": {"description": "Refused, or failed.", **content(Problem)},
            },
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Plait", "version": version("plait")},
        "servers": [{"url": root or "/"}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Api-Key"}},
        },
    }


def with_project(document: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Add the routes of the project's FastAPI app, and what its `auth` says about credentials."""
    if describe_own := getattr(settings.http.app, "openapi", None):
        own = describe_own()
        for path, operations in own.get("paths", {}).items():
            document["paths"].setdefault(path, {}).update(operations)
        components = document["components"]
        for section, entries in own.get("components", {}).items():
            components[section] = entries | components.get(section, {})
    if security := settings.auth and settings.auth.openapi:
        document["components"]["securitySchemes"] |= security.schemes
        for path, operations in document["paths"].items():
            for method, operation in operations.items():
                usual = security.security if operation.get("security") else []
                operation["security"] = security.paths.get(path, {}).get(method, usual)
    return document
