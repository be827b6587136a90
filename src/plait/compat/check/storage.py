"""Code that counts on how LangGraph stores threads: its tables, its write protocol, its serializers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from plait.compat.check.dependencies import Environment
from plait.compat.check.findings import Problem
from plait.compat.check.sources import Source
from plait.compat.missing import SAVERS
from plait.compat.offers import is_taken_over

_BY_API = (
    "Plait keeps threads in tables of its own. Use the checkpointer's delete_thread, prune, expire, list or "
    "thread_ids, or the graph's get_state_history."
)
_BY_STORE_API = "Plait keeps items in tables of its own. Use the store's search, list_namespaces or delete."
_ONLY_LANGGRAPHS = (
    "checkpoint_blobs",
    "checkpoint_migrations",
    "checkpoint_writes",
    "store_migrations",
    "store_vectors",
)
# An application may well have a table of its own by one of these names, so a column must confirm it.
_COLUMNS_OF = {"writes": r"thread_id|checkpoint_(id|ns)", "store": r"\bprefix\b"}
_SQL = re.compile(r"\b(?:select|delete|insert|update|truncate|drop|alter|vacuum|create)\b", re.I)
_TABLE = re.compile(
    rf"""\b(?: from | join | into | update | truncate | table | exists | on ) \s+ (?:only\s+)?
    (?: [\w"`{{}}]* \. )? ["`\[]? ({"|".join([*_ONLY_LANGGRAPHS, "checkpoints", *_COLUMNS_OF])}) \b""",
    re.I | re.X,
)
# The table's name is filled in or appended, as in f"delete from {table} where thread_id = ?".
_TABLE_LEFT_OPEN = re.compile(
    r"""\s* (?: delete \s+ from | select \s .* \s from | truncate (?:\s+table)? | drop \s+ table (?:\s+if\s+exists)? )
    \s+ ["`]? (?: \{\w*\} (?!["`]?\.) | %s | $ )""",
    re.I | re.X | re.S,
)
_WRITERS = ("put", "aput", "put_writes", "aput_writes")
_READERS = ("get", "aget", "get_tuple", "aget_tuple", "list", "alist")
_WRITE_HELPERS = ("copy_checkpoint", "create_checkpoint", "empty_checkpoint", "uuid6")


def problems(source: Source, environment: Environment) -> Iterator[Problem]:
    """The places in one file that go past a checkpointer's public methods."""
    yield from _raw_sql(source)
    for node in source.nodes:
        if isinstance(node, ast.ClassDef):
            yield from _in_subclass(source, node)
        elif isinstance(node, ast.Call):
            yield from _in_call(source, node)


def _raw_sql(source: Source) -> Iterator[Problem]:
    texts = list(_texts(source))
    names_a_table = any(text in ("checkpoints", *_ONLY_LANGGRAPHS) for _, text in texts)
    for node, text in texts:
        if _TABLE_LEFT_OPEN.match(text) and (names_a_table or (source.uses_peers and "thread_id" in text)):
            what = "If the table that is filled in here is LangGraph's, this finds and changes none of Plait's data."
            yield Problem(node.lineno, "lacks", what, _BY_API)
        for table, lines_down in _tables_in(text):
            line = min(node.lineno + lines_down, node.end_lineno or node.lineno)
            what = f"SQL on LangGraph's table `{table}` finds and changes none of Plait's data."
            yield Problem(line, "lacks", what, _BY_STORE_API if table.startswith("store") else _BY_API)


def _texts(source: Source) -> Iterator[tuple[ast.expr, str]]:
    """Each string but the docstrings. An f-string has `{}` for each value."""
    skipped: set[ast.AST] = {node.value for node in source.nodes if isinstance(node, ast.Expr)}
    for node in source.nodes:
        if node in skipped:
            continue
        if isinstance(node, ast.JoinedStr):
            skipped.update(node.values)
            parts = [str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values]
            yield node, "".join(parts)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node, node.value


def _tables_in(text: str) -> Iterator[tuple[str, int]]:
    if text in _ONLY_LANGGRAPHS:  # for a query that is put together later, or for an ORM
        yield text, 0
    elif _SQL.search(text):
        for match in _TABLE.finditer(text):
            table = match[1].lower()
            if re.search(_COLUMNS_OF.get(table, ""), text, re.I) and _reads_as_sql(text, match):
                yield table, text.count("\n", 0, match.start(1))


def _reads_as_sql(text: str, table: re.Match[str]) -> bool:
    """As against a sentence such as "Failed to delete from checkpoints"."""
    start = re.match(r"\s*\(?\s*(with|explain|begin|do)\b", text, re.I) or _SQL.match(text.lstrip("( \t\r\n"))
    return bool(start) or table[0].split()[0].isupper()


def _in_subclass(source: Source, definition: ast.ClassDef) -> Iterator[Problem]:
    bases = [source.peer_name(base) for base in definition.bases]
    if "BaseCheckpointSaver" in bases:
        yield Problem(
            definition.lineno, "lacks", f"A graph refuses the checkpointer {definition.name}.", SAVERS
        )
    elif any(name.endswith("Saver") for name in bases):
        for node in definition.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name in _WRITERS + _READERS:
                advice = "Override read_records for reads, and write for writes."
                yield Problem(
                    node.lineno, "lacks", f"A graph never calls a checkpointer's `{node.name}`.", advice
                )


def _in_call(source: Source, call: ast.Call) -> Iterator[Problem]:
    path, name = source.path_of(call.func), source.peer_name(call.func)
    parts = path.split(".")
    is_anothers = parts[:2] == ["langgraph", "checkpoint"] and not is_taken_over(".".join(parts[:3]))
    savers = [part for part in parts if part.endswith("Saver")]
    if savers and (is_anothers or parts[0].startswith("langgraph_checkpoint_")):
        yield Problem(call.lineno, "lacks", f"A graph refuses the checkpointer {savers[0]}.", SAVERS)
    elif name in _WRITE_HELPERS or _is_a_direct_write(call):
        what = f"Checkpoints cannot be written by hand, so there is no `{ast.unparse(call.func).rpartition('.')[2]}`."
        yield Problem(call.lineno, "lacks", what, "Use the graph's update_state or bulk_update_state.")
    elif name and savers and any(keyword.arg == "serde" for keyword in call.keywords):
        what = "Plait has one stored format. It ignores a JsonPlusSerializer, and refuses any other serde=."
        yield Problem(
            call.lineno, "differs", what, "Leave it out. plait.checkpoint.register_type adds a type."
        )


def _is_a_direct_write(call: ast.Call) -> bool:
    if not isinstance(call.func, ast.Attribute) or call.func.attr not in _WRITERS:
        return False
    return ast.unparse(call.func.value).lower().endswith(("saver", "checkpointer"))
