"""Names, keywords and private members that Plait does not offer."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from importlib import import_module

from plait.compat import configs
from plait.compat.check.dependencies import Environment
from plait.compat.check.findings import Problem
from plait.compat.check.sources import Source, is_peers
from plait.compat.missing import ShellToolMiddleware, Unusable, way_out
from plait.compat.offers import is_taken_over, offer_of
from plait.compat.paths import PATHS
from plait.errors import suggest

_PUBLIC_API = "Use the public API."
_CANNOT_BE_CALLED = {"Pregel": "Build the graph with StateGraph."}
_CANNOT_BE_SUBCLASSED = {
    "BaseChannel": "Declare the field as Annotated[type, reducer].",
}
_GRAPH_INTERNALS = {
    "_all_edges", "attach_branch", "attach_edge", "attach_node", "node_error_handler_map", "schema_to_mapper",
    "stream_eager", "trigger_to_nodes",
}  # fmt: skip
_RESERVED_KEYS = {value for name, value in vars(configs).items() if name.startswith("CONFIG_KEY_")}
_OTHER_RESERVED_NAMES = {"__pregel_", "__pregel_pull", "__pregel_push", "__pregel_tasks"}
_CATCH_A_FAILED_IMPORT = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def problems(source: Source, environment: Environment) -> Iterator[Problem]:
    """The places in one file that ask for something that is not offered."""
    yield from _missing_names(source, environment)
    for node in source.nodes:
        if isinstance(node, ast.Call):
            yield from _in_call(source, node)
        elif isinstance(node, ast.ClassDef):
            yield from _in_subclass(source, node)
        elif isinstance(node, ast.Attribute) and source.uses_peers:
            yield from _in_attribute(node)
        elif isinstance(node, ast.Constant) and _is_unknown_key(node.value):
            advice = "Use `runtime`, `get_store()` or `get_stream_writer()`."
            yield Problem(
                node.lineno, "lacks", f"Plait neither sets nor reads the config key {node.value!r}.", advice
            )


def _in_attribute(node: ast.Attribute) -> Iterator[Problem]:
    match node:
        case ast.Attribute(attr=name) if name in _GRAPH_INTERNALS:
            advice = "Use `nodes`, `channels`, `stream_channels` or `get_graph()`."
            yield Problem(node.lineno, "lacks", f"A graph has no `{name}`.", advice)
        case ast.Attribute(ast.Subscript(ast.Attribute(attr="nodes")), "runnable"):
            advice = "Compile the graph, and use `nodes[name].invoke` or `nodes[name].bound`."
            yield Problem(node.lineno, "lacks", "A builder's node has no `runnable`.", advice)
        case ast.Attribute(ast.Attribute(attr="edges" | "waiting_edges"), "add" | "discard"):
            advice = "Use add_edge, or `del builder.edges[start, end]`."
            yield Problem(node.lineno, "lacks", "A builder's edges are the keys of a dict.", advice)
        case ast.Attribute(ast.Subscript(ast.Attribute(attr="branches")), "items" | "keys" | "values"):
            advice = "Read the conditional edges from `get_graph().edges`."
            yield Problem(node.lineno, "lacks", "A builder keeps each node's branches in a list.", advice)
        case ast.Attribute(ast.Name(owner), "interrupt_id") if owner.endswith("interrupt"):
            yield Problem(node.lineno, "lacks", "An Interrupt has no `interrupt_id`.", "Read its `id`.")
        case ast.Attribute(ast.Name(owner), "cursor" | "serde") if owner.endswith(("saver", "checkpointer")):
            advice = "Use its get_tuple, list, thread_ids or delete_thread."
            yield Problem(node.lineno, "lacks", f"A checkpointer has no `{node.attr}`.", advice)
        case ast.Attribute(ast.Name(owner) | ast.Attribute(attr=owner), "_data") if owner.endswith("store"):
            yield Problem(node.lineno, "lacks", "A store has no `_data`.", "Use search and list_namespaces.")


def _is_unknown_key(value: object) -> bool:
    is_reserved = isinstance(value, str) and value.startswith("__pregel_") and value.isidentifier()
    return is_reserved and value not in _RESERVED_KEYS | _OTHER_RESERVED_NAMES


def _missing_names(source: Source, environment: Environment) -> Iterator[Problem]:
    never_run, guarded = _conditional_imports(source, environment)
    imported = {_missing_part(path, environment) for path in source.imported_paths}
    for node in source.nodes:
        if not isinstance(node, ast.stmt | ast.expr) or node in never_run:
            continue
        for path in _paths_named_by(source, node):
            missing = _missing_part(path, environment)
            if not missing or (isinstance(node, ast.Attribute) and missing in imported):
                continue
            if node in guarded:
                what = f"Plait does not offer {missing}, so the `except` branch runs."
                yield Problem(node.lineno, "differs", what, way_out(missing) or _PUBLIC_API)
            else:
                what = f"Plait does not offer {missing}."
                yield Problem(node.lineno, "lacks", what, way_out(missing) or _PUBLIC_API)


def _conditional_imports(source: Source, environment: Environment) -> tuple[set[ast.AST], set[ast.AST]]:
    """What only type checkers read or is a fallback that Plait does not need, and what is allowed to fail."""
    never_run: set[ast.AST] = set()
    guarded: set[ast.AST] = set()
    for node in source.nodes:
        if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
            never_run.update(inner for statement in node.body for inner in ast.walk(statement))
        elif isinstance(node, ast.Try) and any(map(_lets_an_import_fail, node.handlers)):
            guarded.update(node.body)
            if all(_surely_imports(source, statement, environment) for statement in node.body):
                never_run.update(inner for handler in node.handlers for inner in ast.walk(handler))
    return never_run, guarded


def _surely_imports(source: Source, statement: ast.stmt, environment: Environment) -> bool:
    paths = _paths_named_by(source, statement)
    return bool(paths) and all(is_peers(path) and not _missing_part(path, environment) for path in paths)


def _lets_an_import_fail(handler: ast.ExceptHandler) -> bool:
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = (
        {node.id for node in ast.walk(handler.type) if isinstance(node, ast.Name)} if handler.type else None
    )
    return caught is None or not caught.isdisjoint(_CATCH_A_FAILED_IMPORT)


def _paths_named_by(source: Source, node: ast.AST) -> list[str]:
    match node:
        case ast.Import(aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(str(module), aliases, 0):
            return [module if alias.name == "*" else f"{module}.{alias.name}" for alias in aliases]
        case ast.Attribute():
            return [source.path_of(node)]
        case ast.Call(function, [ast.Constant(str(path)), *_]):
            is_by_name = ast.unparse(function).endswith(("import_module", "__import__", "patch", "setattr"))
            return [path] if is_by_name else []
    return []


def _split(path: str) -> tuple[str, list[str]]:
    """The longest start of a path that is one of compat's modules, and the names after it."""
    module, *rest = path.split(".")
    while rest and f"{module}.{rest[0]}" in PATHS:
        module += f".{rest.pop(0)}"
    return module, rest


def _missing_part(path: str, environment: Environment) -> str | None:
    """The path as far as the name that cannot be imported, or None if all of it can."""
    if not is_peers(path):
        return None
    module, rest = _split(path)
    if not rest or offer_of(module, rest[0]) or rest[0].startswith("__"):
        return None
    first = f"{module}.{rest[0]}"
    if not is_taken_over(first) and (module != "langchain" or environment.find(first)):
        return None  # it is another package's, or the part of an installed langchain that Plait leaves to it
    return first


def _offered(path: str) -> object:
    """Plait's own object for a path, or None."""
    module, rest = _split(path) if is_peers(path) else ("", [])
    offer = offer_of(module, rest[0]) if len(rest) == 1 else None
    if offer is None or not offer.home.startswith("plait"):
        return None
    return getattr(import_module(offer.home), offer.attribute)


def _in_call(source: Source, call: ast.Call) -> Iterator[Problem]:
    name, function = source.peer_name(call.func), _offered(source.path_of(call.func))
    if name in _CANNOT_BE_CALLED:
        yield Problem(call.lineno, "lacks", f"{name} can be imported, but not used.", _CANNOT_BE_CALLED[name])
        return
    if advice := _why_unusable(source, call.func):
        yield Problem(
            call.lineno, "lacks", f"{ast.unparse(call.func)} can be imported, but not used.", advice
        )
    known = _keywords_of(function)
    for keyword in call.keywords:
        if keyword.arg and known is not None and keyword.arg not in known:
            yield Problem(
                keyword.lineno, "lacks", f"{name} takes no {keyword.arg}=.", suggest(keyword.arg, known)
            )


def _why_unusable(source: Source, function: ast.expr) -> str:
    """The way out if this is a class that is refused when it is used, or one of its methods."""
    path = source.path_of(function)
    if path.startswith("langchain_anthropic.") and path.endswith(".ClaudeBashToolMiddleware"):
        return ShellToolMiddleware.advice
    for found in (_offered(path), _offered(path.rpartition(".")[0])):
        if isinstance(found, type) and issubclass(found, Unusable):
            return found.advice
    return ""


def _keywords_of(function: object) -> list[str] | None:
    """None if it takes any, or nothing can be told."""
    try:
        parameters = inspect.signature(function).parameters if callable(function) else None
    except ValueError:
        return None
    if parameters is None or any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return None
    return list(parameters)


def _in_subclass(source: Source, definition: ast.ClassDef) -> Iterator[Problem]:
    for base in definition.bases:
        if (name := source.peer_name(base)) in _CANNOT_BE_SUBCLASSED:
            what = f"Plait cannot run a subclass of {name}."
            yield Problem(definition.lineno, "lacks", what, _CANNOT_BE_SUBCLASSED[name])
    parent = _offered(source.path_of(definition.bases[0])) if len(definition.bases) == 1 else None
    if not isinstance(parent, type) or parent.__name__ in ("AgentMiddleware", "BaseCheckpointSaver"):
        return
    inside = list(ast.walk(definition))
    own = {node.name for node in inside if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    for node in inside:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            own.add(node.attr)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            own.add(node.id)
    for node in inside:
        if isinstance(node, ast.Call) and isinstance(method := node.func, ast.Attribute):
            owner = ast.unparse(method.value)
            is_inherited = owner == "super()" or (owner == "self" and method.attr not in own)
            if is_inherited and method.attr.startswith("_") and not hasattr(parent, method.attr):
                what = f"Plait's {parent.__name__} has no `{method.attr}`."
                yield Problem(node.lineno, "lacks", what, "Override or call its public methods.")
    for node in definition.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name in _never_called(parent):
            what = f"Plait's {parent.__name__} never calls `{node.name}`."
            yield Problem(node.lineno, "lacks", what, "Override its public methods.")


def _never_called(adapter: type) -> list[str]:
    return list(getattr(adapter, "_never_called", ()))
