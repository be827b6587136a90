"""The analyst's data: exports imported into a workspace, or tables in a warehouse, behind one `Source`.

    workspace = open_workspace()
    workspace.import_files(["report.csv"])
    (account,) = workspace.accounts()
    workspace.aggregate(Query(account, by=["order", "date"], measures=["spend"])).rows

Importing this package is cheap: DuckDB and sqlglot load when a source is opened.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from plait.campaigns.data.combining import Combined, by_currency, combine
from plait.campaigns.data.model import (
    COSTED,
    DIMENSIONS,
    GOAL_METRICS,
    LEVELS,
    MEASURES,
    PLATFORMS,
    Account,
    Budget,
    Choice,
    Column,
    DataError,
    Doubt,
    Entity,
    Goal,
    Imported,
    ImportOptions,
    ImportQuestion,
    Member,
    Query,
    Rename,
    Report,
    Result,
    Source,
    beside_spend,
    platform_name,
)
from plait.campaigns.data.narrowing import OnlyAccounts, clients, current_accounts, current_item, for_client
from plait.campaigns.data.overview import ClientRow, portfolio
from plait.campaigns.data.sample import Sample, write_sample
from plait.extras import require_extra

if TYPE_CHECKING:
    from plait.campaigns.data.workspace import Workspace

__all__ = [
    "COSTED",
    "DIMENSIONS",
    "GOAL_METRICS",
    "LEVELS",
    "MEASURES",
    "PLATFORMS",
    "Account",
    "Budget",
    "Choice",
    "ClientRow",
    "Column",
    "Combined",
    "DataError",
    "Doubt",
    "Entity",
    "Goal",
    "ImportOptions",
    "ImportQuestion",
    "Imported",
    "Member",
    "OnlyAccounts",
    "Query",
    "Rename",
    "Report",
    "Result",
    "Sample",
    "Source",
    "beside_spend",
    "by_currency",
    "clients",
    "combine",
    "current_accounts",
    "current_item",
    "for_client",
    "open_warehouse",
    "open_workspace",
    "plait_home",
    "platform_name",
    "portfolio",
    "write_sample",
]


def plait_home() -> Path:
    """The folder for Plait's data: `PLAIT_HOME`, or else the user's data directory."""
    if home := os.environ.get("PLAIT_HOME"):
        return Path(home).expanduser()
    require_extra("campaigns", "platformdirs")
    import platformdirs

    return platformdirs.user_data_path("plait", appauthor=False)


def open_workspace(home: str | Path | None = None) -> "Workspace":
    """The imported reports under `home`, by default `plait_home()`.

    It is a `Source` that also has `import_files(paths, options=None) -> list[Imported]`, `imports()`,
    `remove(id_or_file)`, `set_budget(...)` and `set_goal(...)`. It holds no lock and needs no closing, and
    it sees what other processes import.
    """
    require_extra("campaigns", "duckdb", "sqlglot")
    from plait.campaigns.data.workspace import Workspace

    return Workspace(Path(home or plait_home()) / "campaigns")


def open_warehouse(mapping: str | Path) -> Source:
    """The PostgreSQL or Snowflake tables that the TOML file `mapping` describes, queried in place."""
    require_extra("campaigns", "sqlglot")
    from plait.campaigns.data.warehouse import Warehouse

    return Warehouse(Path(mapping))
