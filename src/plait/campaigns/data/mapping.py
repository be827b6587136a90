"""The TOML file that says where a warehouse is and which of its columns are what."""

import os
import re
import tomllib
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import sqlglot
from sqlglot import exp

from plait.campaigns.data.model import LEVELS, MEASURES, DataError
from plait.campaigns.data.querying.tables import FIELDS, PLAN_DATES, PLAN_NUMBERS, Database, Table
from plait.campaigns.data.vocabulary import word_meaning

# What could reach beyond one row of the table, or call a function that sqlglot does not know to be harmless.
_FORBIDDEN = (exp.Query, exp.Anonymous, exp.AggFunc, exp.Window, exp.Placeholder, exp.Parameter, exp.Star)


class TableMapping(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    columns: dict[str, str]
    platform: str | None = None
    client: str | None = None
    currency: Annotated[str, msgspec.Meta(pattern="^[A-Z]{3}$")] | None = None
    where: str | None = None
    budget_level: str | None = None
    goal_level: str | None = None


class Mapping(msgspec.Struct, forbid_unknown_fields=True):
    type: Literal["postgres", "snowflake"]
    connection: dict[str, Any]
    tables: Annotated[list[TableMapping], msgspec.Meta(min_length=1)]
    timeout_seconds: Annotated[int, msgspec.Meta(gt=0)] = 120
    refresh_seconds: Annotated[int, msgspec.Meta(ge=0)] = 300


def read_mapping(path: Path) -> Mapping:
    try:
        mapping = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Mapping)
    except OSError as error:
        raise DataError(f"Cannot read the warehouse mapping {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UnicodeError) as error:
        raise DataError(f"{path.name} is not a valid warehouse mapping: {error}.") from error

    def from_environment(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise DataError(f"{path.name} needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    for key, value in mapping.connection.items():
        if isinstance(value, str):
            mapping.connection[key] = re.sub(r"\$\{(\w+)\}", from_environment, value)
    return mapping


def mapped_table(mapped: TableMapping, database: Database) -> Table:
    for what, names, known in (
        ("column field", mapped.columns, FIELDS),
        ("level", [mapped.budget_level, mapped.goal_level], LEVELS),
    ):
        for name in filter(None, names):
            if name not in known:
                raise DataError(
                    f"Table {mapped.name}: there is no {what} {name!r}. Choose from: {', '.join(known)}."
                )
    if not {*MEASURES, *PLAN_NUMBERS}.intersection(mapped.columns):
        raise DataError(f"Table {mapped.name} maps no measure, budget or goal. Add one, such as spend.")
    if "date_end" in mapped.columns and "date" not in mapped.columns:
        raise DataError(f"Table {mapped.name} maps date_end but not date. Map both.")

    def parse(text: str, into: type[exp.Expr]) -> exp.Expr:
        try:
            (parsed,) = sqlglot.Dialect.get_or_raise(database.dialect).parse_into(into, text)
        except (sqlglot.errors.SqlglotError, ValueError):
            parsed = None
        if parsed is None or parsed.find(*_FORBIDDEN):
            raise DataError(
                f"Table {mapped.name}: {text!r} is not a name or a simple expression. "
                "Put quotes around a name with spaces, and anything more involved in a view."
            )
        return parsed

    fields = {name: _typed(name, parse(text, exp.Condition)) for name, text in mapped.columns.items()}
    conditions = [parse(mapped.where, exp.Condition)] if mapped.where else []
    conditions += [fields[name].is_(exp.null()).not_() for name in ("date", "date_end") if name in fields]
    return Table(
        name=mapped.name,
        database=database,
        relation=parse(mapped.name, exp.Table),
        fields=fields,
        columns=mapped.columns,
        condition=exp.and_(*conditions) if conditions else None,
        platform=word_meaning("platform", mapped.platform) or mapped.platform,
        currency=mapped.currency,
        budget_level=mapped.budget_level,
        goal_level=mapped.goal_level,
        exported=date.today(),
    )


def _typed(name: str, value: exp.Expr) -> exp.Expr:
    if name in ("date", "date_end", *PLAN_DATES):
        return exp.cast(value, "date")
    if name in (*MEASURES, *PLAN_NUMBERS):
        # PostgreSQL would round cost_micros / 1000000 down to whole units in every row.
        for division in list(value.find_all(exp.Div)):
            division.set("this", exp.cast(division.this, "double"))
        return exp.cast(value, "double")
    text = exp.Nullif(this=exp.Trim(this=exp.cast(value, "varchar")), expression=exp.Literal.string(""))
    return exp.Upper(this=text) if name == "currency" else text
